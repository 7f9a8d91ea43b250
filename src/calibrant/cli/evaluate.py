"""`score` and `compare`: how good a user's predictions are, and what would mend them."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from calibrant.cli import options
from calibrant.errors import InputError, refuse_options, warn, within
from calibrant.runtime.progress import logger
from calibrant.runtime.text import one_line

if TYPE_CHECKING:
    from calibrant.data.predicted import Columns, Predicted
    from calibrant.experiments.comparison import Comparison
    from calibrant.numerics import Floats
    from calibrant.report.comparison.folder import ResultsFolder


@options.reads_predictions
def score(
    columns: "Columns",
    file: options.File,
    other: Annotated[
        Path | None, Argument(metavar="OTHER", help="Another model's, for the same rows.")
    ] = None,
    scored: Annotated[
        str | None, Option("--split", metavar="NAME", help="The split to score. Default: test.")
    ] = None,
    costs: options.Costs = None,
    out: options.Report = None,
    as_json: options.AsJson = False,
    seed: options.Seed = 0,
    by: options.By = None,
) -> None:
    """Say whether FILE's test rows, or else all its rows, are calibrated. Or compare two files."""
    from calibrant.data.user_predictions import read_scored
    from calibrant.experiments.methods import with_plugins
    from calibrant.experiments.own_predictions import score_rows
    from calibrant.report.comparison.folder import ResultsFolder

    paths = [file, other] if other else [file]
    parts = read_scored(paths, replace(columns, by=by), scored)
    cost_matrix = _read_costs(costs, parts[0])
    inputs = [*paths, costs, *(path for part in parts for path in part.companions)]
    folder = ResultsFolder(out, inputs, is_named=True) if out else None
    titles = [str(path) if other and other.name == file.name else path.name for path in paths]
    with within(file):
        files = dict(zip(map(one_line, titles), parts, strict=True))
        found = score_rows(files, with_plugins(), cost_matrix, seed)
    _print_and_write(found, as_json, folder)


@options.reads_predictions
def compare(
    columns: "Columns",
    file: Annotated[
        Path | None, Argument(metavar="FILE", help="Predictions, with their true values.")
    ] = None,
    val: Annotated[
        Path | None, Option(metavar="FILE", help="The rows to fit the calibrators to.")
    ] = None,
    test: Annotated[Path | None, Option(metavar="FILE", help="The rows to score them on.")] = None,
    train: options.Train = None,
    methods: Annotated[
        str | None,
        Option(metavar="A,B|all", help="The methods to try. uncalibrated and any ts always run."),
    ] = None,
    recipe: options.Recipe = "tuned",
    seed: options.Seed = 0,
    settings: options.Settings = None,
    folds: Annotated[
        int, Option(min=0, metavar="N", help="The folds of the cross-validation. 0 skips it.")
    ] = 5,
    costs: options.Costs = None,
    out: options.Report = None,
    as_json: options.AsJson = False,
    by: options.By = None,
) -> None:
    """Compare calibrators on FILE and recommend one. It is saved beside a report."""
    from calibrant.data.user_predictions import read_partition
    from calibrant.experiments.methods import assigned, chosen_methods, factories
    from calibrant.experiments.own_predictions import compare_rows
    from calibrant.experiments.tasks import task_of
    from calibrant.report.comparison.folder import MODEL, ResultsFolder

    source = file or test
    if source is None or (val is None) != (test is None) or (file and val):
        raise InputError("give either FILE, or both --val FILE and --test FILE.")
    rows = read_partition(source, val, train, replace(columns, by=by), seed)
    task, cost_matrix = task_of(rows.val), _read_costs(costs, rows.val)
    catalogue, tried = chosen_methods(options.listed(methods), recipe, task)
    makers = factories(catalogue, assigned(tried, settings or [], to_all=False), recipe, seed, task)
    folder = None
    if out or not as_json:
        inputs = [file, val, test, train, costs, *rows.companions]
        folder = ResultsFolder(out or Path("results", f"compare-{source.stem}"), inputs, bool(out))
        folder.require(MODEL)
    found = compare_rows(source.name, rows, makers, catalogue, folds, cost_matrix, seed)
    reading = {"--logits": columns.logits, "--probs": columns.probs, "--columns": columns.names}
    applied = [str(source.absolute()), *(f"{k}={v}" for k, v in reading.items() if v)]
    _print_and_write(found, as_json, folder, applied + ["--binary"] * columns.binary)


def _read_costs(costs: Path | None, rows: "Predicted") -> "Floats | None":
    from calibrant.data.costs import read_costs
    from calibrant.data.logits.rows import Outputs

    if isinstance(rows, Outputs) and rows.truth.ndim == 1:
        return read_costs(costs, rows.classes).losses if costs else None
    refuse_options(f"a file of {rows.form}" if rows.truth.ndim > 1 else "a regression", costs=costs)
    return None


def _print_and_write(
    found: "Comparison", as_json: bool, folder: "ResultsFolder | None", applied: Sequence[str] = ()
) -> None:
    from calibrant.report.comparison.terminal import describe

    for message in found.warnings:
        warn(message)
    if as_json:
        options.print_records(found.records() + found.subgroup_records())
    else:
        print(describe(found), flush=True)
    if folder:
        from calibrant.report.comparison.page import write_comparison

        for what, path in write_comparison(found, folder, applied).items():
            logger.info("The %s is %s", what, path)

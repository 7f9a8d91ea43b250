"""`score` and `compare`: how good a user's probabilities are, and what would mend them."""

import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from calibrant.cli import options
from calibrant.errors import InputError, unknown, within
from calibrant.runtime.progress import logger, show_progress

if TYPE_CHECKING:
    from calibrant.experiments.comparison import Comparison
    from calibrant.report.comparison.folder import ResultsFolder


def score(
    file: options.File,
    split: Annotated[
        str | None, Option(metavar="NAME", help="The split to score. Default: test.")
    ] = None,
    costs: options.Costs = None,
    out: options.Report = None,
    as_json: options.AsJson = False,
    seed: options.Seed = 0,
    label: options.Label = None,
    logits: options.Logits = None,
    probs: options.Probs = None,
    binary: options.Binary = False,
    split_column: options.SplitColumn = None,
    group: Annotated[
        str | None, Option(metavar="COLUMN", help="Intervals resample these groups, not rows.")
    ] = None,
    weight: options.Weight = None,
    level: options.Level = None,
    by: options.By = None,
) -> None:
    """Score FILE's predictions. It uses the test split, or all the rows if there is none."""
    from calibrant.data.costs import read_costs
    from calibrant.data.labels import SPLIT_OF
    from calibrant.data.logits.partition import independent
    from calibrant.data.logits.read import read_outputs
    from calibrant.data.logits.rows import SPLITS, Columns
    from calibrant.experiments.comparison import Comparison
    from calibrant.experiments.trials import UNTOUCHED, Trial
    from calibrant.metrics import Categorical
    from calibrant.registry.catalogue import Catalogue
    from calibrant.report.comparison.folder import ResultsFolder
    from calibrant.report.comparison.terminal import describe_scores

    show_progress()
    if split and split not in SPLIT_OF:
        raise unknown("split", split, SPLITS)
    columns = Columns(label, logits, probs, split_column, group, weight, binary, by=by)
    rows = options.unless_a_regression(file, level, lambda: read_outputs(file, columns))
    if rows is None:
        from calibrant.cli import forecasts

        forecasts.refuse(by=by, costs=costs)
        return forecasts.score(file, columns, level, SPLIT_OF[split or "test"], seed, out, as_json)
    with within(file):
        rows = rows.of(SPLIT_OF[split or "test"]) if split or rows.split_names else rows
        rows = independent(rows)
    trial = Trial(UNTOUCHED, None, prediction=Categorical.from_logits(rows.logits))
    losses = read_costs(costs, rows.classes).losses if costs else None
    folder = ResultsFolder(out, [file, costs, *rows.companions], is_named=True) if out else None
    evaluation = Comparison(file.name, rows, [trial], Catalogue(), losses, seed)
    return _deliver(evaluation, None if as_json else describe_scores(evaluation), folder)


def compare(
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
        Option(metavar="A,B|all", help="The calibrators to try. uncalibrated and ts always run."),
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
    label: options.Label = None,
    logits: options.Logits = None,
    probs: options.Probs = None,
    binary: options.Binary = False,
    split_column: options.SplitColumn = None,
    group: options.Group = None,
    weight: options.Weight = None,
    level: options.Level = None,
    by: options.By = None,
) -> None:
    """Compare calibrators on FILE and recommend one. It is saved beside a report."""
    from calibrant.data.costs import read_costs
    from calibrant.data.logits.read import read_partition
    from calibrant.data.logits.rows import Columns
    from calibrant.experiments.compare import compare_rows
    from calibrant.experiments.methods import assigned, chosen_methods, factories
    from calibrant.report.comparison.folder import MODEL, ResultsFolder
    from calibrant.report.comparison.terminal import describe_comparison

    show_progress()
    source = file or test
    if source is None or (val is None) != (test is None) or (file and val):
        raise InputError("give either FILE, or both --val FILE and --test FILE.")
    columns = Columns(label, logits, probs, split_column, group, weight, binary, by=by)
    rows = options.unless_a_regression(
        source, level, lambda: read_partition(source, val, train, columns, seed)
    )
    asked, inputs = options.listed(methods), [file, val, test, train, costs]

    def folder_for(*read: Path) -> "ResultsFolder | None":
        if as_json and not out:
            return None
        path = out or Path("results", f"compare-{source.stem}")
        (folder := ResultsFolder(path, [*inputs, *read], bool(out))).require(MODEL)
        return folder

    if rows is None:
        from calibrant.cli import forecasts

        forecasts.refuse(by=by, costs=costs, train=train, set=settings, recipe=recipe != "tuned")
        folder = folder_for()
        return forecasts.compare(source, val, columns, level, asked, folds, seed, folder, as_json)
    catalogue, names = chosen_methods(asked, recipe)
    makers = factories(catalogue, assigned(names, settings or [], to_all=False), recipe, seed)
    folder = folder_for(*rows.companions)
    losses = read_costs(costs, rows.val.classes).losses if costs else None
    found = compare_rows(source.name, rows, makers, catalogue, folds, losses, seed)
    text = None if as_json else describe_comparison(found)
    return _deliver(found, text, folder)


def _deliver(evaluation: "Comparison", text: str | None, folder: "ResultsFolder | None") -> None:
    for message in evaluation.warnings:
        warnings.warn(message, stacklevel=1)
    if text is None:
        options.print_records(evaluation.records() + evaluation.subgroup_records())
    else:
        print(text, flush=True)
    if folder:
        from calibrant.report.comparison.calibrators import write_comparison

        for what, path in write_comparison(evaluation, folder).items():
            logger.info("The %s is %s", what, path)

"""`score` and `compare`: how good a user's probabilities are, and what would mend them."""

import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from calibrant.cli import options
from calibrant.errors import InputError, unknown, within
from calibrant.runtime.progress import logger, show_progress
from calibrant.store.files import require_writable

if TYPE_CHECKING:
    from calibrant.experiments.evaluation import Evaluation


def score(
    file: options.File,
    split: Annotated[
        str | None, Option(metavar="NAME", help="The split to score, if not test.")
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
) -> None:
    """Score FILE's predictions. It uses the test split, or all the rows if there is none."""
    from calibrant.data.labels import SPLIT_OF
    from calibrant.data.logits.read import read_costs, read_outputs
    from calibrant.data.logits.rows import SPLITS, Columns
    from calibrant.experiments.evaluation import Evaluation
    from calibrant.experiments.trials import UNTOUCHED, Trial
    from calibrant.metrics import Categorical
    from calibrant.registry.catalogue import Catalogue
    from calibrant.report.comparison.terminal import describe_scores

    show_progress()
    if split and split not in SPLIT_OF:
        raise unknown("split", split, SPLITS)
    if out:
        require_writable(out, folder=True)
    columns = Columns(
        label=label, logits=logits, probs=probs, binary=binary, split=split_column, group=group
    )
    rows = read_outputs(file, columns)
    with within(file):
        rows = rows.of(SPLIT_OF[split or "test"]) if split or rows.split_names else rows
    trial = Trial(UNTOUCHED, None, prediction=Categorical.from_logits(rows.logits))
    losses = read_costs(costs, rows.classes) if costs else None
    evaluation = Evaluation(file.name, rows, [trial], Catalogue(), losses, seed)
    _deliver(evaluation, None if as_json else describe_scores(evaluation), out, [file, costs])


def compare(
    file: Annotated[
        Path | None, Argument(metavar="FILE", help="Logits or probabilities, with their labels.")
    ] = None,
    val: Annotated[Path | None, Option(metavar="FILE", help="The rows that calibrate.")] = None,
    test: Annotated[Path | None, Option(metavar="FILE", help="The rows that test.")] = None,
    train: options.Train = None,
    methods: Annotated[
        str | None, Option(metavar="A,B|all", help="Beside uncalibrated and ts.")
    ] = None,
    recipe: options.Recipe = "tuned",
    seed: options.Seed = 0,
    settings: options.Settings = None,
    folds: Annotated[
        int, Option(min=0, metavar="N", help="Of the cross-validation; 0 skips it.")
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
) -> None:
    """Compare calibrators on FILE and recommend one. It is saved beside a report."""
    from calibrant.data.logits.partition import groups_of, warn_of_overlap, warn_of_thin_data
    from calibrant.data.logits.read import read_costs, read_partition
    from calibrant.data.logits.rows import Columns
    from calibrant.experiments.evaluation import Evaluation
    from calibrant.experiments.methods import catalogue_for, factories, for_inputs, method_names
    from calibrant.experiments.trials import recommend, try_method
    from calibrant.report.comparison.terminal import describe_comparison

    show_progress()
    source = file or test
    if source is None or (val is None) != (test is None) or (file and val):
        raise InputError("give either FILE, or both --val FILE and --test FILE.")
    if folds == 1:
        raise InputError("--folds 1 leaves no rows to fit. Give 2 or more, or 0 to skip it.")
    out = out or (None if as_json else Path("results", f"compare-{source.stem}"))
    if out:
        require_writable(out, folder=True)
    catalogue = catalogue_for(method_names(methods, recipe))
    names = method_names(methods, recipe, catalogue)
    makers = factories(catalogue, names, settings or [], recipe, seed)
    columns = Columns(
        label=label, logits=logits, probs=probs, binary=binary, split=split_column, group=group
    )
    rows = read_partition(source, val, train, columns, seed)
    losses = read_costs(costs, rows.val.classes) if costs else None
    with warnings.catch_warnings(record=True, action="always") as caught:
        warn_of_thin_data(rows.val)
        warn_of_overlap(rows.val, rows.test)
    notes = [rows.note] * bool(rows.note) + [str(warning.message) for warning in caught]
    for note in notes:
        logger.info(note if note == rows.note else f"calibrant: warning: {note}")

    trials = []
    for number, (method, make) in enumerate(makers.items(), 1):
        make = for_inputs(make, rows.val.kind)
        trials.append(try_method(method, make, rows.val, rows.train, rows.test.logits, folds))
        logger.info("%d of %d: %s took %.1f s", number, len(makers), method, trials[-1].seconds)
    chosen = recommend(trials, groups_of(rows.val))
    evaluation = Evaluation(
        source.name, rows.test, trials, catalogue, losses, seed, rows.val, chosen, notes
    )
    text = None if as_json else describe_comparison(evaluation)
    _deliver(evaluation, text, out, [file, val, test, train, costs])


def _deliver(
    evaluation: "Evaluation", text: str | None, out: Path | None, inputs: list[Path | None]
) -> None:
    for message in evaluation.warnings:
        warnings.warn(message, stacklevel=1)
    if text is None:
        options.print_records(evaluation.records())
    else:
        print(text, flush=True)
    if out:
        from calibrant.report.comparison.calibrators import write_comparison

        for what, path in write_comparison(evaluation, out, inputs).items():
            logger.info("The %s is %s", what, path)

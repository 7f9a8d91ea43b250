"""`fit` and `apply`: a model to deploy."""

from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from calibrant.cli import options
from calibrant.errors import InputError, refuse_options
from calibrant.runtime.progress import logger
from calibrant.store.files import require_writable, write_atomically

if TYPE_CHECKING:
    from calibrant.data.predicted import Columns


@options.reads_predictions
def fit(
    columns: "Columns",
    file: options.File,
    out: Annotated[Path, Option(metavar="MODEL", help="The file to write, in safetensors.")],
    method: Annotated[
        str | None,
        Option(metavar="NAME", help="Default: gpcal, or scaled_conformal for a regression."),
    ] = None,
    train: options.Train = None,
    recipe: options.Recipe = "tuned",
    seed: options.Seed = 0,
    settings: options.Settings = None,
) -> None:
    """Fit one calibrator and save it. It uses FILE's val split, or all its rows if it has none."""
    from calibrant.data.user_predictions import read_calibration_rows
    from calibrant.experiments.methods import assigned, factories, with_plugins
    from calibrant.experiments.own_predictions import fit_rows
    from calibrant.experiments.tasks import task_of

    require_writable(out, [file, train])
    val, own = read_calibration_rows(file, train, columns)
    require_writable(out, [*val.companions, *(own.companions if own else ())])
    task = task_of(val)
    method = method or task.default
    given = assigned([method], settings or [], to_all=True)
    rows, content = fit_rows(factories(with_plugins(), given, recipe, seed, task)[method], val, own)
    write_atomically(out, content)
    logger.info("Fitted %s (%s) with %d calibration rows: %s", method, recipe, rows, out)


def apply(
    model: Annotated[
        Path, Argument(metavar="MODEL", help="A file from `fit`, `compare` or `gp --save`.")
    ],
    file: Annotated[Path, Argument(metavar="FILE", help="New predictions, or a table of inputs.")],
    out: Annotated[
        Path,
        Option(
            metavar="FILE",
            help="The file to write: .csv, .tsv, .parquet, .xlsx or, for logits, .npz.",
        ),
    ],
    logits: options.LogitColumns = None,
    probs: options.ProbColumns = None,
    binary: options.Binary = False,
    names: options.ColumnNames = None,
    quantiles: Annotated[
        str | None,
        Option(metavar="LEVELS", help="The quantiles to predict, such as 0.05,0.5,0.95."),
    ] = None,
    drop_missing: options.DropMissing = False,
    costs: options.Costs = None,
    coverage: Annotated[
        float | None,
        Option(metavar="SHARE", help="Add a set of classes that holds the true one this often."),
    ] = None,
    per_class: Annotated[
        bool, Option("--per-class", help="Make --coverage hold within each class.")
    ] = False,
    prior: Annotated[
        str | None,
        Option(metavar="SHARES|estimate", help="The classes' shares in FILE, such as 0.92,0.08."),
    ] = None,
    recall: Annotated[
        float | None, Option(metavar="SHARE", help="Add a decision that finds so many positives.")
    ] = None,
    precision: Annotated[
        float | None, Option(metavar="SHARE", help="Add a decision whose yes is right this often.")
    ] = None,
    confidence: Annotated[
        float | None, Option(metavar="SHARE", help="With which those hold. Default: 0.95.")
    ] = None,
    positive: Annotated[
        str | None, Option(metavar="CLASS", help="The class to find. Default: the second of two.")
    ] = None,
) -> None:
    """Calibrate or predict every row of FILE. It keeps the other columns, and needs no labels."""
    from calibrant.data.predicted import Columns
    from calibrant.decisions.targets import Target
    from calibrant.deploy.apply import applied
    from calibrant.deploy.decision_columns import DecisionOptions
    from calibrant.experiments.methods import saved_class
    from calibrant.store.models import read_model

    require_writable(out, [model, file, costs])
    levels = _levels(quantiles)
    if per_class and coverage is None:
        raise InputError("--per-class is about sets. Give --coverage too, such as 0.9.")
    target = None
    if recall is None and precision is None:
        asked = {"confidence": confidence is not None, "positive": positive}
        refuse_options("without --recall or --precision, apply", **asked)
    else:
        target = Target(recall, precision, Target.confidence if confidence is None else confidence)
    saved = read_model(model, saved_class)
    columns = Columns(logits=logits, probs=probs, binary=binary, names=names)
    decisions = DecisionOptions(costs, coverage, per_class, prior, target, positive)
    rows, content = applied(saved, str(model), file, out, columns, decisions, levels, drop_missing)
    write_atomically(out, content)
    logger.info("Wrote %d rows: %s", rows, out)


def _levels(option: str | None) -> list[float]:
    with suppress(ValueError):
        levels = sorted(set(map(float, options.listed(option))))
        if all(0 < level < 1 for level in levels):
            return levels
    raise InputError(f"--quantiles {option}: give levels between 0 and 1, such as 0.05,0.5,0.95.")

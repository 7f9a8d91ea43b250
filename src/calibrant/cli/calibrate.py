"""`fit` and `apply`: a calibrator to deploy."""

import warnings
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from calibrant.cli import options
from calibrant.errors import within
from calibrant.progress import logger, show_progress
from calibrant.store.files import require_writable, write_atomically


def fit(
    file: options.File,
    method: Annotated[str, Option(metavar="NAME", help="See `calibrant list calibrators`.")],
    out: Annotated[Path, Option(metavar="MODEL", help="The file to write, in safetensors.")],
    train: options.Train = None,
    recipe: options.Recipe = "tuned",
    seed: options.Seed = 0,
    settings: options.Settings = None,
    label: options.Label = None,
    logits: options.Logits = None,
    probs: options.Probs = None,
    binary: options.Binary = False,
    split_column: options.SplitColumn = None,
    group: options.Group = None,
) -> None:
    """Fit one calibrator and save it. It uses FILE's val split, or all its rows if it has none."""
    from calibrant.comparison.methods import catalogue_for, factories, for_inputs
    from calibrant.comparison.trials import fitted
    from calibrant.data.outputs import Columns
    from calibrant.data.partition import warn_of_thin_data
    from calibrant.data.user_files import read_calibration_rows
    from calibrant.store.models import serialised

    show_progress()
    require_writable(out, [file, train])
    make = factories(catalogue_for([method]), [method], settings or [], recipe, seed)[method]
    columns = Columns(
        label=label, logits=logits, probs=probs, binary=binary, split=split_column, group=group
    )
    val, own = read_calibration_rows(file, train, columns)
    warn_of_thin_data(val)
    calibrator = fitted(for_inputs(make, val.kind), val, own)
    write_atomically(out, serialised(calibrator, val))
    logger.info("Fitted %s (%s) with %d calibration rows: %s", method, recipe, len(val), out)


def apply(
    model: Annotated[Path, Argument(metavar="MODEL", help="Written by `fit` or `compare`.")],
    file: options.File,
    out: Annotated[
        Path, Option(metavar="FILE", help="Ends in .csv, .tsv, .parquet, .xlsx or .npz.")
    ],
    logits: options.Logits = None,
    probs: options.Probs = None,
    binary: options.Binary = False,
) -> None:
    """Calibrate every row of FILE. Its other columns and its order are kept; it needs no labels."""
    from calibrant.comparison.methods import catalogue_for
    from calibrant.data.outputs import Columns
    from calibrant.data.user_files import read_outputs
    from calibrant.store.exports import exporter
    from calibrant.store.models import read_model

    show_progress()
    require_writable(out, [model, file])
    export = exporter(out)
    saved = read_model(model, lambda name: catalogue_for([name]).find("calibrator", name).load())
    rows = read_outputs(file, Columns(logits=logits, probs=probs, binary=binary), labelled=False)
    with within(file):
        rows = rows.aligned(saved.classes, str(model))
    if saved.kind not in (None, rows.kind):
        warnings.warn(
            f"{model} was fitted to {saved.kind} but {file} holds {rows.kind}. That misleads "
            "vs, ms and the thesis recipes, which depend on the level of a row's logits.",
            stacklevel=1,
        )
    write_atomically(out, export(rows, saved.calibrator.predict_proba(rows.logits)))
    logger.info("Calibrated %d rows: %s", len(rows), out)

"""A saved model's output for the rows of a user's file: how many, and the bytes to write."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from calibrant.data.encoding import Encoding, usable_rows
from calibrant.data.forecasts.rows import Forecasts
from calibrant.data.formats.sheet import Sheet
from calibrant.data.logits.rows import Outputs, numbered
from calibrant.data.predicted import Columns
from calibrant.data.user_predictions import read_predicted
from calibrant.data.user_tables import read_rows
from calibrant.deploy.decision_columns import DecisionOptions
from calibrant.errors import InputError, refuse_options, warn, within
from calibrant.metrics import GaussianMixture
from calibrant.missing import require_no_gaps
from calibrant.numerics import Floats
from calibrant.recalibrators import LEVELS
from calibrant.runtime import progress
from calibrant.store.exports import beside, calibrated_bytes, require_suffix, table_bytes
from calibrant.store.models import SavedCalibrator, SavedGP, SavedRecalibrator

CHUNK = 500  # rows: a row's mixture can have 10 000 components


def applied(
    saved: SavedCalibrator | SavedRecalibrator | SavedGP,
    name: str,
    path: Path,
    out: Path,
    columns: Columns,
    options: DecisionOptions,
    levels: Sequence[float],
    drop_missing: bool,
) -> tuple[int, bytes]:
    """Apply the model called `name` to `path`. Options for other kinds of model are refused."""
    if isinstance(saved, SavedCalibrator):
        refuse_options(f"{name} is a calibrator, and", quantiles=levels, drop_missing=drop_missing)
        return calibrated_file(saved, name, path, out, columns, options)
    subject = f"{name} is not a classifier's calibrator, and"
    has_sets = options.coverage is not None
    refuse_options(subject, logits=columns.logits, probs=columns.probs, binary=columns.binary)
    refuse_options(subject, costs=options.costs, coverage=has_sets, prior=options.prior)
    if options.target:
        refuse_options(subject, recall=options.target.recall, precision=options.target.precision)
    if isinstance(saved, SavedGP):
        refuse_options(f"{name} is a model of a table, and", columns=columns.names)
        return predicted_file(saved, path, out, levels, drop_missing)
    refuse_options(f"{name} is a recalibrator, and", drop_missing=drop_missing)
    return recalibrated_file(saved, path, out, levels, columns.names)


def calibrated_file(
    saved: SavedCalibrator,
    name: str,
    path: Path,
    out: Path,
    columns: Columns,
    options: DecisionOptions,
) -> tuple[int, bytes]:
    require_suffix(out, ".npz")
    is_several = bool(saved.calibrator.of_labels)
    columns = replace(columns, classes=len(saved.classes), multi_label=is_several)
    rows = read_predicted(path, columns, labelled=False)
    with within(path):
        if not isinstance(rows, Outputs):
            raise InputError(f"it holds {rows.form}, but {name} needs a classifier's scores.")
        rows = rows.aligned(saved.classes, name)
    if rows.kind == "probs" and saved.calibrator.kind_ == "logits" and not is_several:
        # Probabilities have lost the level of each row's logits, which some methods read.
        predict, z = saved.calibrator.predict_proba, rows.logits[:CHUNK]
        if not np.allclose(predict(z), predict(z + 10), atol=1e-6):
            raise InputError(
                f"{path} holds probabilities, but {name} needs logits, as it was fitted to. Give "
                "those, or fit it to probabilities."
            )
    # A file whose columns are only numbered has the classes that the model names.
    classes = saved.classes if rows.classes == numbered(len(rows.classes)) else rows.classes
    scores: Any = rows.prediction if is_several else rows.logits
    probs, decided = options.decide(saved, name, scores, rows.classes if is_several else classes)
    if saved.decider and not options.prior:  # which allows for other scores
        shares = "" if is_several else " If only the classes' shares moved, give --prior estimate."
        _warn_of_drift(saved.decider.drift(scores, classes), shares)
    return len(rows), calibrated_bytes(out, rows, probs, decided)


def recalibrated_file(
    saved: SavedRecalibrator, path: Path, out: Path, levels: Sequence[float], names: str | None
) -> tuple[int, bytes]:
    """In the file's own form if the result has it, and otherwise as quantiles."""
    require_suffix(out)
    fit, layout = saved.recalibrator, saved.layout
    level = layout.level if layout and layout.form == "intervals" else None
    rows = read_predicted(path, Columns(level=level, names=names), labelled=False)
    if not isinstance(rows, Forecasts) or (layout and rows.form != layout.form):
        wanted = layout.form if layout else "a regression's predictions"
        raise InputError(
            f"{path}: these are {rows.form}, but the calibration rows had {wanted}. Give those."
        )
    _warn_of_drift(saved.profile and saved.profile.change(rows.prediction))
    found = fit.predict(rows.prediction)
    new = {"mean": found.mean} if rows.has_mean else {}
    if isinstance(found, GaussianMixture) and not levels:
        new["std"] = found.std
    else:
        heads = [f"quantile_{level}" for level in levels or fit.levels]
        is_interval = rows.form == "intervals" and not levels and len(heads) == 2
        quantiles = fit.quantiles(rows.prediction, levels or fit.levels).T
        new |= dict(zip(["lower", "upper"] if is_interval else heads, quantiles, strict=True))
    return len(rows), table_bytes(out, "quantiles", beside(rows.others, new))


def _warn_of_drift(change: str | None, remedy: str = "") -> None:
    if change:
        warn(
            f"These rows are unlike those that calibrated the model, so its promises may not hold: "
            f"{change}. Label some, check them with `calibrant score`, and fit to them if need be."
            + remedy
        )


def predicted_file(
    saved: SavedGP, path: Path, out: Path, levels: Sequence[float], drop_missing: bool
) -> tuple[int, bytes]:
    from calibrant.estimators import TableModel  # a calibrator should not wait for scikit-learn

    require_suffix(out)
    model, is_classifier = saved.estimator, hasattr(saved.estimator, "classes_")
    if levels and is_classifier:
        raise InputError("a classifier has no quantiles. Remove --quantiles.")
    with within(path):
        sheet = read_rows(path)
        wide = sheet.spread(sheet.columns)
        encoding = saved.encoding or _plain_encoding(model, wide)
        wide = replace(wide, columns=wide.columns | sheet.columns)
        wide, notes = usable_rows(wide, encoding.features, [], drop_missing)
        inputs = encoding.inputs(wide)
        require_no_gaps(model, inputs)
    if isinstance(model, TableModel) and (count := model.beyond(inputs).sum()):
        effect = "Trust them less" if is_classifier else "Their intervals are wider"
        warn(f"{count} of the {len(inputs)} rows lie beyond the data that it learned. {effect}.")
    for note in notes:
        progress.logger.info(note)
    parts = np.split(inputs, range(CHUNK, len(inputs), CHUNK))
    chunks = [_predictions(model, part, levels or LEVELS) for part in progress.each(parts, "chunk")]
    given = {name: wide.columns[name] for name in sheet.columns}
    table = beside(given, {k: np.concatenate([c[k] for c in chunks]) for k in chunks[0]})
    return len(table), table_bytes(out, "probabilities" if is_classifier else "quantiles", table)


def _predictions(model: Any, inputs: Floats, levels: Sequence[float]) -> dict[str, np.ndarray]:
    if hasattr(model, "feature_names_in_") and not model._encoding:  # a plug-in may need them
        import pandas as pd

        inputs = pd.DataFrame(inputs, columns=model.feature_names_in_)
    distribution = model.predict_distribution(inputs)
    if hasattr(model, "classes_"):
        probs = distribution.probs
        by_class = {f"prob_{name}": p for name, p in zip(model.classes_, probs.T, strict=True)}
        return {"predicted": model.classes_[probs.argmax(axis=1)]} | by_class
    quantiles = zip(levels, distribution.quantiles(levels).T, strict=True)
    return {"mean": distribution.mean} | {f"quantile_{level}": q for level, q in quantiles}


def _plain_encoding(model: Any, sheet: Sheet) -> Encoding:
    """For a model that was fitted to arrays: numbers, by name if it knows any, else in order."""
    names = getattr(model, "feature_names_in_", list(sheet.columns))
    if len(names) != (needed := getattr(model, "n_features_in_", len(names))):
        raise InputError(
            f"it has {len(names)} columns, and the model was fitted to {needed} without names. "
            "Give those columns alone, in the same order."
        )
    return Encoding.of_numbers(names)

"""The one check that a file's predictions and true values belong together.

Each fault here would otherwise get a score. A model that is only bad, or perfect, passes.
"""

import numpy as np

from calibrant.data.forecasts.rows import Forecasts
from calibrant.data.formats.sheet import LISTS
from calibrant.data.logits.rows import Outputs
from calibrant.data.logits.several_labels import LabelOutputs
from calibrant.data.predicted import Predicted
from calibrant.errors import InputError
from calibrant.numerics import Floats, Labels, row_parts

FEWEST_ROWS = 20
SURPRISE = 7.0  # nats, which is odds of a thousand to one
CLEAR = 6.0  # standard errors
NAME_THE_TRUTH = "Name the column of true values with --label, even if it is this one."


def require_plausible(rows: Predicted, is_named: bool) -> None:
    """`is_named` says that the user named the true values, and so vouches for them."""
    if len(rows) < FEWEST_ROWS:
        return
    if isinstance(rows, LabelOutputs):
        if rows.labels is not None:  # by the label that has the most to tell
            k, z = rows.labels.var(axis=0).argmax(), rows.logits.clip(-1e9, 1e9)
            _require_true_labels(np.c_[np.zeros(len(z)), z[:, k]], rows.labels[:, k], is_named)
    elif isinstance(rows, Outputs):
        _require_columns_in_one_order(rows, is_named)
        if rows.labels is not None:
            _require_true_labels(rows.logits, rows.labels, is_named)
    elif isinstance(rows, Forecasts) and rows.labels is not None:
        _require_true_targets(rows, is_named)


def _require_columns_in_one_order(rows: Outputs, is_named: bool) -> None:
    z, y, K = rows.logits, rows.labels, len(rows.classes)
    is_sorted = any(
        all((ordered[part, :-1] >= ordered[part, 1:]).all() for part in row_parts(z))
        for ordered in (z, z[:, ::-1])
    )
    if rows.single or not is_sorted or not _are_many(close := _close_margins(z)):
        return
    if y is None:  # new rows may all be of one class, so it takes a list of classes beside them
        is_misread = any(isinstance(cells.type, LISTS) for cells in rows.others.values())
    else:
        # A rare class may never lead either. But the labels then agree, and its scores thin out
        # before they reach the other's, whereas sorting cuts them off.
        agree = np.mean(z.argmax(axis=1) == y) > 1 / K + CLEAR / 2 / np.sqrt(K * len(z))
        nearest = np.sum(close < close.max() / 4)
        is_misread = not agree or (not is_named and nearest >= max(len(close) / 6, SURPRISE))
    if is_misread:
        raise InputError(
            "its scores are sorted in every row, so a column is no one class. Give each class its "
            "own column or, if the labels count places in that order, name them with --label."
        )


def _require_true_labels(z: Floats, y: Labels, is_named: bool) -> None:
    predicted, K = z.argmax(axis=1), z.shape[1]
    if not is_named and (predicted == y).all() and _are_many(_close_margins(z)):
        raise InputError(
            "every label is the likeliest class, even where the scores are unsure, so these seem "
            f"to be predictions. {NAME_THE_TRUTH}"
        )
    if _skill(predicted, y, K) > CLEAR / 2:
        return

    def is_mended(shifted: Labels) -> bool:
        accuracy = np.mean(predicted == shifted)
        return bool(accuracy > min(3 / K, 0.6)) and _skill(predicted, shifted, K) > CLEAR

    fault = "the labels match the scores no better than chance, but they do once"
    for step, verb in (1, "add"), (-1, "subtract"):
        shifted = (y + step) % K
        # Labels that wrap around may be a model's own mistakes, as when it is always wrong.
        is_doubtful = (shifted == y + step).all() or (not is_named and (predicted != shifted).any())
        if K > 2 and is_doubtful and is_mended(shifted):
            raise InputError(
                f"{fault} you {verb} 1, as when a column is of a background class. Shift the "
                "labels, or remove that column."
            )
        if not is_named and is_mended(np.roll(y, step)):
            raise InputError(f"{fault} shifted by one row. Align them. {NAME_THE_TRUTH}")


def _require_true_targets(rows: Forecasts, is_named: bool) -> None:
    y, centre, quantiles = rows.truth, rows.prediction.mean, rows.numbers
    widths = np.ptp(quantiles, axis=1)
    if not is_named and np.ptp(y) and (np.abs(y - centre) < 1e-4 * widths).all():
        raise InputError(
            "every target is the centre of its prediction, though those are unsure, so these seem "
            f"to be predictions. {NAME_THE_TRUTH}"
        )
    others, last = np.c_[y, centre][:-1], np.array([y[-1], centre[-1]])
    is_total = last.any() and np.allclose(others.sum(axis=0), last, 1e-3, 0)
    if is_total or (np.abs(last - others.mean(axis=0)) < 1e-3 * others.std(axis=0)).all():
        what = "total" if is_total else "average"
        raise InputError(f"its last row is the {what} of the others. Remove it.")


def _close_margins(z: Floats) -> Floats:
    """The distinct leads of the likeliest class over the next that are unusually small."""
    parts = (np.diff(np.partition(z[part], -2)[:, -2:]).ravel() for part in row_parts(z))
    margins = np.concatenate(list(parts))
    return np.unique(margins[(margins > 0) & (margins < np.median(margins) / 3)])


def _are_many(margins: Floats) -> bool:
    """Whether by the scores' own odds the rows of these margins could not all go one way."""
    return bool(np.logaddexp(0, -margins).sum() > SURPRISE)


def _skill(predicted: Labels, y: Labels, classes: int) -> float:
    """By how many standard errors more rows are right than by chance."""
    chance = np.bincount(predicted, minlength=classes) @ np.bincount(y, minlength=classes)
    chance = chance / len(y) ** 2
    error = np.sqrt((chance * (1 - chance) + 1 / len(y)) / len(y))
    return (np.mean(predicted == y) - chance) / error

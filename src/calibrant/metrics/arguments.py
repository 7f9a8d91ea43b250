"""A metric's arguments as people have them: plain probabilities, labels by name, and weights."""

import numpy as np
import scipy
from numpy.typing import ArrayLike, NDArray

from calibrant.errors import InputError
from calibrant.metrics.distributions import (
    Categorical,
    as_array,
    as_column,
    as_labels,
    refuse_label_matrix,
    refuse_rows,
)
from calibrant.numerics import Floats, Labels

Forecast = Categorical | ArrayLike  # an array holds probabilities: (N, K), or (N,) of class 1
Weights = ArrayLike | None  # (N,). Only their ratios matter.

IGNORED = (-100, 255)  # how PyTorch and segmentation masks mark a row that has no label
MOST_CLASSES_REORDERED = 2000


def as_forecast(prediction: Forecast) -> Categorical:
    if isinstance(prediction, Categorical):
        return prediction
    p = as_array(prediction)
    return Categorical.from_probs(np.c_[1 - p, p] if p.shape[1:] in ((), (1,)) else p)


def checked(prediction: Forecast, labels: ArrayLike) -> tuple[Categorical, Labels]:
    forecast = as_forecast(prediction)
    return forecast, classes_and_positions(forecast.log_probs, labels)[1]


def classes_and_positions(
    scores: Floats, labels: ArrayLike, classes: ArrayLike | None = None
) -> tuple[NDArray, Labels]:
    """The classes (K,) of the columns of `scores` (N, K), and each label's position among them.

    Without `classes`, K different labels are in sorted order, as in scikit-learn.
    """
    rows, K = scores.shape
    if (y := as_array(labels)).shape == scores.shape:
        refuse_label_matrix(y, "these")
    y = as_column(y, rows, "labels")
    if classes is not None:
        names = as_column(as_array(classes), K, "classes")
        position = {name: k for k, name in enumerate(names.tolist())}
        if set(y.tolist()) <= position.keys():
            return names, np.array([position[label] for label in y.tolist()], np.int64)
        return names, as_labels(y, rows, K)
    if y.dtype.kind in "biuf" and not ((y < 0) | (y >= K)).any():
        return np.arange(K), as_labels(y, rows, K)
    names, positions = np.unique(y, return_inverse=True)
    is_marked = any(mark in names.tolist() for mark in IGNORED) or (names != names).any()
    if len(names) != K or is_marked:
        return np.arange(K), as_labels(y, rows, K)  # which says what is wrong with them
    if fits_another_order(scores, positions):
        raise InputError(
            f"the columns do not seem to be the classes in sorted order ({names[0]}, {names[1]}, "
            "…). Give each label as the position of its column."
        )
    return names, positions


def fits_another_order(scores: Floats, labels: Labels) -> bool:
    """Whether reordering the columns would put more rows right, and by more than chance could."""
    predicted, K = scores.argmax(axis=1), scores.shape[1]
    if K > MOST_CLASSES_REORDERED:
        return False
    confusion = np.bincount(K * labels + predicted, minlength=K * K).reshape(K, K)
    if (confusion.diagonal() == confusion.max(axis=1)).all():  # which spares loading the solver
        return False
    true, best = scipy.optimize.linear_sum_assignment(confusion, maximize=True)
    moved = true[true != best]
    gained, lost = confusion[moved, best[moved]].sum(), confusion[moved, moved].sum()
    return bool(gained - lost > 2 * np.sqrt(gained + lost) + len(moved))


def as_weights(sample_weight: Weights, rows: int) -> Floats:
    """(N,), with a mean of 1."""
    if sample_weight is None:
        return np.ones(rows)
    w = as_column(as_array(sample_weight), rows, "weights")
    if w.dtype.kind not in "biuf":
        raise InputError("the weights are not numbers. Give one number for each row.")
    refuse_rows(~(np.isfinite(w) & (w >= 0)), "a weight is negative, NaN or inf")
    if not w.any():
        raise InputError("every weight is 0. Give some rows a positive weight.")
    w = w.astype(np.float64) / w.max()
    return w / w.mean()


def as_costs(costs: ArrayLike, classes: int) -> Floats:
    loss = np.asarray(costs, np.float64)
    if loss.ndim != 2 or loss.shape[1] != classes or not (loss.size and np.isfinite(loss).all()):
        raise InputError(
            f"the costs have shape {loss.shape}. Give finite numbers, with one row for each "
            f"action and one column for each of the {classes} true classes."
        )
    return loss


def mean(terms: NDArray, sample_weight: Weights) -> float:
    """Of one term for each row (N,). A row of weight 0 is absent, though its term be infinite."""
    w = as_weights(sample_weight, len(terms))
    return float((w * np.where(w > 0, terms, 0)).mean())


def effective_count(weights: NDArray) -> float:
    """How many rows of equal weight would give a mean as precise (Kish 1965)."""
    return float(weights.sum() ** 2 / (weights @ weights))

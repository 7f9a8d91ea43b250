"""A classifier's scores as Python has them, whether logits or probabilities, turned to logits."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from calibrant.errors import InputError
from calibrant.metrics.distributions import (
    FEWEST_TO_TELL,
    Categorical,
    Kind,
    are_probabilities,
    as_array,
    as_matrix,
    on_simplex,
)
from calibrant.metrics.multilabel import MultiLabel
from calibrant.numerics import Floats, first_true

LARGEST_LOGIT = 1e100  # in size, so that squares stay finite. One that is lower counts as −inf.


def kind_of(scores: NDArray) -> Kind:
    is_of_one_class = scores.shape[1] == 1 and ((scores >= 0) & (scores <= 1)).all()
    return "probs" if is_of_one_class or are_probabilities(scores) else "logits"


def as_scores(scores: ArrayLike) -> NDArray:
    """(N, K), or (N, 1) for the second of two classes."""
    array = as_array(scores)
    if array.size and array.shape[1:] in ((), (1,)) and array.dtype.kind in "biuf":
        return array.reshape(-1, 1).astype(np.float64)
    return as_matrix(array, "logits")


def as_logits(scores: NDArray, kind: Kind, classes: int | None = None) -> Floats:
    """(N, K), for a calibrator that is fitted to that kind of scores, of so many classes."""
    if scores.shape[1] == 1:
        scores = np.c_[1 - scores if kind == "probs" else np.zeros_like(scores), scores]
        if kind == "probs":
            return _checked(Categorical.from_probs(scores).log_probs, classes)
    if kind == "logits":
        return _checked(scores, classes)
    if on_simplex(scores).all():
        return _checked(Categorical.from_probs(scores).log_probs, classes)
    return Categorical.from_logits(_checked(scores, classes)).log_probs


def as_label_scores(scores: ArrayLike | MultiLabel, kind: Kind) -> tuple[MultiLabel, Kind]:
    """Scores (N, L) of several labels, and their kind. A few between 0 and 1 are of `kind`."""
    if isinstance(scores, MultiLabel):
        return scores, "logits"
    given = as_matrix(scores, "logits")
    if ((given >= 0) & (given <= 1)).all() and (kind == "probs" or given.size > 2 * FEWEST_TO_TELL):
        return MultiLabel.from_probs(given), "probs"
    return MultiLabel.from_logits(given), "logits"


def _checked(z: Floats, classes: int | None) -> Floats:
    if classes not in (None, z.shape[1]):
        raise InputError(
            f"these logits have {z.shape[1]} classes but the calibration rows have {classes}. "
            "Give logits of one network."
        )
    if (row := first_true(~(np.abs(z.max(axis=1)) <= LARGEST_LOGIT))) is not None:
        column = z[row].argmax()
        raise InputError(
            f"the logit in row {row}, column {column} is {z[row, column]}. Give logits within "
            f"±{LARGEST_LOGIT:g}, or -inf for some of a row's classes."
        )
    return z if z.min() >= -LARGEST_LOGIT else np.where(z < -LARGEST_LOGIT, -np.inf, z)

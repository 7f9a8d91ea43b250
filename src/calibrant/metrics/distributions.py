"""What classifiers predict: one distribution over K classes for each of N rows."""

from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from calibrant.errors import InputError
from calibrant.numerics import Floats, Labels, log_softmax, row_parts

Kind = Literal["logits", "probs"]  # of a classifier's scores

FEWEST_TO_TELL = 10  # rows, by which to tell probabilities from logits
MASK_DEPTH = 100  # times the widest gap between logits, so that no likely temperature lifts it


@dataclass(frozen=True)
class Categorical:
    """Distributions over K classes. Make one with `from_logits` or `from_probs`."""

    log_probs: Floats  # (N, K)

    @classmethod
    def from_logits(cls, logits: ArrayLike) -> Self:
        """From (N, K) logits or log-probabilities, in which −inf rules a class out."""
        z = as_matrix(logits, "logits")
        refuse_rows(~np.isfinite(z.max(axis=1)), "logits hold NaN, +inf, or nothing but -inf")
        log_probs = np.empty(z.shape)
        with np.errstate(over="ignore"):  # a gap beyond float64 rules a class out
            for rows in row_parts(z):
                log_probs[rows] = log_softmax(z[rows])
        return cls(log_probs)

    @classmethod
    def from_probs(cls, probs: ArrayLike) -> Self:
        """From (N, K) probabilities whose rows sum to one, up to rounding."""
        p = as_matrix(probs, "probabilities")
        refuse_rows(
            ~on_simplex(p), "probabilities are negative or do not sum to one (are they logits?)"
        )
        with np.errstate(divide="ignore"):
            return cls.from_logits(np.log(p))

    def __len__(self) -> int:
        return len(self.log_probs)

    def take(self, rows: Labels) -> Self:
        return type(self)(self.log_probs[rows])

    @property
    def probs(self) -> Floats:
        return np.exp(self.log_probs)

    @property
    def confidence(self) -> Floats:
        """(N,): the probability of the likeliest class."""
        return np.exp(self.log_probs.max(axis=1))

    def is_right(self, labels: ArrayLike) -> NDArray[np.bool_]:
        """(N,): whether the likeliest class, or the first of several, is the label."""
        return self.log_probs.argmax(axis=1) == as_labels(labels, *self.log_probs.shape)

    def is_label(self, labels: ArrayLike) -> NDArray[np.bool_]:
        """(N, K): the labels, one-hot."""
        rows, classes = self.log_probs.shape
        return as_labels(labels, rows, classes)[:, None] == np.arange(classes)

    def log_density(self, labels: ArrayLike) -> Floats:
        """(N,): log p(yₙ)."""
        y = as_labels(labels, *self.log_probs.shape)
        return self.log_probs[np.arange(len(y)), y]


def on_simplex(p: Floats) -> NDArray[np.bool_]:
    """(N,): whether each row of (N, K) could be probabilities, allowing for rounding."""
    with np.errstate(invalid="ignore", over="ignore"):
        is_coarse = (np.allclose(p[rows], p[rows].round(2), 1e-6, atol=0) for rows in row_parts(p))
        tolerance = sum_tolerance(p.shape[1], decimals=2 if all(is_coarse) else 3)
        return (p >= 0).all(axis=1) & (np.abs(p.sum(axis=1) - 1) <= tolerance)


def sum_tolerance(classes: int, decimals: int) -> float:
    """By which rounded probabilities may miss 1. Half precision needs the lower bound."""
    return min(max(classes / 2 / 10**decimals, 4e-3), 0.1) + 1e-6


def are_probabilities(scores: NDArray) -> bool:
    """Whether (N, K) scores, or (N, 1) of class 1, are such as logits would never be by chance."""
    if scores.shape[1] == 1:
        return len(scores) >= 2 * FEWEST_TO_TELL and bool(((scores >= 0) & (scores <= 1)).all())
    if not all(on_simplex(rows.astype(np.float64)).all() for rows in (scores[:1], scores)):
        return False
    if not (scores % (1 if len(scores) >= FEWEST_TO_TELL else 0.25)).any():
        return False  # [1, 0] may well be logits
    return len(scores) >= FEWEST_TO_TELL or bool((np.abs(scores.sum(axis=1) - 1) < 1e-5).all())


def floor_under(logits: Floats, is_mask: bool) -> float:
    """A finite stand-in for −inf, relative to a row's largest logit.

    For a probability that was rounded to 0 it is half the least odds seen. A mask goes far lower.
    """
    gaps = logits.min(axis=1, where=logits > -np.inf, initial=np.inf) - logits.max(axis=1)
    return float(gaps.min() - np.log(2)) * (MASK_DEPTH if is_mask else 1)


def with_floor(logits: Floats, floor: float) -> Floats:
    return np.where(np.isneginf(logits), logits.max(axis=1, keepdims=True) + floor, logits)


def as_array(values: Any) -> NDArray:
    """Also of a torch tensor, which may need gradients, be on a GPU, or be in bfloat16."""
    if hasattr(values, "detach"):
        values = values.detach().cpu()
        values = values.double() if values.is_floating_point() else values
    try:
        array = np.asarray(values)
        return np.array(array.tolist()) if array.dtype == object else array  # as pandas holds text
    except (TypeError, ValueError, RuntimeError) as error:
        raise InputError(f"this is not an array ({error}). Give rows of one length.") from None


def as_matrix(values: ArrayLike, what: str) -> Floats:
    """`values` in float64, refused unless its shape is (N, K) with K ≥ 2."""
    try:
        matrix = np.asarray(as_array(values), np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"{what} are not a matrix of numbers ({error}). Give one.") from None
    if matrix.ndim != 2 or matrix.shape[0] < 1 or matrix.shape[1] < 2:
        raise InputError(
            f"{what} have shape {matrix.shape}. Give one row per example and one column per "
            "class, with at least one row and two columns."
        )
    return matrix


def as_labels(labels: ArrayLike, rows: int, classes: int) -> Labels:
    """`labels` as (N,) integers, refused unless each is one of 0 … K − 1."""
    y = as_column(as_array(labels), rows, "labels")
    if y.dtype == np.int64 and 0 <= y.min(initial=0) <= y.max(initial=0) < classes:
        return y  # as every metric and fit gets them, once a reader has converted them
    valid = np.isin(y, np.arange(classes))
    if not valid.all():
        from_one = np.isin(y, np.arange(1, classes + 1)).all()
        remedy = "They seem to count from 1: subtract 1." if from_one else "Recode them."
        row = valid.argmin()
        raise InputError(
            f"labels must be whole numbers from 0 to {classes - 1}, but row {row} has {y[row]}. "
            + remedy
        )
    return y.astype(np.int64)


def as_groups(groups: ArrayLike | None, rows: int) -> NDArray:
    """(N,): without any groups, each row is its own."""
    return np.arange(rows) if groups is None else as_column(as_array(groups), rows, "groups")


def as_column(values: NDArray, rows: int, what: str) -> NDArray:
    if values.shape not in ((rows,), (rows, 1)):
        raise InputError(
            f"there are {rows} rows but {what} of shape {values.shape}. Give one each."
        )
    return values.reshape(rows)


def refuse_rows(bad: NDArray[np.bool_] | np.bool_, fault: str) -> None:
    if bad.any():
        raise InputError(f"{fault} in row {bad.argmax()}. Correct or remove such rows.")


def as_targets(targets: ArrayLike, rows: int) -> Floats:
    y = as_column(np.asarray(as_array(targets), np.float64), rows, "targets")
    refuse_rows(~np.isfinite(y), "a target is NaN or inf")
    return y


def refuse_label_matrix(labels: NDArray, name: str) -> None:
    """Say what (N, K) labels are, if they are numbers and not one-hot."""
    if labels.dtype.kind not in "biuf":
        return
    if not np.isin(labels, (0, 1)).all():
        raise InputError(
            f"{name} are soft labels, such as shares of votes. Give each row one class, drawn at "
            "random by those shares."
        )
    if (is_odd := labels.sum(axis=1) != 1).any():
        raise InputError(
            f"{name} are not one-hot in row {is_odd.argmax()}. Correct that or, if a row may have "
            "several labels or none, give --multi-label and a sigmoid's scores."
        )

"""Several labels to a row: each is a question of yes or no, and a metric is their mean."""

import inspect
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import wraps
from typing import Any, Self, TypeVar, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray

from calibrant.errors import InputError
from calibrant.metrics.distributions import Categorical, as_array, as_matrix, refuse_rows
from calibrant.numerics import Floats, Labels

Metric = TypeVar("Metric", bound=Callable[..., float])


@dataclass(frozen=True)
class MultiLabel:
    """For each row, the chance of each of L labels. Make one with `from_logits` or `from_probs`."""

    log_odds: Floats  # (N, L)

    @classmethod
    def from_logits(cls, logits: ArrayLike) -> Self:
        """From (N, L) inputs of a sigmoid."""
        x = as_matrix(logits, "logits")
        refuse_rows(np.isnan(x).any(axis=1), "logits hold NaN")
        return cls(x)

    @classmethod
    def from_probs(cls, probs: ArrayLike) -> Self:
        """From (N, L) probabilities."""
        p = as_matrix(probs, "probabilities")
        refuse_rows(~((p >= 0) & (p <= 1)).all(axis=1), "a probability is not between 0 and 1")
        with np.errstate(divide="ignore"):
            return cls(np.log(p) - np.log1p(-p))

    def __len__(self) -> int:
        return len(self.log_odds)

    def take(self, rows: Labels) -> Self:
        return type(self)(self.log_odds[rows])

    @property
    def log_probs(self) -> Floats:
        return -np.logaddexp(0, -self.log_odds)

    @property
    def probs(self) -> Floats:
        return np.exp(self.log_probs)

    def log_density(self, labels: ArrayLike) -> Floats:
        """(N,): the mean over the labels of log p(yₙₗ)."""
        return -np.logaddexp(0, (1 - 2 * self.checked(labels)) * self.log_odds).mean(axis=1)

    def each(self, labels: ArrayLike) -> Iterator[tuple[Categorical, Labels]]:
        """Each label as a prediction of two classes, with its truth (N,)."""
        return zip(map(two_classes, self.log_odds.T), self.checked(labels).T, strict=True)

    def pooled(self, labels: ArrayLike) -> tuple[Categorical, Labels]:
        """The same for all the labels at once, row after row."""
        return two_classes(self.log_odds.ravel()), self.checked(labels).ravel()

    def checked(self, labels: ArrayLike) -> Labels:
        """(N, L) of 0 and 1."""
        if (y := as_array(labels)).shape != self.log_odds.shape:
            raise InputError(
                f"the scores have shape {self.log_odds.shape} and the labels {y.shape}. With "
                "several labels to a row, give a 0 or 1 for each score."
            )
        refuse_rows(((y != 0) & (y != 1)).any(axis=1), "a label is neither 0 nor 1")
        return y.astype(np.int64, copy=False)


def two_classes(log_odds: Floats) -> Categorical:
    """From (N,), those of the second."""
    return Categorical(-np.logaddexp(0, np.c_[log_odds, -log_odds]))


def has_several(labels: NDArray) -> bool:
    """Whether these are (N, L) of 0 and 1, and not one-hot."""
    if labels.ndim != 2 or labels.shape[1] < 2 or labels.dtype.kind not in "biuf":
        return False
    return bool(((labels == 0) | (labels == 1)).all() and (labels.sum(axis=1) != 1).any())


def as_multilabel(prediction: Any, labels: ArrayLike) -> MultiLabel | None:
    """The prediction, if it is of several labels. A plain array holds probabilities."""
    if isinstance(prediction, MultiLabel):
        return prediction
    is_plain = not hasattr(prediction, "log_density")
    return MultiLabel.from_probs(prediction) if is_plain and has_several(as_array(labels)) else None


def label_mean(values: ArrayLike) -> Any:
    """Over the first axis, without the labels for which a metric is undefined."""
    is_defined = ~np.isnan(values)
    with np.errstate(invalid="ignore"):
        return np.where(is_defined, values, 0).sum(axis=0) / is_defined.sum(axis=0)


def over_labels(metric: Metric) -> Metric:
    """Let a metric of two classes take several labels."""
    signature = inspect.signature(metric)

    @wraps(metric)
    def averaged(*arguments: Any, **settings: Any) -> float:
        bound = signature.bind(*arguments, **settings)
        bound.apply_defaults()
        if (several := as_multilabel(*bound.args[:2])) is None:
            return metric(*arguments, **settings)
        pairs = several.each(bound.args[1])
        return float(label_mean([metric(p, y, **bound.kwargs) for p, y in pairs]))

    return cast(Metric, averaged)

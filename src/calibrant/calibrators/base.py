"""What every calibrator shares. A new one writes `learn` and `recalibrate`."""

import warnings
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from calibrant.errors import InputError, NumericalFailure
from calibrant.metrics.distributions import (
    Categorical,
    as_groups,
    as_labels,
    as_matrix,
    floor_under,
    with_floor,
)
from calibrant.numerics import Floats, Labels, first_true, in_parts
from calibrant.registry import register
from calibrant.settings import Recipe, Whole, check_settings

PREDICTED_AT_ONCE = 2**21  # logits
LARGEST_LOGIT = 1e100  # in size, so that squares stay finite. One that is lower counts as −inf.


class Rows(NamedTuple):
    logits: Floats  # (N, K)
    labels: Labels  # (N,)

    def take(self, rows: np.ndarray | slice) -> "Rows":
        return Rows(self.logits[rows], self.labels[rows])


@dataclass(kw_only=True)
class Calibrator(ABC):
    """Settings are dataclass fields. What a fit learns ends in "_", as in scikit-learn.

    Args:
        masks: Whether a logit of −inf rules its class out. If not, it stands for a probability
            that was rounded to 0. Either way `learn` and `recalibrate` see finite logits.
    """

    recipe: Recipe = "tuned"
    seed: Whole = 0
    device: str = "cpu"
    masks: bool = True

    @abstractmethod
    def learn(self, held_out: Rows, train: Rows | None) -> None:
        """Fit to checked copies of the arguments of `fit`."""

    @abstractmethod
    def recalibrate(self, logits: Floats) -> Floats:
        """New logits (N, K) for old ones. They need not be normalised."""

    def state(self) -> dict[str, Any]:
        """What to save of a fit: numbers, text and arrays, or lists and dictionaries of them."""
        return {name: value for name, value in vars(self).items() if name.endswith("_")}

    def restore(self, state: dict[str, Any]) -> None:
        """The reverse of `state`."""
        vars(self).update(state)

    def fit(
        self,
        logits: ArrayLike,
        labels: ArrayLike,
        *,
        train: tuple[ArrayLike, ArrayLike] | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Fit to `logits` (N, K) and `labels` (N,) of rows that the network was not trained on.

        `train` is the network's own training logits and labels, which some recipes use.
        A recipe that must halve the rows for want of those keeps each of `groups` (N,) whole.
        """
        check_settings(self)
        z, y = _rows(logits, labels)
        own = None if train is None else _rows(*train, z.shape[1])
        self._groups = as_groups(groups, len(y))
        vars(self).pop("n_classes_", None)  # so that a refit that fails leaves it unfitted
        self.masks_ = self.masks and not np.isneginf(z[np.arange(len(y)), y]).any()
        self.floor_ = floor_under(z, self.masks_)
        if self.masks and not self.masks_:
            warnings.warn(
                "Some labels have a logit of -inf, so -inf is taken for a tiny probability, not "
                "for a class that is ruled out.",
                stacklevel=2,
            )
        z = self._finite(z, logits)
        if own and train:
            own = Rows(self._finite(own.logits, train[0]), own.labels)
        self.learn(Rows(z, y), own)
        self.n_classes_ = z.shape[1]
        return self

    def predict_log_proba(self, logits: ArrayLike) -> Floats:
        """(N, K) log-probabilities, which stay finite where probabilities would round to 0."""
        if not hasattr(self, "n_classes_"):
            raise InputError(f"this {type(self).__name__} is not fitted. Call fit first.")
        return in_parts(self._log_proba, _logits(logits, self.n_classes_), PREDICTED_AT_ONCE)

    def predict_proba(self, logits: ArrayLike) -> Floats:
        """(N, K) probabilities."""
        return np.exp(self.predict_log_proba(logits))

    def _log_proba(self, z: Floats) -> Floats:
        scores = self.recalibrate(with_floor(z, self.floor_))
        if self.masks_:
            scores = np.where(np.isneginf(z), -np.inf, scores)
        if not np.isfinite(scores.max(axis=1)).all():
            raise NumericalFailure("the calibrated logits are not finite")
        return Categorical.from_logits(scores).log_probs

    def _finite(self, z: Floats, given: ArrayLike) -> Floats:
        """A copy without −inf. Converting what was `given` to `z` may have made one already."""
        is_copy = isinstance(given, np.ndarray) and given.dtype != z.dtype
        return z if is_copy and z.min() > -np.inf else with_floor(z, self.floor_)


@register("calibrator", "uncalibrated", family="reference")
class Uncalibrated(Calibrator):
    """softmax(z): the network as it is."""

    def learn(self, held_out: Rows, train: Rows | None) -> None:
        self.masks_ = True  # a zero stays a zero, whatever it stands for

    def recalibrate(self, logits: Floats) -> Floats:
        return logits


def _rows(logits: ArrayLike, labels: ArrayLike, classes: int | None = None) -> Rows:
    z = _logits(logits, classes)
    return Rows(z, as_labels(labels, *z.shape))


def _logits(logits: ArrayLike, classes: int | None) -> Floats:
    z = as_matrix(logits, "logits")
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

"""What every calibrator shares. A new one writes `learn` and `recalibrate`."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from calibrant.errors import InputError, NumericalFailure
from calibrant.metrics.distributions import Categorical, Floats, Labels, as_labels, as_matrix
from calibrant.registry import register
from calibrant.settings import Recipe, Whole, check_settings


class Rows(NamedTuple):
    logits: Floats  # (N, K)
    labels: Labels  # (N,)


@dataclass(kw_only=True)
class Calibrator(ABC):
    """Settings are dataclass fields. What a fit learns ends in "_", as in scikit-learn."""

    recipe: Recipe = "tuned"
    seed: Whole = 0
    device: str = "cpu"

    @abstractmethod
    def learn(self, held_out: Rows, train: Rows | None) -> None:
        """Fit to checked copies of the arguments of `fit`."""

    @abstractmethod
    def recalibrate(self, logits: Floats) -> Floats:
        """New logits (N, K) for old ones. They need not be normalised."""

    def fit(
        self,
        logits: ArrayLike,
        labels: ArrayLike,
        *,
        train: tuple[ArrayLike, ArrayLike] | None = None,
    ) -> Self:
        """Fit to `logits` (N, K) and `labels` (N,) of rows that the network was not trained on.

        `train` is the network's own training logits and labels, which some recipes use.
        """
        check_settings(self)
        held_out = _rows(logits, labels)
        classes = held_out.logits.shape[1]
        self.learn(held_out, None if train is None else _rows(*train, classes))
        self.n_classes_ = classes
        return self

    def predict_log_proba(self, logits: ArrayLike) -> Floats:
        """(N, K) log-probabilities, which stay finite where probabilities would round to 0."""
        if not hasattr(self, "n_classes_"):
            raise InputError(f"this {type(self).__name__} is not fitted. Call fit first.")
        scores = self.recalibrate(_logits(logits, self.n_classes_))
        if not np.isfinite(scores.max(axis=1)).all():
            raise NumericalFailure("the calibrated logits are not finite")
        return Categorical.from_logits(scores).log_probs

    def predict_proba(self, logits: ArrayLike) -> Floats:
        """(N, K) probabilities."""
        return np.exp(self.predict_log_proba(logits))


@register("calibrator", "uncalibrated", family="reference")
class Uncalibrated(Calibrator):
    """softmax(z): the network as it is."""

    def learn(self, held_out: Rows, train: Rows | None) -> None:
        """There is nothing to learn."""

    def recalibrate(self, logits: Floats) -> Floats:
        return logits


def _rows(logits: ArrayLike, labels: ArrayLike, classes: int | None = None) -> Rows:
    z = _logits(logits, classes)
    return Rows(z, as_labels(labels, *z.shape))


def _logits(logits: ArrayLike, classes: int | None) -> Floats:
    z = as_matrix(logits, "logits").copy()
    if classes not in (None, z.shape[1]):
        raise InputError(
            f"these logits have {z.shape[1]} classes but the calibration rows have {classes}. "
            "Give logits of one network."
        )
    for row, column in np.argwhere(~np.isfinite(z))[:1]:
        raise InputError(
            f"the logit in row {row}, column {column} is {z[row, column]}. Give finite logits."
        )
    return z

"""Conformal prediction sets, by the probability of the true class (Sadinle et al. 2019)."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from calibrant.errors import InputError
from calibrant.metrics.arguments import Forecast, Weights, as_forecast, as_weights, checked
from calibrant.numerics import Floats, Labels


class ConformalSets(NamedTuple):
    """A row's set has every class whose probability reaches a threshold.

    If new rows are exchangeable with the held-out ones, a set holds the true class with a
    probability of at least `coverage`.
    """

    scores: Floats  # (N,): log p(yₙ) of the held-out rows, from the greatest
    labels: Labels  # (N,)
    weights: Floats  # (N,)

    @classmethod
    def of(cls, probs: Forecast, labels: ArrayLike, sample_weight: Weights = None) -> Self:
        """From rows that neither the model nor its calibrator was fitted to."""
        forecast, y = checked(probs, labels)
        scores = forecast.log_density(y)
        order = np.argsort(-scores)
        return cls(scores[order], y[order], as_weights(sample_weight, len(y))[order])

    def predict(
        self, probs: Forecast, coverage: float, by_class: bool = False
    ) -> NDArray[np.bool_]:
        """(N, K): whether each class is in each row's set.

        Args:
            by_class: Give each class its own threshold, so that `coverage` holds for each.
        """
        log_p = as_forecast(probs).log_probs
        return log_p >= self.thresholds(coverage, log_p.shape[1], by_class)

    def thresholds(self, coverage: float, classes: int, by_class: bool = False) -> Floats:
        """(K,) log-probabilities. Too few rows give −inf, which puts the class in every set."""
        if not 0 < coverage < 1:
            raise InputError(f"the coverage is {coverage:g}. Give a share, such as 0.9.")
        if by_class:
            return np.array([self._threshold(coverage, self.labels == k) for k in range(classes)])
        return np.full(classes, self._threshold(coverage, slice(None)))

    def _threshold(self, coverage: float, rows: NDArray | slice) -> float:
        """With equal weights, the score of rank ⌈coverage × (N + 1)⌉."""
        w = self.weights[rows]
        # The new row may weigh as much as any, and have the least score of all.
        needed = coverage * (w.sum() + w.max(initial=0)) * (1 - 1e-12)
        return float(np.r_[self.scores[rows], -np.inf][np.searchsorted(w.cumsum(), needed)])

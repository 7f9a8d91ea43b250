"""Conformal prediction sets, by the probability of the true class (Sadinle et al. 2019)."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from calibrant.errors import InputError
from calibrant.metrics.arguments import Forecast, Weights, as_forecast, as_weights, checked
from calibrant.metrics.distributions import as_groups
from calibrant.numerics import Floats, Labels
from calibrant.numerics.conformal import covering_row

# In log-probability. Where scores tie, many new rows lie on the threshold, and the least rounding
# would put them all below it.
SLACK = 0.01


class ConformalSets(NamedTuple):
    """A row's set has every class whose probability reaches a threshold.

    If new rows, or groups, are exchangeable with the held-out ones, a set holds the true class with
    a probability of at least `coverage`.
    """

    scores: Floats  # (N,): log p(yₙ) of the held-out rows, from the greatest
    labels: Labels  # (N,)
    weights: Floats  # (N,)
    groups: Labels | None = None  # (N,)

    @classmethod
    def of(
        cls,
        probs: Forecast,
        labels: ArrayLike,
        sample_weight: Weights = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """From rows that neither the model nor its calibrator was fitted to."""
        forecast, y = checked(probs, labels)
        scores, w = forecast.log_density(y), as_weights(sample_weight, len(y))
        order = np.argsort(-scores)
        order = order[w[order] > 0]
        units = np.unique(as_groups(groups, len(y))[order], return_inverse=True)[1]
        return cls(scores[order], y[order], w[order], units)

    @property
    def units(self) -> Labels:
        """(N,): the groups. Without any, each row is its own."""
        return as_groups(self.groups, len(self.scores))

    def predict(
        self, probs: Forecast, coverage: float, by_class: bool = False
    ) -> NDArray[np.bool_]:
        """(N, K): whether each class is in each row's set.

        Args:
            by_class: Give each class its own threshold, so that `coverage` holds for each.
        """
        log_p = as_forecast(probs).log_probs
        slack = SLACK * np.isclose(self.scores[1:], self.scores[:-1], 0, 1e-12).any()
        return log_p >= self.thresholds(coverage, log_p.shape[1], by_class) - slack

    def thresholds(self, coverage: float, classes: int, by_class: bool = False) -> Floats:
        """(K,) log-probabilities. Too few rows give −inf, which puts the class in every set."""
        if not 0 < coverage < 1:
            raise InputError(f"the coverage is {coverage:g}. Give a share, such as 0.9.")
        if by_class:
            return np.array([self._threshold(coverage, self.labels == k) for k in range(classes)])
        return np.full(classes, self._threshold(coverage, slice(None)))

    def _threshold(self, coverage: float, rows: NDArray | slice) -> float:
        row = covering_row(coverage, self.weights[rows], self.units[rows])
        return float(np.r_[self.scores[rows], -np.inf][row])

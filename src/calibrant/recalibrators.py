"""Recalibrating any regression's predictions, on rows that its model was not trained on."""

import math
from collections.abc import Sequence
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from calibrant.errors import InputError
from calibrant.metrics import GaussianMixture, Quantiles
from calibrant.metrics.continuous import Continuous
from calibrant.metrics.distributions import as_targets
from calibrant.metrics.quantiles import as_levels, normal_scores
from calibrant.numerics import Floats

LEVELS = (0.025, 0.5, 0.975)
FURTHER_LEVELS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.95, 0.975, 0.99, 0.995)
MOST_KNOTS = 1000  # of the isotonic map


class Recalibrator:
    """`levels` are those of the quantiles that `predict` gives unless it is asked for others."""

    name: ClassVar[str] = "uncalibrated"

    def __init__(self, levels: Sequence[float] = LEVELS) -> None:
        self.levels = sorted(set(as_levels(levels).round(12).tolist()))

    def fit(self, prediction: Continuous, targets: ArrayLike) -> Self:
        self._learn(Quantiles.of(prediction), as_targets(targets, len(prediction)))
        self.rows_ = len(prediction)
        return self

    def predict(self, prediction: Continuous) -> Continuous:
        """The recalibrated prediction, whose mean is as it was."""
        return prediction

    def quantiles(self, prediction: Continuous, levels: ArrayLike) -> Floats:
        """(N, L)."""
        return self._quantiles(Quantiles.of(prediction), as_levels(levels))

    def state(self) -> dict[str, Any]:
        if not hasattr(self, "rows_"):
            raise InputError(f"this {type(self).__name__} cannot be saved. Call fit first.")
        return vars(self)

    def _learn(self, prediction: Quantiles, y: Floats) -> None:
        """The outputs as they are need nothing."""

    def _quantiles(self, prediction: Quantiles, levels: Floats) -> Floats:
        return prediction.quantiles(levels)

    def _at_levels(self, prediction: Continuous) -> Quantiles:
        given = Quantiles.of(prediction)
        return Quantiles(np.array(self.levels), self.quantiles(given, self.levels), given.centre)


class VarianceScaling(Recalibrator):
    """Every deviation times the one factor of least NLL: the root mean square of the z-scores."""

    name = "variance"

    def predict(self, prediction: Continuous) -> Continuous:
        if isinstance(prediction, GaussianMixture) and prediction.weights.shape[1] == 1:
            return GaussianMixture(
                prediction.weights, prediction.means, self.scale_ * prediction.scales
            )
        return self._at_levels(prediction)

    def _learn(self, prediction: Quantiles, y: Floats) -> None:
        self.scale_ = float(np.sqrt(np.mean(prediction.scores(y) ** 2))) or 1.0

    def _quantiles(self, prediction: Quantiles, levels: Floats) -> Floats:
        return prediction.at(self.scale_ * normal_scores(levels))


class IsotonicQuantiles(Recalibrator):
    """The new quantile at τ is the old one below which the share τ of the targets fell.

    That inverts the isotonic regression of Kuleshov et al. (2018).
    """

    name = "isotonic"

    def predict(self, prediction: Continuous) -> Continuous:
        return self._at_levels(prediction)

    def _learn(self, prediction: Quantiles, y: Floats) -> None:
        knots = min(len(y), MOST_KNOTS)
        self.shares_ = np.arange(1, knots + 1) / (knots + 1)
        self.scores_ = np.quantile(prediction.scores(y), self.shares_, method="weibull")

    def _quantiles(self, prediction: Quantiles, levels: Floats) -> Floats:
        return prediction.at(np.interp(levels, self.shares_, self.scores_))


class ConformalQuantiles(Recalibrator):
    """Each quantile, moved by an order statistic of its errors (Romano et al. 2019).

    If new rows are exchangeable with these, a central interval covers at least its stated share.
    """

    name = "conformal"

    def predict(self, prediction: Continuous) -> Continuous:
        return self._at_levels(prediction)

    def _learn(self, prediction: Quantiles, y: Floats) -> None:
        if (needed := max(map(_fewest_rows, self.levels))) > len(y):
            raise InputError(
                f"conformal quantiles at these levels need {needed} calibration rows, and there "
                f"are {len(y)}. Give more, or narrower intervals."
            )
        further = [level for level in FURTHER_LEVELS if _fewest_rows(level) <= len(y)]
        self.known_ = levels = np.unique([*self.levels, *further])
        places = (levels * (len(y) + 1)).round(9)
        ranks = np.where(levels < 0.5, np.floor(places), np.ceil(places)).astype(int)
        errors = np.sort(y[:, None] - prediction.quantiles(levels), axis=0)
        self.shifts_ = errors[ranks - 1, np.arange(len(levels))]

    def _quantiles(self, prediction: Quantiles, levels: Floats) -> Floats:
        is_level = np.isclose(levels[:, None], self.known_)
        if not is_level.any(axis=1).all():
            known = ", ".join(f"{level:g}" for level in self.known_)
            raise InputError(f"this conformal fit has only the levels {known}. Ask for those.")
        return np.sort(prediction.quantiles(levels) + self.shifts_[is_level.argmax(axis=1)])


RECALIBRATORS = {
    kind.name: kind
    for kind in (Recalibrator, VarianceScaling, IsotonicQuantiles, ConformalQuantiles)
}


def _fewest_rows(level: float) -> int:
    return math.ceil(round(1 / min(level, 1 - level), 6)) - 1

"""Recalibrating any regression's predictions, on rows that its model was not trained on."""

import math
from collections.abc import Sequence
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from calibrant.errors import InputError
from calibrant.metrics import GaussianMixture, Quantiles
from calibrant.metrics.continuous import Continuous
from calibrant.metrics.distributions import as_targets
from calibrant.metrics.quantiles import as_levels, normal_scores
from calibrant.numerics import Floats, Labels
from calibrant.registry import register

LEVELS = (0.025, 0.5, 0.975)
FURTHER_LEVELS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.95, 0.975, 0.99, 0.995)
MOST_KNOTS = 1000  # of the isotonic map


class TooFewRows(InputError):
    """For this method at these levels. A comparison carries on without it."""


@register("recalibrator", "uncalibrated", family="reference")
class Recalibrator:
    """It leaves predictions as they are. A new one writes `learn` and `recalibrate`.

    `levels` are those of the quantiles that `predict` gives.
    """

    def __init__(self, levels: Sequence[float] = LEVELS) -> None:
        self.levels = sorted(set(as_levels(levels).round(12).tolist()))

    def fit(self, prediction: Continuous, targets: ArrayLike) -> Self:
        y = as_targets(targets, len(prediction))
        self.learn(Quantiles.of(prediction), y, np.ones(len(y)), np.arange(len(y)))
        self.rows_ = len(prediction)
        return self

    def predict(self, prediction: Continuous) -> Continuous:
        """The recalibrated prediction, whose mean is as it was."""
        if type(self) is Recalibrator:
            return prediction
        given = Quantiles.of(prediction)
        return Quantiles(np.array(self.levels), self.quantiles(given, self.levels), given.centre)

    def quantiles(self, prediction: Continuous, levels: ArrayLike) -> Floats:
        """(N, L)."""
        return self.recalibrate(Quantiles.of(prediction), as_levels(levels))

    def learn(self, prediction: Quantiles, y: Floats, weights: Floats, groups: Labels) -> None:
        """The outputs as they are need nothing."""

    def recalibrate(self, prediction: Quantiles, levels: Floats) -> Floats:
        return prediction.quantiles(levels)


@register("recalibrator", "variance", family="map", title="Variance scaling")
class VarianceScaling(Recalibrator):
    """Every deviation times the one factor of least NLL: the root mean square of the z-scores."""

    def predict(self, prediction: Continuous) -> Continuous:
        if isinstance(prediction, GaussianMixture) and prediction.weights.shape[1] == 1:
            return GaussianMixture(
                prediction.weights, prediction.means, self.scale_ * prediction.scales
            )
        return super().predict(prediction)

    def learn(self, prediction: Quantiles, y: Floats, weights: Floats, groups: Labels) -> None:
        self.scale_ = float(np.sqrt(np.mean(prediction.scores(y) ** 2))) or 1.0

    def recalibrate(self, prediction: Quantiles, levels: Floats) -> Floats:
        return prediction.at(self.scale_ * normal_scores(levels))


@register("recalibrator", "isotonic", family="map", title="Isotonic quantiles")
class IsotonicQuantiles(Recalibrator):
    """The new quantile at τ is the old one below which the share τ of the targets fell.

    That inverts the isotonic regression of Kuleshov et al. (2018).
    """

    def learn(self, prediction: Quantiles, y: Floats, weights: Floats, groups: Labels) -> None:
        knots = min(len(y), MOST_KNOTS)
        self.shares_ = np.arange(1, knots + 1) / (knots + 1)
        self.scores_ = np.quantile(prediction.scores(y), self.shares_, method="weibull")

    def recalibrate(self, prediction: Quantiles, levels: Floats) -> Floats:
        return prediction.at(np.interp(levels, self.shares_, self.scores_))


@register("recalibrator", "conformal", family="conformal", title="Conformal quantiles")
class ConformalQuantiles(Recalibrator):
    """Each quantile, moved by an order statistic of its errors (Romano et al. 2019).

    If new rows are exchangeable with these, a central interval covers at least its stated share.
    """

    def learn(self, prediction: Quantiles, y: Floats, weights: Floats, groups: Labels) -> None:
        if (needed := max(map(_fewest_rows, self.levels))) > len(y):
            raise TooFewRows(
                f"conformal quantiles at these levels need {needed} calibration rows, and there "
                f"are {len(y)}. Give more, or narrower intervals."
            )
        further = [level for level in FURTHER_LEVELS if _fewest_rows(level) <= len(y)]
        self.known_ = levels = np.unique([*self.levels, *further])
        places = (levels * (len(y) + 1)).round(9)
        ranks = np.where(levels < 0.5, np.floor(places), np.ceil(places)).astype(int)
        errors = np.sort(y[:, None] - prediction.quantiles(levels), axis=0)
        self.shifts_ = errors[ranks - 1, np.arange(len(levels))]

    def recalibrate(self, prediction: Quantiles, levels: Floats) -> Floats:
        is_level = np.isclose(levels[:, None], self.known_)
        if not is_level.any(axis=1).all():
            known = ", ".join(f"{level:g}" for level in self.known_)
            raise InputError(f"this conformal fit has only the levels {known}. Ask for those.")
        return np.sort(prediction.quantiles(levels) + self.shifts_[is_level.argmax(axis=1)])


def _fewest_rows(level: float) -> int:
    return math.ceil(round(1 / min(level, 1 - level), 6)) - 1

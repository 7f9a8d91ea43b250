"""Metrics of regression, in the target's units or as fractions."""

import math

import numpy as np
from numpy.typing import ArrayLike

from calibrant.metrics.continuous import Continuous, as_targets
from calibrant.numerics import Floats
from calibrant.registry import register

LEVELS = np.arange(1, 20) / 20


@register("metric", "rmse", family="regression", title="RMSE")
def rmse(prediction: Continuous, targets: ArrayLike) -> float:
    """Root mean squared error of the predictive mean."""
    mean = prediction.mean
    errors = as_targets(targets, len(mean)) - mean
    return math.hypot(*errors) / math.sqrt(len(errors))  # squares could overflow, or vanish


@register("metric", "crps", family="regression", title="CRPS")
def crps(prediction: Continuous, targets: ArrayLike) -> float:
    """Continuous ranked probability score, the mean of ∫ (Fₙ(t) − [yₙ ≤ t])² dt."""
    return float(prediction.crps(targets).mean())


@register("metric", "coverage", family="regression", title="95% coverage", percent=True)
def coverage(prediction: Continuous, targets: ArrayLike, *, level: float = 0.95) -> float:
    """The share of targets within the central interval of that probability."""
    return float((np.abs(prediction.cdf(targets) - 0.5) <= level / 2).mean())


@register("metric", "width", family="regression", title="95% width")
def width(prediction: Continuous, targets: ArrayLike, *, level: float = 0.95) -> float:
    """The mean width of that interval. The targets play no part."""
    return float(np.diff(prediction.quantiles([(1 - level) / 2, (1 + level) / 2])).mean())


@register("metric", "quantile_error", family="regression", title="Quantile error", percent=True)
def quantile_error(prediction: Continuous, targets: ArrayLike) -> float:
    """The mean distance of `quantile_calibration` from the diagonal."""
    levels, observed = quantile_calibration(prediction, targets)
    return float(np.abs(observed - levels).mean())


def quantile_calibration(prediction: Continuous, targets: ArrayLike) -> tuple[Floats, Floats]:
    """Levels 0.05 … 0.95, and the share of targets at or below their predicted quantile of each."""
    return LEVELS, (prediction.cdf(targets)[:, None] <= LEVELS).mean(axis=0)

"""Metrics of regression, in the target's units or as fractions."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from calibrant.metrics.arguments import Weights, as_weights, mean
from calibrant.metrics.continuous import Continuous
from calibrant.metrics.distributions import as_targets
from calibrant.metrics.ranged import Ranged
from calibrant.numerics import Floats
from calibrant.registry import register

LEVELS = np.arange(1, 20) / 20


@register("metric", "rmse", family="regression", title="RMSE")
def rmse(prediction: Continuous, targets: ArrayLike, *, sample_weight: Weights = None) -> float:
    """Root mean squared error of the predictive mean."""
    errors = as_targets(targets, len(prediction)) - prediction.mean
    errors *= np.sqrt(as_weights(sample_weight, len(errors)))
    return math.hypot(*errors) / math.sqrt(len(errors))  # squares could overflow, or vanish


@register("metric", "crps", family="regression", title="CRPS")
def crps(prediction: Continuous, targets: ArrayLike, *, sample_weight: Weights = None) -> float:
    """Continuous ranked probability score, the mean of ∫ (Fₙ(t) − [yₙ ≤ t])² dt."""
    return mean(prediction.crps(targets), sample_weight)


@register("metric", "coverage", family="regression", title="95% coverage", percent=True)
def coverage(
    prediction: Continuous,
    targets: ArrayLike,
    *,
    level: float = 0.95,
    sample_weight: Weights = None,
) -> float:
    """The share of targets within the central interval of that probability."""
    return mean(is_covered(prediction, targets, level), sample_weight)


@register("metric", "width", family="regression", title="95% width")
def width(
    prediction: Continuous,
    targets: ArrayLike,
    *,
    level: float = 0.95,
    sample_weight: Weights = None,
) -> float:
    """The mean width of that interval. The targets play no part."""
    return mean(widths(prediction, targets, level), sample_weight)


@register("metric", "interval_score", family="regression", title="95% interval score")
def interval_score(
    prediction: Continuous,
    targets: ArrayLike,
    *,
    level: float = 0.95,
    sample_weight: Weights = None,
) -> float:
    """That width, plus 2 / (1 − level) times the distance of a target that lies outside."""
    return mean(interval_scores(prediction, targets, level), sample_weight)


@register("metric", "pinball", family="regression", title="Pinball")
def pinball(
    prediction: Continuous,
    targets: ArrayLike,
    *,
    levels: Sequence[float] = (0.05, 0.5, 0.95),
    sample_weight: Weights = None,
) -> float:
    """The mean over levels τ of (τ − [y < q])(y − q), where q is the quantile at τ."""
    return mean(pinball_losses(prediction, targets, levels), sample_weight)


@register("metric", "quantile_error", family="regression", title="Quantile error", percent=True)
def quantile_error(
    prediction: Continuous, targets: ArrayLike, *, sample_weight: Weights = None
) -> float:
    """The mean distance of `quantile_calibration` from the diagonal."""
    levels, observed = quantile_calibration(prediction, targets, sample_weight=sample_weight)
    return float(np.abs(observed - levels).mean())


def quantile_calibration(
    prediction: Continuous, targets: ArrayLike, *, sample_weight: Weights = None
) -> tuple[Floats, Floats]:
    """Levels 0.05 … 0.95, and the share of targets at or below their predicted quantile of each.

    A target that had a chance of its own is spread over that chance (Czado et al. 2009).
    """
    y = as_targets(targets, len(prediction))
    below = prediction.cdf(y)
    shares = below <= LEVELS[:, None]
    if isinstance(prediction, Ranged):
        before = prediction.cdf(np.nextafter(y, -np.inf))
        shares = ((LEVELS[:, None] - before) / (below - before).clip(1e-12)).clip(0, 1)
    return LEVELS, np.array([mean(share, sample_weight) for share in shares])


def is_covered(prediction: Continuous, targets: ArrayLike, level: float = 0.95) -> NDArray:
    """(N,), by the very quantiles that a user is given."""
    (low, high), y = _interval(prediction, level), as_targets(targets, len(prediction))
    return (low <= y) & (y <= high)


def widths(prediction: Continuous, targets: ArrayLike, level: float = 0.95) -> Floats:
    low, high = _interval(prediction, level)
    return high - low


def interval_scores(prediction: Continuous, targets: ArrayLike, level: float = 0.95) -> Floats:
    (low, high), y = _interval(prediction, level), as_targets(targets, len(prediction))
    return high - low + 2 / (1 - level) * np.abs(y - y.clip(low, high))


def pinball_losses(
    prediction: Continuous, targets: ArrayLike, levels: Sequence[float] = (0.05, 0.5, 0.95)
) -> Floats:
    excess = as_targets(targets, len(prediction))[:, None] - prediction.quantiles(levels)
    return ((np.asarray(levels) - (excess < 0)) * excess).mean(axis=1)


def _interval(prediction: Continuous, level: float) -> Floats:
    """(2, N): the ends of each row's central interval."""
    return prediction.quantiles([(1 - level) / 2, (1 + level) / 2]).T

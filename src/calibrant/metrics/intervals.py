"""Bootstrap intervals over the scored rows. They leave out the variation between fits.

A resample is held as how often it drew each row, so R of them are a matrix (R, N), and the main
metrics follow from one matrix product.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from calibrant.errors import InputError
from calibrant.metrics.distributions import Categorical, as_groups, as_labels
from calibrant.metrics.reliability import BINS, by_width
from calibrant.metrics.scores import (
    accuracy,
    brier,
    ece,
    expected_cost,
    incurred_costs,
    mce,
    nll,
    squared_errors,
)
from calibrant.numerics import Floats

Metric = Callable[..., float]
Statistic = Callable[[Floats], Floats]  # from counts (R, N) to (R,)

RESAMPLES = 1000
MOST_COUNTS = 2_000_000  # held at once

# Metrics that are a mean over rows, with each row's term.
ROW_TERMS: dict[Metric, Callable[..., Any]] = {
    accuracy: Categorical.is_right,
    nll: lambda prediction, labels: 0.0 - prediction.log_density(labels),
    brier: squared_errors,
    expected_cost: incurred_costs,
}


class Estimate(NamedTuple):
    """A value with its interval. The ends are NaN if the value is not finite."""

    value: float
    low: float
    high: float


def bootstrap(
    metric: Metric,
    prediction: Categorical,
    labels: ArrayLike,
    *,
    against: Categorical | None = None,
    groups: ArrayLike | None = None,
    level: float = 0.95,
    resamples: int = RESAMPLES,
    seed: int = 0,
    **settings: Any,
) -> Estimate:
    """`metric(prediction, labels, **settings)`, less that of `against` on the same rows if given.

    Given `groups` (N,), it resamples whole groups, as it should when a group's rows are alike.

    The interval is for what the metric shows on average on test sets of this size. For the ECE
    that is above the true error, so compare it with `ece_floor` and not with zero. The MCE is too
    erratic for the interval to hold its level.
    """
    if not 0 < level < 1 or resamples < 1:
        raise InputError("give a `level` between 0 and 1, and at least one resample.")
    rows = len(prediction.log_probs)
    statistics = [statistic(metric, p, labels, **settings) for p in (prediction, against) if p]
    ours, *theirs = resampled(statistics, rows, groups, resamples, seed)
    return estimate(metric, ours, theirs[0] if against else None, level)


def estimate(
    metric: Metric, ours: Floats, theirs: Floats | None = None, level: float = 0.95
) -> Estimate:
    """From a row of `resampled`, or from two for their difference.

    Resampling adds noise, which raises a calibration error. So the percentile interval is moved
    until the median of the resampled values is the measured one.
    """
    with np.errstate(invalid="ignore"):
        value, *others = ours if theirs is None else ours - theirs
    if not np.isfinite([value, *others]).all():
        return Estimate(float(value), np.nan, np.nan)
    low, median, high = np.quantile(others, [(1 - level) / 2, 0.5, (1 + level) / 2])
    ends = value + (np.array([low, high]) - median)
    if theirs is None and ours.min() >= 0:
        ends = ends.clip(0, 1 if metric in (accuracy, ece, mce) else None)
    return Estimate(float(value), *map(float, ends))


def resampled(
    statistics: Sequence[Statistic], rows: int, groups: ArrayLike | None, resamples: int, seed: int
) -> Floats:
    """(statistics, 1 + R): each on the rows as they are, and then on the same R resamples."""
    member = np.unique(as_groups(groups, rows), return_inverse=True)[1]
    units, random = member.max() + 1, np.random.default_rng(seed)
    values = [[each(np.ones((1, rows))) for each in statistics]]
    at_once = max(1, MOST_COUNTS // rows)
    for done in range(0, resamples, at_once):
        draws = random.integers(units, size=(min(at_once, resamples - done), units))
        counts = np.array([np.bincount(draw, minlength=units)[member] for draw in draws], float)
        values.append([each(counts) for each in statistics])
    return np.hstack(values)


def statistic(
    metric: Metric, prediction: Categorical, labels: ArrayLike, **settings: Any
) -> Statistic:
    y = as_labels(labels, *prediction.log_probs.shape)
    if metric in ROW_TERMS:
        terms = ROW_TERMS[metric](prediction, y, **settings).astype(float)
        if not np.isfinite(terms).all():
            return lambda counts: np.full(len(counts), np.inf)
        return lambda counts: counts @ terms / counts.sum(axis=1)
    if metric is ece:
        index = by_width(prediction.confidence, settings.get("bins", BINS))
        residuals = prediction.confidence - prediction.is_right(y)

        def binned_error(counts: Floats) -> Floats:
            by_bin = (index[:, None] == np.unique(index)) * residuals[:, None]  # (N, bins)
            return np.abs(counts @ by_bin).sum(axis=1) / counts.sum(axis=1)

        return binned_error

    def plainly(counts: Floats) -> Floats:
        samples = (np.repeat(np.arange(len(y)), times) for times in counts.astype(int))
        on_samples = ((Categorical(prediction.log_probs[rows]), y[rows]) for rows in samples)
        return np.array([metric(*arguments, **settings) for arguments in on_samples])

    return plainly

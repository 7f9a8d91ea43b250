"""Bootstrap intervals over the scored rows. They leave out the variation between fits.

A resample is held as how often it drew each row, so R of them are a matrix (R, N), and the main
metrics follow from one matrix product.
"""

import inspect
import math
from collections.abc import Callable, Sequence
from functools import partial
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from calibrant.errors import InputError, warn
from calibrant.metrics import regression, scores
from calibrant.metrics.arguments import Weights, as_weights, checked, effective_count
from calibrant.metrics.calibration import ece_positive
from calibrant.metrics.continuous import Continuous
from calibrant.metrics.distributions import Categorical, as_groups, as_targets
from calibrant.metrics.faults import Prediction, calibration_p
from calibrant.metrics.multilabel import MultiLabel, as_multilabel, label_mean
from calibrant.metrics.reliability import BINS, by_width
from calibrant.metrics.scores import accuracy, auc, brier, ece, mce, nll
from calibrant.numerics import Floats

Metric = Callable[..., float]
Statistic = Callable[[Floats], Floats]  # from counts (R, N) to (R,)

RESAMPLES = 1000
MOST_COUNTS = 2_000_000  # held at once
FEWEST_UNITS = 8  # rows or groups, of equal weight. Fewer cover far less often than the level says.

# Metrics that are a mean over rows, with each row's term.
ROW_TERMS: dict[Metric, Callable[..., Any]] = {
    accuracy: Categorical.is_right,
    nll: scores.log_losses,
    brier: scores.squared_errors,
    scores.expected_cost: scores.incurred_costs,
    regression.crps: lambda prediction, targets: prediction.crps(targets),
    regression.coverage: regression.is_covered,
    regression.width: regression.widths,
    regression.interval_score: regression.interval_scores,
    regression.pinball: regression.pinball_losses,
}


class Estimate(NamedTuple):
    """A value with its interval, whose ends are NaN if it is not finite or the rows too few."""

    value: float
    low: float
    high: float


def bootstrap(
    metric: Metric,
    prediction: Prediction,
    labels: ArrayLike,
    *,
    against: Prediction | None = None,
    groups: ArrayLike | None = None,
    sample_weight: Weights = None,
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

    `level` is that of this interval. A metric's own is given as `partial(coverage, level=0.5)`.
    """
    if isinstance(metric, partial):
        settings, metric = metric.keywords | settings, metric.func
    if not 0 < level < 1 or resamples < 1:
        raise InputError("give a `level` between 0 and 1, and at least one resample.")
    compared = [each for each in (prediction, against) if each is not None]
    statistics = [statistic(metric, p, labels, sample_weight, **settings) for p in compared]
    w = as_weights(sample_weight, np.shape(labels)[0])
    if why := too_few(w, groups):
        warn(why)
    ours, *theirs = resampled(statistics, w, groups, resamples, seed)
    of_classes = not isinstance(prediction, Continuous)
    return estimate(metric, ours, next(iter(theirs), None), level, worth(w, groups), of_classes)


def worth(w: Floats, groups: ArrayLike | None) -> float:
    """How many independent rows, or groups, of equal weight the rows of weights w (N,) match."""
    member = np.unique(as_groups(groups, len(w)), return_inverse=True)[1]
    return effective_count(np.bincount(member, w))


def too_few(w: Floats, groups: ArrayLike | None) -> str:
    """Why rows of weights w (N,) give no interval, or ""."""
    if worth(w, groups) >= FEWEST_UNITS:
        return ""
    count = len(np.unique(as_groups(groups, len(w))))
    units = f"{count} {'row' if groups is None else 'group'}{'s' if count > 1 else ''}"
    if count >= FEWEST_UNITS:
        units += f", so unequal that they are worth {worth(w, groups):.1f},"
    return f"There are no intervals, since {units} cannot show how much a score varies."


def estimate(
    metric: Metric,
    ours: Floats,
    theirs: Floats | None = None,
    level: float = 0.95,
    units: float = math.inf,
    of_classes: bool = True,
) -> Estimate:
    """From a row of `resampled`, or from two for their difference. The rows are worth `units`.

    Resampling adds noise, which raises a calibration error. So the percentile interval is moved
    until the median of the resampled values is the measured one. Few rows understate both their
    spread and their longer tail, so it is widened by Student's t and by the skew (Hall 1992).

    A few confident mistakes carry the losses `of_classes`. Rows that lack them show a low mean and
    a low spread together, so the upper end takes the spread that its own mean would have.
    """
    with np.errstate(invalid="ignore"):
        value, *others = ours if theirs is None else ours - theirs
    if not np.isfinite([value, *others]).all():
        return Estimate(float(value), np.nan, np.nan)
    z, deviations = NormalDist().inv_cdf((1 + level) / 2), others - np.mean(others)
    error = math.hypot(*deviations) / math.sqrt(len(others))  # squares could overflow
    t = _student(z, units - 1)
    if theirs is None and metric in (accuracy, auc, regression.coverage):
        rows = value * (1 - value) / error**2 * (1 - 1 / units) if error > 1e-12 else units
        low, high = _wilson(value, rows, t)
        # A kind of group that always misses, or never does, may be too rare to be among these.
        unseen = _wilson(0, units, z)[1]
        return Estimate(float(value), min(low, 1 - unseen), max(high, unseen))
    low, median, high = np.quantile(others, [(1 - level) / 2, 0.5, (1 + level) / 2])
    reach = (np.array([low, high]) - median) * t / z / math.sqrt(1 - 1 / units)
    skew = np.mean((deviations / error) ** 3) if error else 0.0
    reach[int(skew > 0)] += skew * error * (t**2 + 1) / 6
    if theirs is None and of_classes and metric in (nll, brier) and value > 0:
        plain = t * error / math.sqrt(1 - 1 / units)
        reach[1] = max(reach[1], plain * (1 + plain / value))
    ends = value + reach
    if theirs is None and ours.min() >= 0:
        ends = ends.clip(0, 1 if metric in (ece, ece_positive, mce) else None)
    return Estimate(float(value), *map(float, ends))


def _student(z: float, freedom: float) -> float:
    """Student's quantile from the normal one, by Fisher's series."""
    return z + (z**3 + z) / (4 * freedom) + (5 * z**5 + 16 * z**3 + 3 * z) / (96 * freedom**2)


def _wilson(share: float, rows: float, t: float) -> tuple[float, float]:
    """The interval of a share, which unlike a bootstrap's has a width when no row misses."""
    prior = t**2 / rows
    half = math.sqrt(max(prior * share * (1 - share), 0) + prior**2 / 4)
    low, high = ((share + prior / 2 + side * half) / (1 + prior) for side in (-1, 1))
    return float(np.clip(low, 0, share)), float(np.clip(high, share, 1))


def resampled(
    statistics: Sequence[Statistic], w: Floats, groups: ArrayLike | None, resamples: int, seed: int
) -> Floats:
    """(statistics, 1 + R): each on the rows as they are, and then on the same R resamples.

    w (N,) are the rows' weights. Those of 0 are never drawn.
    """
    rows, present = len(w), w > 0
    values = [[each(np.ones((1, rows))) for each in statistics]]
    if too_few(w, groups):
        return np.hstack([*values, np.full((len(statistics), resamples), np.nan)])
    member = np.zeros(rows, np.int64)
    member[present] = np.unique(as_groups(groups, rows)[present], return_inverse=True)[1]
    units, random = member.max() + 1, np.random.default_rng(seed)
    at_once = max(1, MOST_COUNTS // rows)
    for done in range(0, resamples, at_once):
        draws = random.integers(units, size=(min(at_once, resamples - done), units))
        counts = np.array([np.bincount(draw, minlength=units)[member] for draw in draws], float)
        values.append([each(counts) for each in statistics])
    return np.hstack(values)


def statistic(
    metric: Metric,
    prediction: Prediction,
    truth: ArrayLike,
    sample_weight: Weights = None,
    **settings: Any,
) -> Statistic:
    if (several := as_multilabel(prediction, truth)) is not None:
        each = [statistic(metric, *pair, sample_weight, **settings) for pair in several.each(truth)]
        return lambda counts: label_mean([of_label(counts) for of_label in each])
    assert not isinstance(prediction, MultiLabel)
    p: Categorical | Continuous
    y: NDArray
    if isinstance(prediction, Continuous):
        p, y = prediction, as_targets(truth, len(prediction))
    else:
        p, y = checked(prediction, truth)
    w = as_weights(sample_weight, len(y))
    if metric in ROW_TERMS:
        return _mean_of(ROW_TERMS[metric](p, y, **settings), w)
    if metric is regression.rmse and isinstance(p, Continuous):
        mean_square = _mean_of((y - p.mean) ** 2, w)
        return lambda counts: np.sqrt(mean_square(counts))
    if metric is auc and isinstance(p, Categorical):
        terms = w * scores.auc_terms(p, y.astype(np.int64), w)
        return lambda counts: counts @ terms / (counts @ w)
    if metric in (ece, ece_positive) and isinstance(p, Categorical):
        said, came = (p.confidence, p.is_right(y)) if metric is ece else (p.probs[:, 1], y)
        index, residuals = by_width(said, settings.get("bins", BINS)), w * (said - came)

        def binned_error(counts: Floats) -> Floats:
            by_bin = [np.bincount(index, times * residuals) for times in counts]
            return np.abs(by_bin).sum(axis=1) / (counts @ w)

        return binned_error

    def on_sample(times: Floats) -> float:
        rows = np.repeat(np.arange(len(y)), times.astype(int))
        weights = None if sample_weight is None else w[rows]
        return weighted(metric, p.take(rows), y[rows], weights, **settings)

    return lambda counts: np.array(list(map(on_sample, counts)))


def weighted(
    metric: Metric,
    prediction: Any,
    truth: NDArray,
    weights: Floats | None,
    groups: NDArray | None = None,
    **settings: Any,
) -> float:
    """A plug-in's metric need take `sample_weight` only if there are weights."""
    if groups is not None and "groups" in inspect.signature(metric).parameters:
        settings["groups"] = groups
    if isinstance(prediction, MultiLabel) and metric is not calibration_p:
        pairs = prediction.each(truth)
        return float(label_mean([weighted(metric, *pair, weights, **settings) for pair in pairs]))
    if weights is None:
        return float(metric(prediction, truth, **settings))
    if "sample_weight" not in inspect.signature(metric).parameters:
        name = getattr(metric, "__name__", "")
        raise InputError(f"the metric {name} cannot weigh rows. Give it `sample_weight`.")
    return float(metric(prediction, truth, sample_weight=weights, **settings))


def _mean_of(terms: NDArray, w: Floats) -> Statistic:
    terms = w * np.where(w > 0, terms, 0)
    if not np.isfinite(terms).all():
        return lambda counts: np.full(len(counts), np.inf)
    return lambda counts: counts @ terms / (counts @ w)

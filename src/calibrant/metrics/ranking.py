"""Comparing methods across data sets (Demšar 2006).

Ranks are used because the effects are of very unequal sizes, and one large one would widen
Student's interval until it hid that every data set agrees.
"""

import math

import numpy as np
from numpy.typing import ArrayLike
from scipy.stats import rankdata, studentized_range, t

from calibrant.metrics.arguments import effective_count
from calibrant.numerics import Floats

LEVEL = 0.05  # of a test


def signed_rank(effects: ArrayLike) -> float:
    """Wilcoxon's exact one-sided p-value that the effects lie below 0. Zeros are left out."""
    d = np.asarray(effects, float)
    d = d[d != 0]
    ranks = (2 * rankdata(np.abs(d))).astype(int)  # doubled, since a tie's rank may end in a half
    return float(_null_distribution(ranks)[: ranks[d > 0].sum() + 1].sum())


def hodges_lehmann(effects: ArrayLike) -> tuple[float, float, float]:
    """The median of the means of all pairs of effects, and the ends of its 90% interval.

    The interval holds the shifts that `signed_rank` rejects in neither direction. Its ends are NaN
    below five effects, which are too few to reject any.
    """
    d = np.asarray(effects, float)
    with np.errstate(invalid="ignore"):  # opposite infinities cancel
        means = np.nan_to_num((d[:, None] + d) / 2, posinf=np.inf, neginf=-np.inf)
    means = np.sort(means[np.triu_indices(len(d))])
    rejected = int((_null_distribution(np.arange(1, len(d) + 1)).cumsum() <= LEVEL).sum())
    low, high = (means[rejected - 1], means[-rejected]) if rejected else (math.nan, math.nan)
    return float(np.median(means)), float(low), float(high)


def holm(p_values: ArrayLike) -> Floats:
    """Each p-value, adjusted for the testing of them all (Holm 1979)."""
    p = np.asarray(p_values, float)
    order, adjusted = p.argsort(), np.empty_like(p)
    adjusted[order] = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1))
    return adjusted.clip(max=1)


def win_rates(scores: Floats) -> Floats:
    """For scores (sets, methods), the share of the other methods that are strictly worse."""
    return (scores[:, None, :] > scores[:, :, None]).sum(axis=2) / max(scores.shape[1] - 1, 1)


def mean_over_tasks(values: ArrayLike, tasks: ArrayLike) -> tuple[float, float, float]:
    """The mean of the sets' values, and the ends of Student's 95% interval over whole tasks.

    The ends are NaN below three tasks, or if the mean is not finite.
    """
    x, member = np.asarray(values, float), np.unique(np.asarray(tasks), return_inverse=True)[1]
    sums, counts = np.bincount(member, x), np.bincount(member)
    with np.errstate(invalid="ignore"):  # no sets, or opposite infinities
        mean = float(np.divide(x.sum(), len(x)))
    if len(sums) < 3 or not math.isfinite(mean):
        return mean, math.nan, math.nan
    # The jackknife, which allows for tasks of unequal sizes. So do the degrees of freedom.
    without = (x.sum() - sums) / (len(x) - counts)
    error = np.sqrt((len(sums) - 1) * np.mean((without - mean) ** 2))
    half = t.ppf(1 - LEVEL / 2, max(effective_count(counts) - 1, 1)) * error
    return mean, float(mean - half), float(mean + half)


def critical_difference(methods: int, tasks: int) -> float:
    """The least gap between two mean ranks that Nemenyi's test finds significant."""
    q = studentized_range.ppf(1 - LEVEL, methods, np.inf)
    return float(q * math.sqrt(methods * (methods + 1) / (12 * tasks)))


def _null_distribution(ranks: np.ndarray) -> Floats:
    """The chance of each sum 0, 1, … of the ranks, if each is counted with probability 1/2."""
    chances = np.ones(1)
    for rank in ranks:
        chances = (np.pad(chances, (0, rank)) + np.pad(chances, (rank, 0))) / 2
    return chances

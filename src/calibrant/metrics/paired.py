"""An interval for the mean of paired differences, over networks or splits."""

import math

import numpy as np
from numpy.typing import ArrayLike
from scipy.stats import t

Interval = tuple[float, float]
OVERLAP = 1 / 9  # of 90/10 splits


def mean_interval(
    differences: ArrayLike, overlap: float = 0.0, comparisons: int = 1, shared_variance: float = 0.0
) -> Interval:
    """Student's 95% interval for their mean, or NaN if there are too few or some are infinite.

    Args:
        overlap: Test rows over training rows, where the differences come from splits of one data
            set. Those are correlated, and it widens the interval (Nadeau and Bengio 2003).
        comparisons: How many such intervals are to hold at once (Bonferroni).
        shared_variance: Of an error that they all share, such as that of their test rows. It is
            taken as known, and raises the degrees of freedom as in Satterthwaite (1946).
    """
    d = np.asarray(differences, float)
    if len(d) < (1 if shared_variance else 2) or not np.isfinite([*d, shared_variance]).all():
        return math.nan, math.nan
    own = d.var(ddof=1) * (1 / len(d) + overlap) if len(d) > 1 else 0.0
    variance = own + shared_variance
    freedom = (len(d) - 1) * (variance / own) ** 2 if own else math.inf
    half = t.ppf(1 - 0.025 / comparisons, freedom) * variance**0.5
    return float(d.mean() - half), float(d.mean() + half)


def variance_of_rows(first: ArrayLike, second: ArrayLike) -> float:
    """Of the mean difference of pairs, from each side's scores (pairs, R) on shared resamples."""
    with np.errstate(invalid="ignore"):  # an infinite NLL has no interval
        return float(np.subtract(first, second).mean(axis=0).var())

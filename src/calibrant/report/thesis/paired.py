"""Paired differences between two methods, and what an interval for their mean lets one say."""

import math
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike
from scipy.stats import t

Verdict = Literal["supported", "contradicted", "inconclusive", "not run"]
Interval = tuple[float, float]


def mean_interval(differences: ArrayLike, overlap: float = 0.0, comparisons: int = 1) -> Interval:
    """Student's 95% interval for their mean, or NaN if there are too few or some are infinite.

    Args:
        overlap: Test rows over training rows, where the differences come from splits of one data
            set. Those are correlated, and it widens the interval (Nadeau and Bengio 2003).
        comparisons: How many such intervals are to hold at once (Bonferroni).
    """
    d = np.asarray(differences, float)
    if len(d) < 2 or not np.isfinite(d).all():
        return math.nan, math.nan
    half = (
        t.ppf(1 - 0.025 / comparisons, len(d) - 1) * d.std(ddof=1) * (1 / len(d) + overlap) ** 0.5
    )
    return float(d.mean() - half), float(d.mean() + half)


def is_below(interval: Interval, bound: float) -> Verdict:
    low, high = interval
    return "supported" if high < bound else "contradicted" if low > bound else "inconclusive"


def all_of(verdicts: list[Verdict]) -> Verdict:
    order: list[Verdict] = ["contradicted", "not run", "inconclusive", "supported"]
    return min(verdicts, key=order.index)


def any_of(verdicts: list[Verdict]) -> Verdict:
    order: list[Verdict] = ["supported", "inconclusive", "contradicted", "not run"]
    if set(verdicts) == {"contradicted", "not run"}:  # it may yet hold on those that have not run
        return "inconclusive"
    return min(verdicts, key=order.index, default="not run")

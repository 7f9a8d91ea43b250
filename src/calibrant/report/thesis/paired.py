"""Paired differences between two methods, and what an interval for their mean lets one say."""

import math
from dataclasses import replace
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.stats import t

from calibrant.report.grid import Cell, Measure

Verdict = Literal["supported", "contradicted", "inconclusive", "not run"]
Interval = tuple[float, float]


def paired(first: pd.DataFrame, second: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    """A row for each pair of scores that share `keys`. Columns of its sides end in _1 and _2."""
    pairs = first.merge(second, on=keys, suffixes=("_1", "_2"))
    done = (pairs["status_1"] == "done") & (pairs["status_2"] == "done")
    return pairs.assign(done=done.astype(bool), difference=pairs["value_1"] - pairs["value_2"])


def cell_of_pairs(
    id: str, measure: Measure, pairs: pd.DataFrame, values: pd.Series, how: str, *widening: Any
) -> Cell:
    """The mean of `values`, which come from `pairs`. `widening` is for `mean_interval`."""
    sides = [pairs[[f"run_id_{side}", f"status_{side}"]].to_numpy() for side in (1, 2)]
    runs = pd.DataFrame(np.concatenate(sides), columns=["run_id", "status"]).drop_duplicates()
    return replace(
        Cell.mean(id, measure, runs.assign(value=0.0), ""),
        value=float(values.to_numpy(float).mean()) if len(values) else math.nan,
        stderr=math.nan,
        interval=mean_interval(values, *widening),
        how=f"{how}, with Student's 95% interval",
    )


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

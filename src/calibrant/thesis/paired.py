"""Paired differences between two methods, and what an interval for their mean lets one say."""

from typing import Literal

import numpy as np
import pandas as pd

from calibrant.metrics.paired import Interval
from calibrant.report.grid import Cell, Measure

Verdict = Literal["supported", "contradicted", "inconclusive", "cannot tell", "not run"]


def paired(first: pd.DataFrame, second: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    """A row for each pair of scores that share `keys`. Columns of its sides end in _1 and _2."""
    pairs = first.merge(second, on=keys, suffixes=("_1", "_2"))
    done = (pairs["status_1"] == "done") & (pairs["status_2"] == "done")
    return pairs.assign(done=done.astype(bool), difference=pairs["value_1"] - pairs["value_2"])


def cell_of_pairs(id: str, measure: Measure, pairs: pd.DataFrame) -> Cell:
    """A cell with the runs of both sides, and as yet no value."""
    sides = [pairs[[f"run_id_{side}", f"status_{side}"]].to_numpy() for side in (1, 2)]
    runs = pd.DataFrame(np.concatenate(sides), columns=["run_id", "status"]).drop_duplicates()
    return Cell.of_runs(id, measure, runs)


def is_below(interval: Interval, bound: float) -> Verdict:
    low, high = interval
    return "supported" if high < bound else "contradicted" if low > bound else "inconclusive"


def all_of(verdicts: list[Verdict]) -> Verdict:
    order: list[Verdict] = ["contradicted", "not run", "cannot tell", "inconclusive", "supported"]
    return min(verdicts, key=order.index)


def any_of(verdicts: list[Verdict]) -> Verdict:
    order: list[Verdict] = ["supported", "inconclusive", "contradicted", "not run"]
    if set(verdicts) == {"contradicted", "not run"}:  # it may yet hold on those that have not run
        return "inconclusive"
    return min(verdicts, key=order.index, default="not run")

"""The one rule by which runs are paired with a baseline's, and their difference gets an interval.

Scores come from `Evidence.scores`, with a further column `replicate` that names a row's network or
split. A replicate may have several rows, such as one for each inducing count.
"""

import math
from dataclasses import replace

import numpy as np
import pandas as pd

from calibrant.metrics.intervals import RESAMPLES
from calibrant.metrics.paired import OVERLAP, mean_interval, variance_of_rows
from calibrant.numerics import Floats
from calibrant.report.grid import Cell, Measure
from calibrant.report.study.evidence import Evidence
from calibrant.studies.runs import Result

LONE_SEED = "A method with one seed meets each of the baseline's, and is taken to vary as they do."


def paired(first: pd.DataFrame, second: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    """A row for each pair that shares `keys`, its split and its seed. Sides end in _1 and _2.

    A lone seed of `first` meets each seed of `second`, unless its own network is among those.
    """
    keys = [*keys, "split"]
    pairs = first.merge(second, on=keys, suffixes=("_1", "_2"))
    pairs = pairs.assign(
        done=(pairs["status_1"] == "done") & (pairs["status_2"] == "done"),
        difference=pairs["value_1"] - pairs["value_2"],
        of_one_network=pairs["result_1"].map(_networks) == pairs["result_2"].map(_networks),
    )
    alike = pairs.groupby(keys, dropna=False)
    is_lone = alike["seed_1"].transform("nunique") == 1
    meets_each = is_lone & ~alike["of_one_network"].transform("any")
    return pairs[meets_each | (pairs["seed_1"].fillna(-1) == pairs["seed_2"].fillna(-1))]


def effects(pairs: pd.DataFrame) -> Floats:
    """The mean difference on each replicate that has finished."""
    return pairs[pairs["done"]].groupby("replicate_2")["difference"].mean().to_numpy(float)


def cell_of_pairs(id: str, measure: Measure, pairs: pd.DataFrame, value: float, how: str) -> Cell:
    """With the runs of both sides."""
    sides = [pairs[[f"run_id_{side}", f"status_{side}"]].to_numpy() for side in (1, 2)]
    runs = pd.DataFrame(np.concatenate(sides), columns=["run_id", "status"]).drop_duplicates()
    return Cell.of_runs(id, measure, runs, value, how)


def difference(
    evidence: Evidence,
    id: str,
    measure: Measure,
    pairs: pd.DataFrame,
    how: str,
    *,
    comparisons: int = 1,
    resamples: int = RESAMPLES,
    in_logs: bool = False,
) -> Cell:
    """The mean effect. Its 95% interval is over the splits, or over the networks and the test rows.

    Args:
        comparisons: How many such intervals are to hold at once.
        resamples: How many, of the test rows.
        in_logs: Whether the values of `pairs` are the logs of the scores.
    """
    done, found = pairs[pairs["done"]], effects(pairs)
    mean = float(found.mean()) if len(found) else math.nan
    cell = cell_of_pairs(id, replace(measure, sign=0), pairs, mean, how)
    if pairs["split"].notna().any():
        return replace(cell, interval=mean_interval(found, OVERLAP, comparisons))
    if len(found) < 2 and not done["of_one_network"].any():  # nothing shows how far seeds differ
        return cell
    sides = [evidence.resamples(done[f"result_{n}"], measure.name, resamples) for n in (1, 2)]
    with np.errstate(divide="ignore"):
        of_rows = variance_of_rows(*(np.log(side) if in_logs else side for side in sides))
    # A lone seed's own variance does not shrink with the number of those that it meets.
    ours = done["replicate_1"].nunique()
    overlap = 1 / ours if ours < len(found) else 0
    return replace(cell, interval=mean_interval(found, overlap, comparisons, of_rows))


def _networks(result: Result) -> set[str]:
    """Those that it rests on, whether trained here or given as logits."""
    runs = result.run.ancestry.values()
    return {run.id for run in runs if run.stage in ("train", "read", "fetch")}

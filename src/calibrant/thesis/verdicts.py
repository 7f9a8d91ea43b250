"""The rule that turns paired test scores into a verdict, on each data set and on them all."""

import math
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from calibrant.metrics.paired import OVERLAP, mean_interval
from calibrant.metrics.ranking import LEVEL, hodges_lehmann, signed_rank
from calibrant.numerics import Floats
from calibrant.report.grid import Cell, Measure
from calibrant.report.study.evidence import Evidence
from calibrant.thesis.building import cell_id, measure_of
from calibrant.thesis.paired import Verdict, any_of, cell_of_pairs, is_below, paired
from calibrant.thesis.units import UNIT, with_units

FEWEST_DATASETS = 5  # with which all wins have a p-value below the level
TIME = Measure("fit_seconds", "log of the fit's time")
LOG_NLL = Measure("nll", "log of the NLL")


@dataclass(frozen=True)
class Test:
    """That the score of `first`, less that of `second`, is below `bound`."""

    part: str
    metric: str
    first: str
    second: str
    bound: float = 0.0
    somewhere: bool = False  # whether one data set is enough

    @property
    def is_of_networks(self) -> bool:
        return self.part != "regression"


@dataclass(frozen=True)
class Judgement:
    test: Test
    verdict: Verdict
    cell: Cell
    wins: str
    p: float | None = None  # of the signed-rank test, if that decided
    alone: str = ""  # the data set whose verdict this is, if there is no other
    by_dataset: dict[str, "Judgement"] = field(default_factory=dict)

    @property
    def comparison(self) -> str:
        test = self.test
        return f"{self.cell.measure.heading}: {test.first} − {test.second} < {test.bound:g}"


def judge(evidence: Evidence, name: str, test: Test) -> Judgement:
    pairs = _pairs(evidence, test)
    comparisons = pairs["dataset"].nunique() if test.somewhere else 1
    by_dataset = {
        dataset: _on_one(evidence, name, test, rows, comparisons)
        for dataset, rows in pairs.groupby("dataset", sort=False)
    }
    found = {dataset: each for dataset, each in by_dataset.items() if each.verdict != "not run"}
    effects = np.array([each.cell.value for each in found.values()])
    cell = cell_of_pairs(
        cell_id(evidence, name, "all", test.metric), _measure(evidence, test), pairs
    )
    wins = _wins(effects, test, "data sets")
    whole = Judgement(test, "not run", cell, wins, by_dataset=by_dataset)
    if not found:
        return replace(whole, cell=replace(cell, how=f"{test.first} less {test.second}"))
    if test.somewhere or len(found) == 1:
        dataset = min(found, key=lambda d: np.nan_to_num(found[d].cell.interval[1], nan=np.inf))
        shown = found[dataset].cell
        how = f"on {dataset}, {shown.how}"
        whole = replace(
            whole, cell=replace(cell, value=shown.value, interval=shown.interval, how=how)
        )
        if test.somewhere:
            return replace(whole, verdict=any_of([each.verdict for each in by_dataset.values()]))
        return replace(
            whole, verdict=found[dataset].verdict, wins=found[dataset].wins, alone=dataset
        )
    return _across(whole, effects)


def _across(whole: Judgement, effects: Floats) -> Judgement:
    """From one effect for each of several data sets."""
    test, (value, low, high) = whole.test, hodges_lehmann(effects)
    how = f"{test.first} less {test.second}: the Hodges–Lehmann estimate over data sets"
    if len(effects) < FEWEST_DATASETS:
        cell = replace(whole.cell, value=value, how=how)
        return replace(whole, verdict="too few data sets", cell=cell)
    cell = replace(
        whole.cell, value=value, interval=(low, high), how=f"{how}, with its 90% interval"
    )
    below, above = signed_rank(effects - test.bound), signed_rank(test.bound - effects)
    verdict: Verdict = "inconclusive"
    if min(below, above) <= LEVEL:
        verdict = "supported" if below < above else "contradicted"
    return replace(whole, verdict=verdict, cell=cell, p=below)


def _on_one(
    evidence: Evidence, name: str, test: Test, pairs: pd.DataFrame, comparisons: int
) -> Judgement:
    done = pairs[pairs["done"]]
    # Inducing counts share their splits, so they are no further replicates.
    effects = done.groupby("replicate")["difference"].mean().to_numpy(float)
    if test.is_of_networks:
        over, how = "networks", "a 95% interval over both the networks and the test rows"
        interval = mean_interval(effects, shared_variance=_variance_of_rows(evidence, test, done))
    else:
        over, how = "splits", "Student's 95% interval"
        interval = mean_interval(effects, OVERLAP, comparisons)
    id = cell_id(evidence, name, pairs["dataset"].iloc[0], test.metric)
    cell = replace(
        cell_of_pairs(id, _measure(evidence, test), pairs),
        value=float(effects.mean()) if len(effects) else math.nan,
        interval=interval,
        how=f"{test.first} less {test.second}: mean over {over}, with {how}",
    )
    verdict = is_below(interval, test.bound) if len(effects) else "not run"
    return Judgement(test, verdict, cell, _wins(effects, test, over))


def _variance_of_rows(evidence: Evidence, test: Test, pairs: pd.DataFrame) -> float:
    """Of the mean effect, over resamples of the test rows. Networks that share rows share those."""
    if len(pairs) < 2:
        return math.nan
    metric = evidence.plan.catalogue.find("metric", test.metric)
    first, second = (
        np.array([evidence.scorer.resamples(result, metric)[1:] for result in pairs[side]])
        for side in ("result_1", "result_2")
    )  # (pairs, R)
    with np.errstate(all="ignore"):  # an infinite NLL has no interval
        effects = np.log(first / second) if test.metric == "nll" else first - second
        return float(effects.mean(axis=0).var())


def _measure(evidence: Evidence, test: Test) -> Measure:
    if test.metric == TIME.name:
        return TIME
    if test.metric == "nll" and test.is_of_networks:
        return LOG_NLL
    return measure_of(evidence, test.metric)


def _wins(effects: Floats, test: Test, over: str) -> str:
    return f"{(effects < test.bound).sum()} of {len(effects)} {over}" if len(effects) else ""


def _pairs(evidence: Evidence, test: Test) -> pd.DataFrame:
    if test.metric == TIME.name:
        scores = evidence.fitted(TIME.name, test.part)
    else:
        scores = evidence.scores([test.metric], test.part)
    if _measure(evidence, test) in (TIME, LOG_NLL):
        with np.errstate(divide="ignore"):
            scores = scores.assign(value=np.log(scores["value"]))
    scores = with_units(scores, test.part)

    def side(name: str) -> pd.DataFrame:
        rival, _, inducing = name.partition(" at ")
        rows = scores[scores["rival"] == rival]
        return rows[rows["inducing"] == int(inducing)].assign(inducing=0) if inducing else rows

    return paired(side(test.first), side(test.second), UNIT)

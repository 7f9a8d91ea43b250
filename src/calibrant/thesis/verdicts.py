"""The rule that turns paired test scores into a verdict, on each data set and on them all."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np
import pandas as pd

from calibrant.metrics.paired import Interval, mean_interval
from calibrant.metrics.ranking import LEVEL, hodges_lehmann, signed_rank
from calibrant.numerics import Floats
from calibrant.report.grid import Cell, Measure
from calibrant.report.study.evidence import Evidence
from calibrant.report.study.pairs import cell_of_pairs, difference, effects, paired
from calibrant.studies.runs import Result
from calibrant.thesis.units import with_units

Verdict = Literal["supported", "contradicted", "inconclusive", "cannot tell", "not run"]

FEWEST_DATASETS = 5  # with which all wins have a p-value below the level
FAIR_ACCURACY = {"cifar10": 0.90, "cifar100": 0.68}  # the least of a baseline, on validation rows
MIXUP_LAG = 0.005  # of accuracy behind the baseline, beyond which the training was too brief
TIME = Measure("fit_seconds", "log of the fit's time")
LOG_NLL = Measure("nll", "log of the NLL")
BESIDE = ("First's ECE", "Its floor", "Second's ECE", "Its floor", "Accuracy lost by the first")


@dataclass(frozen=True)
class Test:
    """That the score of `first`, less that of `second`, is below `bound`."""

    part: str
    metric: str
    first: str
    second: str
    bound: float = 0.0
    somewhere: bool = False  # whether one data set is enough
    needs_room: bool = False  # whether the ECE of `second` must be above its floor

    @property
    def is_of_networks(self) -> bool:
        return self.part != "regression"


@dataclass(frozen=True)
class Judgement:
    test: Test
    verdict: Verdict | None  # None where the data sets are too few for one on them all
    cell: Cell
    wins: str
    p: float | None = None  # of the signed-rank test, if that decided
    beside: tuple[Cell, ...] = ()  # for one data set's ECEs: see `BESIDE`
    why: str = ""  # the verdict does not follow from the interval
    by_dataset: dict[str, "Judgement"] = field(default_factory=dict)

    @property
    def comparison(self) -> str:
        test = self.test
        return f"{self.cell.measure.heading}: {test.first} − {test.second} < {test.bound:g}"


def judge(evidence: Evidence, name: str, test: Test) -> Judgement:
    pairs = _pairs(evidence, test, test.metric)
    comparisons = pairs["dataset"].nunique() if test.somewhere else 1
    by_dataset = {
        dataset: _on_one(evidence, name, test, rows, comparisons)
        for dataset, rows in pairs.groupby("dataset", sort=False)
    }
    found = {dataset: each for dataset, each in by_dataset.items() if each.verdict != "not run"}
    means = np.array([each.cell.value for each in found.values()])
    id, how = evidence.cell_id(name, "all", test.metric), f"{test.first} less {test.second}"
    cell = cell_of_pairs(id, _measure(evidence, test), pairs, math.nan, how)
    whole = Judgement(test, None, cell, _wins(means, test, "data sets"), by_dataset=by_dataset)
    if not found:
        return replace(whole, verdict="not run")
    if test.somewhere or len(found) == 1:
        dataset = min(found, key=lambda d: np.nan_to_num(found[d].cell.interval[1], nan=np.inf))
        shown = found[dataset].cell
        cell = replace(cell, value=shown.value, interval=shown.interval)
        whole = replace(whole, cell=replace(cell, how=f"on {dataset}, {shown.how}"))
        if test.somewhere:
            return replace(whole, verdict=any_of(verdicts_of(by_dataset.values())))
        return replace(whole, wins=found[dataset].wins)
    telling = means[[each.verdict != "cannot tell" for each in found.values()]]
    how += ": the Hodges–Lehmann estimate over data sets"
    if len(telling) < FEWEST_DATASETS:
        return replace(whole, cell=replace(cell, value=hodges_lehmann(means)[0], how=how))
    return _across(replace(whole, cell=replace(cell, how=f"{how}, with its 90% interval")), telling)


def verdicts_of(judgements: Iterable[Judgement]) -> list[Verdict]:
    return [each.verdict for each in judgements if each.verdict]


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


def _across(whole: Judgement, means: Floats) -> Judgement:
    """From one effect for each of several data sets."""
    test, (value, low, high) = whole.test, hodges_lehmann(means)
    below, above = signed_rank(means - test.bound), signed_rank(test.bound - means)
    verdict: Verdict = "inconclusive"
    if min(below, above) <= LEVEL:
        verdict = "supported" if below < above else "contradicted"
    cell = replace(whole.cell, value=value, interval=(low, high))
    return replace(whole, verdict=verdict, cell=cell, wins=_wins(means, test, "data sets"), p=below)


def _on_one(
    evidence: Evidence, name: str, test: Test, pairs: pd.DataFrame, comparisons: int
) -> Judgement:
    done, found = pairs[pairs["done"]], effects(pairs)
    over, how = "splits", "Student's 95% interval"
    if test.is_of_networks:
        over, how = "networks", "a 95% interval over both the networks and the test rows"
    how = f"{test.first} less {test.second}: mean over {over}, with {how}"
    id = evidence.cell_id(name, pairs["dataset"].iloc[0], test.metric)
    measure = _measure(evidence, test)
    cell = difference(
        evidence, id, measure, pairs, how, comparisons=comparisons, in_logs=measure is LOG_NLL
    )
    judgement = Judgement(test, is_below(cell.interval, test.bound), cell, _wins(found, test, over))
    if done.empty:
        return replace(judgement, verdict="not run")
    if test.is_of_networks and len(found) == 1:  # a claim is about networks in general
        judgement = replace(judgement, verdict="inconclusive", why="it has one network")
    return _with_floors(evidence, judgement, done) if test.metric == "ece" else judgement


def _with_floors(evidence: Evidence, judgement: Judgement, errors: pd.DataFrame) -> Judgement:
    """An ECE can fall no lower than its floor, and is easily lowered by giving up accuracy."""
    test, id = judgement.test, judgement.cell.id
    floors, accuracies = (
        _pairs(evidence, test, metric).merge(errors[["run_id_1", "run_id_2"]])
        for metric in ("ece_floor", "accuracy")
    )

    def mean(name: str, metric: str, values: pd.Series) -> Cell:
        measure, how = evidence.measure(metric), "mean over networks"
        return cell_of_pairs(f"{id}-{name}", measure, errors, values.mean(), how)

    beside = (
        mean("first", "ece", errors["value_1"]),
        mean("first-floor", "ece_floor", floors["value_1"]),
        mean("second", "ece", errors["value_2"]),
        mean("second-floor", "ece_floor", floors["value_2"]),
        mean("accuracy-lost", "accuracy", -accuracies["difference"]),
    )
    # Whether these very networks leave room, so only the noise of the test rows counts.
    excess = errors["value_2"].mean() - floors["value_2"].mean()
    of_rows = evidence.resamples(errors["result_2"], "ece").mean(axis=0).var()
    is_at_floor = test.needs_room and mean_interval([excess], shared_variance=of_rows)[0] <= 0
    why = f"{test.second} is at its floor" if is_at_floor else ""
    if test.part == "chapter3":
        why = _why_unfair(evidence, errors["dataset"].iloc[0]) or why
    judgement = replace(judgement, beside=beside)
    return replace(judgement, verdict="cannot tell", why=why) if why else judgement


def _why_unfair(evidence: Evidence, dataset: str) -> str:
    """Why the networks are no test of the losses, or "". Given enough epochs, mixup keeps up."""

    def on_validation(result: Result) -> float:
        curves = evidence.output(result.run, "curves.parquet") or [{}]
        return curves[-1].get("val_accuracy", math.nan)

    pairs = _pairs(evidence, Test("chapter3", "accuracy", "baseline", "mixup"), "accuracy")
    pairs = pairs[pairs["dataset"] == dataset]
    baseline, mixup = (pairs[side].map(on_validation).mean() for side in ("result_1", "result_2"))
    if baseline < FAIR_ACCURACY.get(dataset, 0):
        return "the baseline is too inaccurate"
    lag = np.fmax(pairs["difference"].mean(), baseline - mixup)
    return "mixup is under-trained" if lag > MIXUP_LAG else ""


def _measure(evidence: Evidence, test: Test) -> Measure:
    if test.metric == TIME.name:
        return TIME
    if test.metric == "nll" and test.is_of_networks:
        return LOG_NLL
    return evidence.measure(test.metric)


def _wins(found: Floats, test: Test, over: str) -> str:
    return f"{(found < test.bound).sum()} of {len(found)} {over}" if len(found) else ""


def _pairs(evidence: Evidence, test: Test, metric: str) -> pd.DataFrame:
    if metric == TIME.name:
        scores = evidence.fitted(TIME.name, test.part)
    else:
        scores = evidence.scores([metric], test.part)
    if _measure(evidence, test) in (TIME, LOG_NLL):
        with np.errstate(divide="ignore"):
            scores = scores.assign(value=np.log(scores["value"]))
    scores = with_units(scores, test.part)

    def side(name: str) -> pd.DataFrame:
        rival, _, inducing = name.partition(" at ")
        rows = scores[scores["rival"] == rival]
        return rows[rows["inducing"] == int(inducing)].assign(inducing=0) if inducing else rows

    return paired(side(test.first), side(test.second), ["dataset", "unseeded", "inducing"])

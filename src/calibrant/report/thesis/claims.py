"""A verdict on each of the thesis's claims, from the paired differences of test scores."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from calibrant.report.evidence import Evidence
from calibrant.report.grid import Cell, Measure, Row, Table
from calibrant.report.thesis.building import cell_id, measure_of
from calibrant.report.thesis.paired import Verdict, all_of, any_of, cell_of_pairs, is_below, paired
from calibrant.report.thesis.units import UNIT, with_units

MARGIN = 0.05  # nats of NLL, within which one GP matches another
OVERLAP = 1 / 9  # of the thesis's 90/10 splits
TIME = Measure("fit_seconds", "log of the fit's time")


@dataclass(frozen=True)
class Test:
    """That the score of `first`, less that of `second`, is below `bound`."""

    part: str
    metric: str
    first: str
    second: str
    bound: float = 0.0


@dataclass(frozen=True)
class Claim:
    name: str
    text: str
    tests: tuple[Test, ...]
    somewhere: bool = False  # whether one data set is enough


def _claim(name: str, text: str, *test: Any) -> Claim:
    return Claim(name, text, (Test(*test),))


CLAIMS = (
    _claim("mixup", "Mixup worsens calibration", "chapter3", "ece", "baseline", "mixup"),
    _claim("arc", "ARC repairs it", "chapter3", "ece", "arc_mixup", "mixup"),
    _claim(
        "bnn-ece", "The BNN beats temperature scaling on ECE", "chapter4", "ece", "mfvilr", "ts"
    ),
    _claim(
        "bnn-nll", "The BNN beats temperature scaling on NLL", "chapter4", "nll", "mfvilr", "ts"
    ),
    _claim(
        "mfvilr-accuracy", "MFVILR beats MFVI on accuracy", "chapter4", "accuracy", "mfvi", "mfvilr"
    ),
    _claim("mfvilr-ece", "MFVILR beats MFVI on ECE", "chapter4", "ece", "mfvilr", "mfvi"),
    _claim("batgp-svgp", "BATGP beats SVGP", "regression", "nll", "batgp", "svgp"),
    _claim("batgp-petgp", "BATGP beats PETGP", "regression", "nll", "batgp", "petgp"),
    Claim(
        "batgp-dgp3",
        "BATGP matches a 3-layer DGP at less cost",
        (
            Test("regression", "nll", "batgp", "dgp3", MARGIN),
            Test("regression", TIME.name, "batgp", "dgp3"),
        ),
    ),
    Claim(
        "five-points",
        "Five inducing points can do as well as a hundred",
        (Test("regression", "nll", "batgp at 5", "batgp at 100", MARGIN),),
        somewhere=True,
    ),
)
NOTES = (
    "A pair shares its network, or its split and inducing count. Each data set gives one mean "
    "difference, and the interval is Student's over data sets; with one data set it is over its "
    "networks or splits. A claim is supported if the interval lies below the bound, and "
    "contradicted if it lies above.",
    f"To match is to be within {MARGIN} nats. The last claim needs only one data set, so it shows "
    "the most favourable, with an interval widened for their number.",
    "A pair with a run that failed or has not run is left out and counted, and the verdict "
    "covers the others only.",
)


def verdicts(evidence: Evidence) -> list[Table]:
    summary, detail = [], []
    for claim in CLAIMS:
        judged = [_judge(evidence, claim, test) for test in claim.tests]
        verdict = all_of([its for its, *_ in judged])
        for test, (_, cell, by_dataset) in zip(claim.tests, judged, strict=True):
            measure = cell.measure
            comparison = f"{measure.heading}: {test.first} − {test.second} < {test.bound:g}"
            labels = {"claim": claim.text, "verdict": verdict, "test": comparison}
            means = [each.value for _, each in by_dataset.values() if not each.is_empty]
            tally = f"{sum(mean < test.bound for mean in means)} of {len(means)}"
            summary.append(Row(labels, [cell], {"data sets below the bound": tally}))
            detail += [
                Row(labels | {"verdict": its, "dataset": dataset}, [each])
                for dataset, (its, each) in by_dataset.items()
            ]
    columns, caption = ["Difference"], "Mean paired differences of test scores, with 95% intervals."
    by_set = (
        "Intervals are over a data set's networks or splits, the latter widened for their overlap."
    )
    return [
        Table(f"{evidence.exhibit.heading}. {caption}", columns, summary, NOTES),
        Table(f"The claims on each data set. {by_set}", columns, detail, title="On each data set"),
    ]


def _judge(
    evidence: Evidence, claim: Claim, test: Test
) -> tuple[Verdict, Cell, dict[str, tuple[Verdict, Cell]]]:
    """Over all data sets, and on each."""
    measure = TIME if test.metric == TIME.name else measure_of(evidence, test.metric)
    pairs, overlap = _pairs(evidence, test), OVERLAP if test.part == "regression" else 0.0
    comparisons = pairs["dataset"].nunique() if claim.somewhere else 1

    def judged(
        rows: pd.DataFrame, name: str, values: pd.Series, how: str, *widening: Any
    ) -> tuple[Verdict, Cell]:
        id = cell_id(evidence, claim.name, name, test.metric)
        how = f"{test.first} less {test.second}: {how}"
        cell = cell_of_pairs(id, measure, rows, values, how, *widening)
        return is_below(cell.interval, test.bound) if len(values) else "not run", cell

    by_dataset = {}
    for dataset, rows in pairs.groupby("dataset", sort=False):
        # Inducing counts share their splits, so they are no further replicates.
        values = rows[rows["done"]].groupby("replicate")["difference"].mean()
        how = "mean over networks or splits"
        by_dataset[dataset] = judged(rows, dataset, values, how, overlap, comparisons)
    found = [(dataset, cell) for dataset, (its, cell) in by_dataset.items() if its != "not run"]
    means = pd.Series([cell.value for _, cell in found], dtype=float)
    verdict, overall = judged(pairs, "all", means, "mean over data sets of each one's mean")
    if found and (claim.somewhere or len(found) == 1):
        dataset, shown = min(found, key=lambda each: np.nan_to_num(each[1].interval[1], nan=np.inf))
        overall = replace(
            overall, value=shown.value, interval=shown.interval, how=f"on {dataset}, {shown.how}"
        )
        verdicts = [its for its, _ in by_dataset.values()]
        verdict = any_of(verdicts) if claim.somewhere else by_dataset[dataset][0]
    return verdict, overall, by_dataset


def _pairs(evidence: Evidence, test: Test) -> pd.DataFrame:
    if test.metric == TIME.name:
        scores = evidence.fitted(TIME.name, test.part)
        scores = scores.assign(value=np.log(scores["value"]))
    else:
        scores = evidence.scores([test.metric], test.part)
    scores = with_units(scores, test.part)

    def side(name: str) -> pd.DataFrame:
        rival, _, inducing = name.partition(" at ")
        rows = scores[scores["rival"] == rival]
        return rows[rows["inducing"] == int(inducing)].assign(inducing=0) if inducing else rows

    return paired(side(test.first), side(test.second), UNIT)

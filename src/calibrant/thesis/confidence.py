"""Section 4.3.6: how sure the BNN and TS are, and where the BNN changes a class."""

import math
from dataclasses import replace

import numpy as np
import pandas as pd

from calibrant.data.predictions import Logits
from calibrant.metrics import Categorical
from calibrant.numerics import Floats
from calibrant.report.grid import Cell, Measure, Row, ScoreTable
from calibrant.report.study.evidence import Evidence
from calibrant.studies.runs import Result
from calibrant.thesis.building import cell_id
from calibrant.thesis.units import with_units

METHODS = ("mfvilr", "uncalibrated", "ts")
KINDS = (("kept", "right"), ("kept", "wrong"), ("changed", "right"), ("changed", "wrong"))
MEASURES = (
    Measure("rows", "Share of the rows (%)", 100, 2),
    Measure("accuracy", "Network's accuracy (%)", 100, 1),
    Measure("confidence_network", "Network's confidence (%)", 100, 1),
    Measure("confidence_ts", "TS's confidence (%)", 100, 1),
    Measure("confidence_bnn", "BNN's confidence (%)", 100, 1),
)
NOTES = (
    "The thesis gives no figures. It says that the BNN is surer than TS on right rows and less "
    "sure on wrong ones; that it is not very sure where it corrects the network; and that where "
    "it changes a class wrongly, the network was right on half the rows, with a confidence below "
    "50%.",
    "The BNN is MFVILR. A network that has no row of a kind is left out of that kind's means.",
)


def tables(evidence: Evidence) -> list[ScoreTable]:
    scores, rows = evidence.scores(["nll"]).query("method in @METHODS"), []
    for dataset, own in scores.groupby("dataset", sort=False):
        networks = _of_each_network(own)
        found = [_remembered(evidence, results) for results in networks]
        for place, kind in enumerate(KINDS if networks else ()):
            cells: list[Cell | None] = []
            for column, measure in enumerate(MEASURES):
                values = [table[place, column] for table in found]
                id = cell_id(evidence, dataset, *kind, measure.name)
                cells.append(_mean(evidence, id, measure, networks, values))
            labels = {"dataset": dataset, "class": kind[0], "BNN is": kind[1]}
            rows.append(Row(labels, cells))
    caption = (
        f"{evidence.exhibit.heading}. The test rows, by whether the BNN keeps the network's class "
        "and whether it is right: mean ± standard error over networks."
    )
    return [ScoreTable(caption, [measure.heading for measure in MEASURES], rows, NOTES)]


def by_kind(*predictions: Logits) -> Floats:
    """(kinds, measures), from the logits of the BNN, of the network and of TS."""
    tests = [each.of("test") for each in predictions]
    bnn, network, ts = (Categorical.from_logits(test.logits) for test in tests)
    labels = tests[0].labels
    kept, right = bnn.log_probs.argmax(1) == network.log_probs.argmax(1), bnn.is_right(labels)
    columns = np.array(
        [network.is_right(labels), network.confidence, ts.confidence, bnn.confidence]
    )
    kinds = np.array([kept & right, kept & ~right, ~kept & right, ~kept & ~right], float)
    counts = kinds.sum(axis=1, keepdims=True)
    with np.errstate(invalid="ignore"):
        return np.hstack([counts / len(labels), kinds @ columns.T / counts])


def _of_each_network(scores: pd.DataFrame) -> list[list[Result]]:
    """The results of `METHODS`, for the networks that have them all."""
    found = []
    for _, rows in with_units(scores, "chapter4").groupby("replicate", sort=False):
        results = dict(zip(rows["method"], rows["result"], strict=True))
        if results.keys() >= set(METHODS):
            found.append([results[method] for method in METHODS])
    return found


def _remembered(evidence: Evidence, results: list[Result]) -> Floats:
    table = None
    if all(evidence.status(result) == "done" for result in results):
        table = evidence.scorer.remembered(results, "by kind", f"{__name__}.by_kind", by_kind)
    return np.full((len(KINDS), len(MEASURES)), math.nan) if table is None else table


def _mean(
    evidence: Evidence, id: str, measure: Measure, networks: list[list[Result]], values: list[float]
) -> Cell:
    every = [result for results in networks for result in results]
    runs = pd.DataFrame(
        {"run_id": [r.run.id for r in every], "status": map(evidence.status, every)}
    )
    known = pd.Series(values, dtype=float).dropna()
    cell, how = Cell.of_runs(id, measure, runs), "mean ± standard error over networks"
    return replace(cell, value=float(known.mean()), stderr=float(known.sem()), how=how)

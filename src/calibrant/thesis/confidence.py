"""Section 4.3.6: how sure the BNN and TS are, and where the BNN changes a class."""

import math

import numpy as np
import pandas as pd

from calibrant.data.predictions import Logits
from calibrant.metrics import Categorical
from calibrant.numerics import Floats
from calibrant.report.grid import Cell, Measure, Row, ScoreTable
from calibrant.report.study.evidence import Evidence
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
HOW = "mean ± standard error over networks"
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
        if not (networks := _of_each_network(own)):
            continue
        runs = pd.concat(networks)
        found = np.array([_remembered(evidence, network) for network in networks])
        for kind, of_kind in zip(KINDS, found.transpose(1, 2, 0), strict=True):
            cells: list[Cell | None] = []
            for measure, values in zip(MEASURES, of_kind, strict=True):
                id = evidence.cell_id(dataset, *kind, measure.name)
                cells.append(Cell.of_values(id, measure, runs, pd.Series(values), HOW))
            rows.append(Row({"dataset": dataset, "class": kind[0], "BNN is": kind[1]}, cells))
    caption = (
        f"{evidence.exhibit.heading}. The test rows, by whether the BNN keeps the network's class "
        f"and whether it is right: {HOW}."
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


def _of_each_network(scores: pd.DataFrame) -> list[pd.DataFrame]:
    """The rows of `METHODS` in that order, for the networks that have them all."""
    scores = with_units(scores, "chapter4").drop_duplicates(["replicate", "method"], keep="last")
    networks = scores.set_index("method").groupby("replicate", sort=False)
    return [rows.loc[list(METHODS)] for _, rows in networks if len(rows) == len(METHODS)]


def _remembered(evidence: Evidence, network: pd.DataFrame) -> Floats:
    table, results = None, list(network["result"])
    if (network["status"] == "done").all():
        table = evidence.scorer.remembered(results, "by kind", f"{__name__}.by_kind", by_kind)
    return np.full((len(KINDS), len(MEASURES)), math.nan) if table is None else table

"""Mean ranks of rival methods across data sets."""

import pandas as pd

from calibrant.report.grid import Cell, Measure, Row, ScoreTable
from calibrant.report.ranking import ranked
from calibrant.report.study.evidence import Evidence
from calibrant.thesis.units import UNIT, with_units

RIVALS = {
    "chapter3": ("losses", ("ece", "nll")),
    "chapter4": ("calibrators", ("ece", "nll")),
    "zoo": ("zoo", ("ece", "nll")),
    "regression": ("gps", ("rmse", "nll")),
}
NOTES = (
    "Methods are ranked on each network, or each split and inducing count, where all have run. A "
    "failed run ranks last. A data set with only one method is left out, and so is a method that "
    "is not run on all the others.",
)
HOW = "mean ± standard error over data sets of each one's mean rank"


def ranks(evidence: Evidence) -> list[ScoreTable]:
    rows, columns = [], ("ece", "rmse", "nll")
    for part, (among, metrics) in RIVALS.items():
        scores = ranked(with_units(evidence.scores(metrics, part), part), [*UNIT, "metric"])
        for rival, own in scores.groupby("rival", sort=False):
            cells = {
                metric: _cell(evidence.cell_id(among, rival, metric), metric, runs)
                for metric, runs in own.groupby("metric")
            }
            labels = {"among": among, "method": rival}
            count = own.dropna(subset="rank")["dataset"].nunique()
            rows.append(Row(labels, list(map(cells.get, columns)), {"data sets": count}))
    caption = f"{evidence.exhibit.heading}. 1 is best: {HOW}."
    return [ScoreTable(caption, [f"By {metric.upper()}" for metric in columns], rows, NOTES)]


def _cell(id: str, metric: str, runs: pd.DataFrame) -> Cell:
    means = runs.groupby("dataset")["rank"].mean()
    return Cell.of_values(id, Measure(f"rank_{metric}", "Rank", decimals=2), runs, means, HOW)

"""Mean ranks of rival methods across data sets."""

from dataclasses import replace

import numpy as np
import pandas as pd

from calibrant.report.grid import Cell, Measure, Row, ScoreTable
from calibrant.report.study.evidence import Evidence
from calibrant.thesis.building import cell_id
from calibrant.thesis.units import UNIT, with_units

CONTESTS = {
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
    for part, (contest, metrics) in CONTESTS.items():
        scores = ranked(with_units(evidence.scores(metrics, part), part))
        for rival, own in scores.groupby("rival", sort=False):
            cells = {
                metric: _cell(cell_id(evidence, contest, rival, metric), metric, runs)
                for metric, runs in own.groupby("metric")
            }
            labels = {"among": contest, "method": rival}
            count = own.dropna(subset="rank")["dataset"].nunique()
            rows.append(Row(labels, list(map(cells.get, columns)), {"data sets": count}))
    caption = f"{evidence.exhibit.heading}. 1 is best: {HOW}."
    return [ScoreTable(caption, [f"By {metric.upper()}" for metric in columns], rows, NOTES)]


def ranked(scores: pd.DataFrame) -> pd.DataFrame:
    """Adds `rank` to what `with_units` gives: NaN where some rival has not run, or all failed."""
    scores = scores[scores.groupby("dataset")["rival"].transform("nunique") > 1]
    everywhere = (
        scores.groupby("rival")["dataset"].transform("nunique") == scores["dataset"].nunique()
    )
    scores = scores[everywhere]
    scores = scores.assign(
        score=scores["value"].fillna(np.inf), has_run=scores["status"] != "waiting"
    )
    meetings = scores.groupby([*UNIT, "metric"])
    is_whole = meetings["has_run"].transform("sum") >= scores["rival"].nunique()
    is_whole &= meetings["value"].transform("count") > 0  # a missing data set is no tie
    return scores.assign(rank=meetings["score"].rank().where(is_whole))


def _cell(id: str, metric: str, runs: pd.DataFrame) -> Cell:
    means = runs.groupby("dataset")["rank"].mean().dropna().astype(float)
    cell = Cell.of_runs(id, Measure(f"rank_{metric}", "Rank", decimals=2), runs)
    return replace(cell, value=float(means.mean()), stderr=float(means.sem()), how=HOW)

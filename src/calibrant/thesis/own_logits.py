"""Every calibrator across a user's files of logits. The thesis has no such table."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd

from calibrant.metrics.paired import mean_interval
from calibrant.metrics.ranking import signed_rank
from calibrant.report.grid import Cell, Measure, Row, ScoreTable
from calibrant.report.study.evidence import Evidence
from calibrant.report.variants import with_variants
from calibrant.thesis.building import cell_id, measure_of
from calibrant.thesis.paired import cell_of_pairs, paired
from calibrant.thesis.verdicts import FEWEST_DATASETS

RIVALS = ("ts", "sms")  # the usual baseline, and the best published calibrator that we know of
NOTES = (
    "Each file gives one pair, and the intervals are Student's at 95% over files. They take the "
    "files for independent, which those of one data set are not. One file with a very large gain "
    "widens an interval, so read the wins and their one-sided signed-rank test too.",
    "These are not the thesis's networks, so they play no part in the verdicts on its claims.",
)


def tables(evidence: Evidence) -> list[ScoreTable]:
    scores = with_names(evidence.scores(["nll", "ece", "accuracy"]))
    rivals = [name for name in RIVALS if name in set(scores["name"])]
    rows = []
    for name in scores["name"].unique() if rivals else ():
        pairs = {rival: against(scores, name, rival) for rival in rivals}
        cells: list[Cell | None] = [
            _ratio(cell_id(evidence, name, f"nll-over-{rival}"), pairs[rival]) for rival in rivals
        ]
        for metric in ("ece", "accuracy"):
            id = cell_id(evidence, name, f"{metric}-less-{rivals[0]}")
            cells.append(_difference(id, measure_of(evidence, metric), pairs[rivals[0]]))
        wins = {f"NLL below that of {rival}": _wins(pairs[rival]) for rival in rivals}
        rows.append(Row({"method": name}, cells, wins))
    columns = [f"NLL / that of {rival}" for rival in rivals]
    columns += [
        f"{title} less that of {rival} (%)" for rival in rivals[:1] for title in ("ECE", "Accuracy")
    ]
    caption = f"{evidence.exhibit.heading}. Geometric means of ratios, and means of differences."
    return [ScoreTable(caption, columns, rows, NOTES)]


def with_names(scores: pd.DataFrame) -> pd.DataFrame:
    """Adds `name`: the method, and whatever tells it from its namesakes."""
    scores = scores.assign(method=[result.labels["method"] for result in scores["result"]])
    as_stored = scores.assign(settings=scores["settings"].map(json.dumps))
    recipe = scores["recipe"].where(scores["recipe"] != scores["recipe"].mode().max(), "")
    words = zip(scores["method"], recipe, with_variants(as_stored)["variant"], strict=True)
    return scores.assign(name=[" ".join(filter(None, each)) for each in words])


def against(scores: pd.DataFrame, name: str, rival: str) -> pd.DataFrame:
    """A pair for each file and metric."""
    ours, theirs = (scores[scores["name"] == each] for each in (name, rival))
    return paired(ours, theirs, ["dataset", "metric"])


def _difference(id: str, measure: Measure, pairs: pd.DataFrame) -> Cell:
    pairs = pairs[pairs["metric"] == measure.name]
    values = pairs["difference"][pairs["done"]]
    return _mean(cell_of_pairs(id, measure, pairs), values, "mean over files of the difference")


def _mean(cell: Cell, values: pd.Series, how: str) -> Cell:
    how += ", with Student's 95% interval"
    return replace(
        cell, value=float(values.mean(skipna=False)), interval=mean_interval(values), how=how
    )


def _ratio(id: str, pairs: pd.DataFrame) -> Cell:
    cell = cell_of_pairs(id, Measure("nll", "NLL ratio"), pairs[pairs["metric"] == "nll"])
    cell = _mean(cell, _log_ratios(pairs), "geometric mean over files of the ratio to the rival's")
    value, low, high = np.exp([cell.value, *cell.interval]).tolist()
    return replace(cell, value=value, interval=(low, high))


def _wins(pairs: pd.DataFrame) -> str:
    logs = _log_ratios(pairs).fillna(0)
    wins = f"{(logs < 0).sum()} of {len(logs)}"
    return f"{wins} (p = {signed_rank(logs):.2g})" if (logs != 0).sum() >= FEWEST_DATASETS else wins


def _log_ratios(pairs: pd.DataFrame) -> pd.Series:
    done = pairs[pairs["done"] & (pairs["metric"] == "nll")]
    return np.log(done["value_1"] / done["value_2"])

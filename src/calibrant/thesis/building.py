"""From an exhibit's scores to a table, with the published figures beside them."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import pandas as pd

from calibrant.config.project import study_file
from calibrant.config.schema import Networks, Study
from calibrant.config.yaml_files import read_yaml, validate
from calibrant.report.grid import Cell, Measure, Row, ScoreTable, with_winners
from calibrant.report.study.evidence import Evidence
from calibrant.thesis.printed import printed

OWN_MEASURES = {
    "parameters": Measure("parameters", "Parameters (thousands)", 1e-3, 1),
    "accuracy_lost": Measure("accuracy_lost", "Accuracy lost (points)", 100, 2),
    "brier_thesis": Measure("brier_thesis", "Brier / K (× 100)", 100, 3, sign=-1),
}
WITHOUT_INTERVAL = ("parameters", "accuracy_lost", "ece_floor")


def tabulate(
    evidence: Evidence,
    scores: pd.DataFrame,
    keys: Sequence[str],
    caption: str,
    *,
    over: str = "networks",
    notes: Sequence[str] = (),
) -> ScoreTable:
    """A row for each combination of `keys`, and a column for each metric of `scores`.

    A cell is the mean of its runs. One classifier's score has a bootstrap interval instead of a
    standard error, on the rows that any column `rows` names.
    """
    measures = [OWN_MEASURES.get(m) or evidence.measure(m) for m in scores["metric"].unique()]
    rows, departure = [], _departure(evidence)
    for values, group in scores.groupby(list(keys), sort=False):
        labels = dict(zip(keys, values, strict=True))
        shared = group[["dataset", "loss"]].iloc[0].to_dict()  # which the labels may leave unsaid
        cells: list[Cell | None] = []
        for measure in measures:
            runs = group[group["metric"] == measure.name]
            cell = Cell.mean(evidence.cell_id(*values, measure.name), measure, runs, over)
            figure = printed(evidence.exhibit.name, shared | labels, measure)
            figure = figure and replace(figure, caveat=departure or figure.caveat)
            cells.append(replace(_with_interval(evidence, cell, runs), published=figure))
        rows.append(Row(labels, cells, {over: group["run_id"].nunique()} if over else {}))
    columns = [measure.heading for measure in measures]
    table = ScoreTable(f"{evidence.exhibit.heading}. {caption}", columns, rows, notes)
    return with_winners(table, within=keys[:-1])


def in_order(scores: pd.DataFrame, column: str, order: Sequence[Any]) -> pd.DataFrame:
    """Each data set's rows together, and in them the values of `order` before any others."""
    datasets, places = list(scores["dataset"].unique()), {value: n for n, value in enumerate(order)}
    ranks = [
        (datasets.index(dataset), places.get(value, len(order)))
        for dataset, value in zip(scores["dataset"], scores[column], strict=True)
    ]
    return scores.iloc[sorted(range(len(scores)), key=ranks.__getitem__)]


def setting(scores: pd.DataFrame, key: str) -> pd.Series:
    return pd.Series([settings.get(key) for settings in scores["settings"]], scores.index, object)


def _with_interval(evidence: Evidence, cell: Cell, runs: pd.DataFrame) -> Cell:
    if len(runs) != 1 or cell.is_empty or cell.measure.name in WITHOUT_INTERVAL:
        return cell
    run = runs.iloc[0]
    if run["task"] != "classification":
        return cell
    metric = evidence.plan.catalogue.find("metric", cell.measure.name)
    low, high = evidence.scorer.interval(run["result"], metric, run.get("rows", "test"))
    return replace(cell, interval=(low, high), how=f"{cell.how}, with its 95% bootstrap interval")


def _departure(evidence: Evidence) -> str:
    """How the exhibit's runs differ from those of the thesis study, or ""."""
    plan = evidence.plan
    if plan.is_rehearsal:
        return "this is a rehearsal."
    joined = {entry.name for entry in plan.catalogue.plugins()}
    blocks = [block for each in (*plan.others, plan) for block in each.study.networks]
    if any(result.run.origin.stage == "read" for result in evidence.results()) or any(
        block.part in evidence.exhibit.parts and _essence(block, joined) not in _thesis_blocks()
        for block in blocks
    ):
        return "our networks or settings are not the published ones, so compare directions only."
    if any(result.labels["recipe"] != "thesis" for result in evidence.results()):
        return "ours are fitted by the tuned recipe."
    return ""


@cache
def _thesis_blocks() -> list[dict[str, Any]]:
    study = validate(Study, read_yaml(study_file("thesis")))
    return [_essence(block, set()) for block in study.networks]


def _essence(block: Networks, plugins: set[str]) -> dict[str, Any]:
    """Plug-in losses and calibrators have rows of their own, and change no other."""
    content = block.model_dump(exclude={"datasets", "plugins", "shifts", "unfamiliar"})
    for key in ("losses", "calibrators"):
        content[key] = [each for each in content[key] if str(each) not in plugins]
    return content

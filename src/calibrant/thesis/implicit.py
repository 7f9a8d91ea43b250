"""The tables of chapter 3 and appendix A: calibration by the training loss."""

from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from calibrant.report.grid import Cell, Row, ScoreTable
from calibrant.report.study.evidence import Evidence
from calibrant.thesis.building import in_order, setting, tabulate

MAIN = ("accuracy", "ece", "ece_floor")
FURTHER = ("accuracy", "mce_thesis", "brier_thesis", "nll")
KEYS = ("dataset", "loss")
LAST_EPOCH = (
    "Ours are the last epoch's. The thesis does not say whether it reports that, or the epoch "
    "with the least test error."
)
AS_PRINTED = (
    "As in the thesis's tables, the MCE is weighted by its bin's share of the rows, and the Brier "
    "score is divided by the number of classes."
)
CHOSEN_ON_TEST = (
    "The thesis picks these networks by their test accuracy, which flatters them. We do so for "
    "this table alone, and no verdict uses it."
)


def means(evidence: Evidence) -> list[ScoreTable]:
    scores, notes = _scores_and_notes(evidence)
    caption = "Test scores, as mean ± standard error over each data set's networks."
    return [tabulate(evidence, scores, KEYS, caption, notes=[LAST_EPOCH, *notes])]


def best(evidence: Evidence) -> list[ScoreTable]:
    scores, notes = _scores_and_notes(evidence)
    accuracies = scores[scores["metric"] == "accuracy"]
    winners = (
        accuracies.sort_values("value", ascending=False, kind="stable").groupby(list(KEYS)).head(1)
    )
    chosen = in_order(
        scores[scores["run_id"].isin(winners["run_id"])], "loss", scores["loss"].unique()
    )
    caption = "Test scores, with 95% bootstrap intervals."
    table = tabulate(evidence, chosen, KEYS, caption, notes=[CHOSEN_ON_TEST, *notes])

    def among_rivals(row: Row) -> Row:
        rivals, winner = (
            frame[(frame[list(KEYS)] == pd.Series(row.labels)).all(axis=1)]
            for frame in (accuracies, winners)
        )
        run = winner.iloc[0]
        name = run["backbone"]
        if run["settings"].get("backbone.dropout"):
            name += ", dropout"
        cells: list[Cell | None] = []
        for cell in filter(None, row.cells):
            every = Cell.mean(cell.id, cell.measure, rivals, "")
            how = f"the run with the highest test accuracy, {run['run_id']}: {cell.how}"
            cells.append(
                replace(cell, how=how, runs=every.runs, failed=every.failed, waiting=every.waiting)
            )
        return Row(row.labels, cells, {"network": name if run["status"] == "done" else ""})

    return [replace(table, rows=list(map(among_rivals, table.rows)))]


def on_validation(evidence: Evidence) -> list[ScoreTable]:
    scores = pd.concat(
        [_networks(evidence, MAIN, rows).assign(rows=rows) for rows in ("val", "test")],
        ignore_index=True,
    )
    scores = in_order(scores.assign(beta=setting(scores, "loss.beta")), "rows", ["val", "test"])
    caption = (
        "The network is trained on ARC of its validation rows, and scored on those and on the "
        "test rows."
    )
    return [tabulate(evidence, scores, ["dataset", "rows", "beta"], caption)]


def _scores_and_notes(evidence: Evidence) -> tuple[pd.DataFrame, list[str]]:
    """The appendix repeats the chapter's tables with further metrics."""
    if evidence.exhibit.name.startswith("table-A"):
        return _networks(evidence, FURTHER), [AS_PRINTED]
    return _networks(evidence, MAIN), []


def _networks(evidence: Evidence, metrics: Sequence[str], split: str = "test") -> pd.DataFrame:
    scores = evidence.scores(metrics, split=split).query("method == 'uncalibrated'")
    return in_order(scores, "metric", metrics)

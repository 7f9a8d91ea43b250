"""The tables of chapter 3 and appendix A: calibration by the training loss."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import pandas as pd

from calibrant.report.grid import Cell, Measure, Published, Row, ScoreTable
from calibrant.report.study.evidence import Evidence
from calibrant.thesis.building import RowLabels, in_order, setting, tabulate
from calibrant.thesis.printed import printed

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
    return [_means(evidence, "3.1", MAIN)]


def further_means(evidence: Evidence) -> list[ScoreTable]:
    return [_means(evidence, "A.1", FURTHER, AS_PRINTED)]


def best(evidence: Evidence) -> list[ScoreTable]:
    return [_best(evidence, "3.2", MAIN)]


def further_best(evidence: Evidence) -> list[ScoreTable]:
    return [_best(evidence, "A.2", FURTHER, AS_PRINTED)]


def on_validation(evidence: Evidence) -> list[ScoreTable]:
    def published(row: RowLabels, measure: Measure) -> Published | None:
        split = "valid" if row["rows"] == "val" else "test"
        return printed(
            "3.3", row["dataset"], "arc_validation", measure, beta=row["beta"], split=split
        )

    scores = pd.concat(
        [_networks(evidence, MAIN, rows).assign(rows=rows) for rows in ("val", "test")],
        ignore_index=True,
    )
    scores = in_order(scores.assign(beta=setting(scores, "loss.beta")), "rows", ["val", "test"])
    caption = (
        "The network is trained on ARC of its validation rows, and scored on those and on the "
        "test rows."
    )
    return [tabulate(evidence, scores, ["dataset", "rows", "beta"], caption, published)]


def _means(evidence: Evidence, number: str, metrics: Sequence[str], *notes: str) -> ScoreTable:
    caption = "Test scores, as mean ± standard error over each data set's networks."
    scores, published = _networks(evidence, metrics), partial(_printed, number)
    return tabulate(evidence, scores, KEYS, caption, published, notes=[LAST_EPOCH, *notes])


def _best(evidence: Evidence, number: str, metrics: Sequence[str], *notes: str) -> ScoreTable:
    scores = _networks(evidence, metrics)
    accuracies = scores[scores["metric"] == "accuracy"]
    winners = (
        accuracies.sort_values("value", ascending=False, kind="stable").groupby(list(KEYS)).head(1)
    )
    chosen = in_order(
        scores[scores["run_id"].isin(winners["run_id"])], "loss", scores["loss"].unique()
    )
    caption = "Test scores, with 95% bootstrap intervals."
    table = tabulate(
        evidence, chosen, KEYS, caption, partial(_printed, number), notes=[CHOSEN_ON_TEST, *notes]
    )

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

    return replace(table, rows=list(map(among_rivals, table.rows)))


def _networks(evidence: Evidence, metrics: Sequence[str], split: str = "test") -> pd.DataFrame:
    scores = evidence.scores(metrics, split=split).query("method == 'uncalibrated'")
    return in_order(scores, "metric", metrics)


def _printed(number: str, row: RowLabels, measure: Measure) -> Published | None:
    return printed(number, row["dataset"], row["loss"], measure)

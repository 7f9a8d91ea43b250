"""The tables of chapter 4: calibration by a Bayesian network on the logits."""

import math
from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from calibrant.report.grid import Cell, Row, ScoreTable
from calibrant.report.study.evidence import Evidence
from calibrant.studies.runs import Result
from calibrant.thesis.building import in_order, setting, tabulate
from calibrant.thesis.printed import printed
from calibrant.thesis.units import on_shared_networks

# The thesis reports only the first and the third. A calibrator can lower the ECE by giving up
# accuracy or NLL, and none can take it below its floor.
METRICS = ("accuracy", "accuracy_lost", "ece", "ece_floor", "nll")
OWN_SCORES = ("accuracy", "ece", "ece_floor", "nll")  # for methods that are not calibrators
MEANS = "Test scores, as mean ± standard error over each data set's networks."
OTHER_NETWORKS = (
    "How the published networks were trained is not recorded, so part of any difference is theirs."
)
DRAWN_AFRESH = "The number of draws K is chosen afresh, by the ECE on the validation rows."


def linear(evidence: Evidence) -> list[ScoreTable]:
    scores = _scores(evidence).query("method != 'uncalibrated'")
    return [_means(evidence, scores.replace({"method": {"ne": "point estimate"}}))]


def bayesian(evidence: Evidence) -> list[ScoreTable]:
    no_mfvi = (
        "MFVI has no published settings for Birds, Cars or VGGFace2. The thesis says that it lost "
        "its accuracy on the first two."
    )
    shared = "A network that lacks one of its data set's methods is left out."
    scores = on_shared_networks(_scores(evidence))
    return [_means(evidence, scores, DRAWN_AFRESH, no_mfvi, shared)]


def by_backbone(evidence: Evidence) -> list[ScoreTable]:
    held_out = evidence.scores(["ece"], split="val")
    complete = held_out.groupby("backbone").filter(lambda rows: rows["value"].notna().all())
    best = complete.sort_values("value").groupby("backbone")["method"].first()
    caption = "Test scores, with 95% bootstrap intervals."
    keys, notes = ["backbone", "method"], [OTHER_NETWORKS]
    table = tabulate(evidence, _scores(evidence), keys, caption, notes=notes)
    rows = [
        replace(row, after={"better validation ECE": "*" if best.get(backbone) == method else ""})
        for row in table.rows
        for backbone, method in [row.labels.values()]
    ]
    return [replace(table, rows=rows)]


def sizes(evidence: Evidence) -> list[ScoreTable]:
    caption = "A mean and a variance for each weight and bias: mean ± standard error over networks."
    scores = evidence.fitted("parameters").query("method in ('mfvi', 'mfvilr')")
    overall = scores.assign(dataset="mean")
    means = scores.groupby(["method", "dataset"])["value"].mean().groupby("method").mean()

    table, last = (
        tabulate(evidence, rows, ["dataset", "method"], caption) for rows in (scores, overall)
    )
    how = "mean over data sets of the mean over networks"
    ending = []
    for row, cell in last.cells:
        mean = replace(cell, value=float(means[row.labels["method"]]), stderr=math.nan, how=how)
        ending.append(replace(row, cells=[mean]))
    return [replace(table, rows=table.rows + ending)]


def explicit(evidence: Evidence) -> list[ScoreTable]:
    scores = _scores(evidence, METRICS[1:])
    return [_means(evidence, in_order(scores, "method", ["ne", "ts", "mfvilr"]))]


def implicit(evidence: Evidence) -> list[ScoreTable]:
    scores = _scores(evidence, OWN_SCORES)
    passes = pd.to_numeric(setting(scores, "method.passes"))
    by_its_loss = scores["loss"].isin(["vwci", "mmce"]) & (scores["method"] == "uncalibrated")
    scores = scores.assign(method=scores["method"].mask(by_its_loss, scores["loss"]))
    scores = scores[(scores["method"] != "uncalibrated") & ~(passes < passes.max())]
    scores = in_order(scores, "method", ["vwci", "mmce", "ts", "mc_dropout", "ensemble", "mfvilr"])
    subsets = (
        "Each method is averaged over its own few networks, as published, so the rows are not "
        "paired. MC dropout is at its most passes."
    )
    table = _means(evidence, scores, subsets)
    if not table.rows:
        return [table]
    labels, ece = {"dataset": "cifar100", "method": "vwci"}, evidence.measure("ece")
    id, figure = evidence.cell_id(*labels.values(), "ece"), printed("table-4.6", labels, ece)
    quoted = Cell(id, ece, math.nan, "quoted, and not run", (), published=figure)
    row = Row(labels | {"method": "vwci (quoted)"}, [None, quoted, None, None], {"networks": 0})
    return [replace(table, rows=[*table.rows, row])]


def toy(evidence: Evidence) -> list[ScoreTable]:
    scores = _scores(evidence, OWN_SCORES)
    model = {
        "hidden units": setting(scores, "method.hidden"),
        "prior variance": setting(scores, "method.prior_variance"),
    }
    caption = (
        "Table 1 of the Neurocomputing paper: scores on 200 test points, with 95% bootstrap "
        "intervals."
    )
    notes = ["With hidden units the chains of HMC may not mix: see R-hat in each run's record."]
    scores, keys = scores.assign(**model), [*model, "method"]
    return [tabulate(evidence, scores, keys, caption, over="", notes=notes)]


def _scores(evidence: Evidence, metrics: Sequence[str] = METRICS) -> pd.DataFrame:
    lost = [_accuracy_lost(evidence)] if "accuracy_lost" in metrics else []
    return in_order(
        pd.concat([evidence.scores(metrics), *lost], ignore_index=True), "metric", metrics
    )


def _accuracy_lost(evidence: Evidence) -> pd.DataFrame:
    """Each calibrator's input's accuracy, less its own."""
    scores = evidence.scores(["accuracy"])
    networks = [
        Result(r.run.lineage[-2], r.file, r.labels | {"method": "uncalibrated"})
        if r.run.stage == "calibrate"
        else r
        for r in scores["result"]
    ]
    given = pd.Series(
        [row["value"] for row in evidence.scorer.rows(networks, ["accuracy"])], dtype=float
    )
    return scores.assign(metric="accuracy_lost", value=given - scores["value"])


def _means(evidence: Evidence, scores: pd.DataFrame, *notes: str) -> ScoreTable:
    return tabulate(evidence, scores, ["dataset", "method"], MEANS, notes=[OTHER_NETWORKS, *notes])

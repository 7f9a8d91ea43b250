"""Methods by shift, each beside its paired difference from the baseline."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from calibrant.metrics.paired import mean_interval, variance_of_rows
from calibrant.report.grid import Cell, Measure, Row, ScoreTable, with_winners
from calibrant.report.study.evidence import Evidence
from calibrant.report.study.shifted import CLEAN, KEYS, shifted_scores
from calibrant.runtime.digest import digest
from calibrant.settings import UNFAMILIAR

EVERY = "mean"  # the column of all the shifts together
RESAMPLES = 100  # of the test rows. They are enough for a variance.
NOTES = (
    "A shift's score is the mean over its severities, and ± is the standard error over seeds. "
    "Calibrators were fitted to clean validation rows, and are applied unchanged.",
    "The baseline is a backbone's network with the plain loss, under ts if it has that. A "
    "difference pairs equal seeds, and its 95% interval is over the seeds and the test rows. A "
    "method with one seed meets each of the baseline's, and is taken to vary as they do.",
)
Column = tuple[str, bool]  # a kind of test set, and whether to show the difference


def by_shift(evidence: Evidence) -> list[ScoreTable]:
    of_doubt = [metric.name for metric in evidence.plan.catalogue.metrics(UNFAMILIAR)]
    scores = shifted_scores(evidence, ["ece", "nll", "accuracy", *of_doubt])
    tables: list[ScoreTable] = []
    for metric in ("ece", "nll", "accuracy", *of_doubt):
        own = scores[scores["metric"] == metric]
        if kinds := [kind for kind in own["kind"].unique() if kind != CLEAN]:
            tables += _of_metric(evidence, own, kinds)
    return [replace(tables[0], title="", notes=NOTES), *tables[1:]]


def _of_metric(evidence: Evidence, scores: pd.DataFrame, kinds: list[str]) -> Iterator[ScoreTable]:
    metric = evidence.plan.catalogue.find("metric", scores["metric"].iloc[0])
    measure = Measure.of(metric)

    def resamples(result: Any) -> np.ndarray:
        return evidence.scorer.resamples(result, metric, count=RESAMPLES)[1:]

    def table(title: str, columns: list[Column]) -> ScoreTable:
        headings = [f"{kind} − baseline" if is_paired else kind for kind, is_paired in columns]
        rows = list(_rows(evidence.exhibit.name, scores, columns, measure, resamples))
        caption = f"{evidence.exhibit.heading}. {title}."
        return with_winners(ScoreTable(caption, headings, rows, title=title))

    if metric.family == UNFAMILIAR:
        title = f"{measure.heading} of low confidence, as a sign of each unfamiliar set"
        yield table(title, [(kind, is_paired) for kind in kinds for is_paired in (False, True)])
        return
    last = EVERY if len(kinds) > 1 else kinds[0]
    values = [(kind, False) for kind in dict.fromkeys([CLEAN, *kinds, last])]
    yield table(f"{measure.heading} under each shift", [*values, (last, True)])
    if len(kinds) > 1:
        yield table(f"{measure.heading} less the baseline's", [(kind, True) for kind in kinds])


def _rows(
    name: str, scores: pd.DataFrame, columns: list[Column], measure: Measure, resamples: Callable
) -> Iterator[Row]:
    shown = [key for key in KEYS if (scores[key] != "").any()]
    for _, of_backbone in scores.groupby(KEYS[:2], sort=False):
        methods = dict(iter(of_backbone.groupby(KEYS, sort=False)))
        baseline = min(methods.values(), key=_unlike_a_baseline)
        for values, rows in methods.items():
            labels = dict(zip(KEYS, values, strict=True))
            cells: list[Cell | None] = []
            parts = [digest(v)[:6] if "=" in v else v.replace(" ", "-") for v in values if v]
            for kind, is_paired in columns:
                own = rows[rows["kind"] != CLEAN if kind == EVERY else rows["kind"] == kind]
                id = "/".join([name, *parts, kind, measure.name + "-difference" * is_paired])
                if own.empty or (is_paired and rows is baseline):
                    cells.append(None)
                elif is_paired:
                    cells.append(_difference(id, measure, own, baseline, resamples))
                else:
                    cells.append(_mean(id, measure, own))
            yield Row({key: labels[key] for key in shown}, cells, {"seeds": rows["seed"].nunique()})


def _unlike_a_baseline(rows: pd.DataFrame) -> tuple[bool, ...]:
    loss, method = rows[["loss", "method"]].iloc[0]
    return loss != "baseline", method != "ts", method != "uncalibrated"


def _mean(id: str, measure: Measure, rows: pd.DataFrame) -> Cell:
    """A seed counts only once it has every test set, as a mean of fewer would not compare."""
    seeds = _whole_seeds(rows, rows["status"] == "done").groupby("seed")["value"].mean()
    stderr = seeds.sem() if len(seeds) > 1 and np.isfinite(seeds).all() else math.nan
    how = "mean over test sets, then mean ± standard error over seeds"
    return replace(Cell.of_runs(id, measure, rows), value=seeds.mean(), stderr=stderr, how=how)


def _difference(
    id: str, measure: Measure, rows: pd.DataFrame, baseline: pd.DataFrame, resamples: Callable
) -> Cell | None:
    is_alone = rows["seed"].nunique() == 1
    own = rows.drop(columns="seed") if is_alone else rows
    pairs = own.merge(
        baseline, on=["shift"] if is_alone else ["seed", "shift"], suffixes=("", "_baseline")
    )
    if pairs.empty:
        return None
    runs = pd.concat([rows, baseline])
    runs = runs[runs["run_id"].isin([*pairs["run_id"], *pairs["run_id_baseline"]])]
    how = "less the baseline's: mean over test sets and seeds, with its 95% interval"
    cell = replace(Cell.of_runs(id, replace(measure, sign=0), runs), how=how)
    pairs = _whole_seeds(pairs, (pairs["status"] == "done") & (pairs["status_baseline"] == "done"))
    if pairs.empty:
        return cell
    seeds = (pairs["value"] - pairs["value_baseline"]).groupby(pairs["seed"]).mean()
    ours, theirs = (list(map(resamples, pairs[side])) for side in ("result", "result_baseline"))
    of_rows = variance_of_rows(ours, theirs, ddof=1)
    # A lone seed's own variance does not shrink with the number of the baseline's.
    interval = mean_interval(seeds.to_numpy(float), overlap=is_alone, shared_variance=of_rows)
    return replace(cell, value=seeds.mean(), interval=interval if len(seeds) > 1 else cell.interval)


def _whole_seeds(rows: pd.DataFrame, is_done: pd.Series) -> pd.DataFrame:
    return rows[is_done.groupby(rows["seed"]).transform("all")]

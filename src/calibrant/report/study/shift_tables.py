"""Methods by shift, each beside its paired difference from the baseline."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import replace

import pandas as pd

from calibrant.report.grid import Cell, Measure, Row, ScoreTable, with_winners
from calibrant.report.study.evidence import Evidence
from calibrant.report.study.pairs import LONE_SEED, difference, paired
from calibrant.report.variants import with_variants
from calibrant.runtime.digest import digest
from calibrant.settings import UNFAMILIAR

KEYS = ["dataset", "backbone", "loss", "setup", "method", "variant"]  # of a method's row
CLEAN = "none"  # the shift of the test set itself
EVERY = "mean"  # the column of all the shifts together
RESAMPLES = 100  # of the test rows. They are enough for a variance.
NOTES = (
    "A shift's score is the mean over its severities, and ± is the standard error over seeds. "
    "Calibrators were fitted to clean validation rows, and are applied unchanged.",
    "The baseline is a backbone's network with the plain loss, under ts if it has that. A "
    "difference pairs equal seeds, and its 95% interval is over the seeds and the test rows. "
    f"{LONE_SEED}",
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

    def table(title: str, columns: list[Column]) -> ScoreTable:
        headings = [f"{kind} − baseline" if is_paired else kind for kind, is_paired in columns]
        rows = list(_rows(evidence, scores, columns, measure))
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
    evidence: Evidence, scores: pd.DataFrame, columns: list[Column], measure: Measure
) -> Iterator[Row]:
    shown = [key for key in KEYS if (scores[key] != "").any()]
    for _, of_backbone in scores.groupby(KEYS[:2], sort=False):
        methods = dict(iter(of_backbone.groupby(KEYS, sort=False)))
        baseline = min(methods.values(), key=_unlike_a_baseline)
        for values, rows in methods.items():
            labels = dict(zip(KEYS, values, strict=True))
            cells: list[Cell | None] = []
            parts = [digest(v)[:6] if "=" in v else v for v in values if v]
            for kind, is_paired in columns:
                own = rows[rows["kind"] != CLEAN if kind == EVERY else rows["kind"] == kind]
                id = evidence.cell_id(*parts, kind, measure.name + "-difference" * is_paired)
                if own.empty or (is_paired and rows is baseline):
                    cells.append(None)
                elif is_paired:
                    cells.append(_difference(evidence, id, measure, own, baseline))
                else:
                    cells.append(_mean(id, measure, own))
            yield Row({key: labels[key] for key in shown}, cells, {"seeds": rows["seed"].nunique()})


def _unlike_a_baseline(rows: pd.DataFrame) -> tuple[bool, ...]:
    loss, method = rows[["loss", "method"]].iloc[0]
    return loss != "baseline", method != "ts", method != "uncalibrated"


def _mean(id: str, measure: Measure, rows: pd.DataFrame) -> Cell:
    """A seed counts only once it has every test set, as a mean of fewer would not compare."""
    is_whole = (rows["status"] == "done").groupby(rows["seed"]).transform("all")
    seeds = rows[is_whole].groupby("seed")["value"].mean()
    how = "mean over test sets, then mean ± standard error over seeds"
    return Cell.of_values(id, measure, rows, seeds, how)


def _difference(
    evidence: Evidence, id: str, measure: Measure, rows: pd.DataFrame, baseline: pd.DataFrame
) -> Cell | None:
    pairs = paired(rows, baseline, ["shift"])
    if pairs.empty:
        return None
    pairs = pairs.assign(done=pairs.groupby("seed_2")["done"].transform("all"))  # as in `_mean`
    how = "less the baseline's: mean over test sets and seeds, with its 95% interval"
    return difference(evidence, id, measure, pairs, how, resamples=RESAMPLES)


def shifted_scores(evidence: Evidence, metrics: Sequence[str]) -> pd.DataFrame:
    """With `KEYS`, and each test set's `kind` and `severity`, which is 0 without a shift."""
    scores = evidence.scores(metrics)
    labels = [result.labels for result in scores["result"]]
    scores = scores.assign(
        replicate=scores["seed"],
        kind=[own.get("kind", CLEAN) for own in labels],
        severity=pd.Series([own.get("severity", 0) for own in labels], dtype=float),
        settings=scores["settings"].map(json.dumps),
        recipe=[settings["training.recipe"] for settings in scores["settings"]],
    )
    scores = pd.concat(with_variants(rows) for _, rows in scores.groupby("dataset", sort=False))
    setup = scores["setup"].str.replace(r"backbone\.dropout=0\.0\b(, )?", "", regex=True)
    scores = scores.assign(setup=setup)
    return pd.concat(rows for _, rows in scores.groupby(KEYS[:4], sort=False))  # by network

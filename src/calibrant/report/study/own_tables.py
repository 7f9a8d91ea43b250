"""The tables that a study's file asks for under `score_tables`."""

import json
from collections.abc import Iterator
from typing import Any

import pandas as pd

from calibrant.report.grid import Cell, Row, ScoreTable, with_winners
from calibrant.report.study.evidence import Evidence
from calibrant.report.study.pairs import LONE_SEED, difference, paired
from calibrant.report.variants import with_variants
from calibrant.report.views import id_part

KEYS = ("dataset", "backbone", "loss", "setup", "inducing", "method", "recipe", "variant", "shift")
FOLLOWS = {"setup": "loss", "recipe": "method", "variant": "method"}  # which tell namesakes apart


def own_table(evidence: Evidence) -> list[ScoreTable]:
    asked = evidence.exhibit.request
    assert asked is not None
    scores = _scores(evidence, asked.metrics)
    across = _with_followers(asked.columns, scores)
    down = _with_followers(asked.rows, scores)
    # Runs that differ in any other way get a row each, and are never averaged.
    down += [key for key in KEYS if key not in down + across and _varies(scores, key, across)]
    down = down or ["dataset"]
    columns = list(dict.fromkeys(_labels(scores, [*across, "metric"])))
    columns.sort(key=lambda column: asked.metrics.index(column[-1]))

    rows = []
    for labels, own in scores.groupby(down, sort=False):
        by_column = dict(iter(own.groupby([*across, "metric"], sort=False)))
        cells: list[Cell | None] = []
        for column in columns:
            parts = [id_part(*each) for each in zip(down + across, labels + column, strict=False)]
            id = "/".join([evidence.exhibit.name, *filter(None, parts), column[-1]])
            cells += _cells(evidence, id, by_column.get(column), scores)
        rows.append(Row(dict(zip(down, labels, strict=True)), cells))

    headings = []
    for *labels, metric in columns:
        heading = ", ".join(filter(None, [evidence.measure(metric).heading, *labels]))
        headings += [heading, "Less the baseline"] if asked.baseline else [heading]
    shared = [key for key in KEYS[:3] if key not in down + across and scores[key].iloc[0]]
    caption = " ".join(
        [
            f"{evidence.exhibit.heading}. Test scores, as mean ± standard error over any seeds or",
            "splits.",
            *(f"{key.capitalize()}: {scores[key].iloc[0]}." for key in shared),
        ]
    )
    named = " and ".join(f"{key} is {value}" for key, value in asked.baseline.items())
    note = (
        f"The baseline is the same cell where {named}. A difference pairs equal seeds or splits. "
        f"Its 95% interval allows for them, and for the test rows that they share. {LONE_SEED}"
    )
    return [with_winners(ScoreTable(caption, headings, rows, [note] if named else []))]


def _scores(evidence: Evidence, metrics: list[str]) -> pd.DataFrame:
    """With each of `KEYS` as text. A cell averages over `replicate` alone."""
    scores = evidence.scores(metrics)
    scores = scores.assign(
        method=[result.labels["method"] for result in scores["result"]],
        settings=scores["settings"].map(json.dumps),
    )
    scores = scores.drop_duplicates(["run_id", "method", "settings", "metric"])  # of several parts
    scores = pd.concat(with_variants(rows) for _, rows in scores.groupby("dataset", sort=False))
    scores = scores.fillna({"shift": "none"})
    scores = scores.assign(**{key: scores[key].astype("string").fillna("") for key in KEYS})
    scores["replicate"] = scores.groupby(["seed", "split"], dropna=False).ngroup()
    has_two_recipes = scores.groupby("method")["recipe"].transform("nunique") > 1
    return scores.assign(recipe=scores["recipe"].where(has_two_recipes, ""))


def _with_followers(keys: list[Any], scores: pd.DataFrame) -> list[str]:
    followers = [key for key, leader in FOLLOWS.items() if leader in keys and any(scores[key])]
    return [*keys, *followers]


def _varies(scores: pd.DataFrame, key: str, columns: list[str]) -> bool:
    return len(set(_labels(scores, [*columns, key]))) > len(set(_labels(scores, columns)))


def _labels(scores: pd.DataFrame, keys: list[str]) -> Iterator[tuple[str, ...]]:
    return map(tuple, scores[keys].to_numpy())


def _cells(
    evidence: Evidence, id: str, runs: pd.DataFrame | None, every: pd.DataFrame
) -> list[Cell | None]:
    """Their mean and, if the table has a baseline, their difference from it."""
    assert evidence.exhibit.request is not None
    baseline = evidence.exhibit.request.baseline
    if runs is None:
        return [None] * (1 + bool(baseline))
    mean = Cell.mean(id, evidence.measure(runs["metric"].iloc[0]), runs, "seeds or splits")
    if not baseline:
        return [mean]
    same = [key for key in (*KEYS, "metric") if FOLLOWS.get(key, key) not in baseline]
    wanted = runs.iloc[0][same].to_dict() | {key: str(value) for key, value in baseline.items()}
    if "backbone" in baseline:  # whose settings are in the setup too
        wanted.pop("setup", None)
    others = every[(every[list(wanted)] == pd.Series(wanted)).all(axis=1)]
    if others.index.isin(runs.index).any():
        return [mean, None]
    if any(is_alike := others["setup"] == runs["setup"].iloc[0]):
        others = others[is_alike]
    pairs = paired(runs, others.drop_duplicates("replicate"), [])
    if pairs.empty:
        return [mean, None]
    how = "less the baseline's: mean over seeds or splits, with its 95% interval"
    return [mean, difference(evidence, f"{id}-difference", mean.measure, pairs, how)]

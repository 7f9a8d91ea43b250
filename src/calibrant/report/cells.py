"""From tidy scores to cells: one number each, which knows the runs behind it."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd

from calibrant.registry.catalogue import Entry
from calibrant.report.variants import with_variants
from calibrant.store.scores import read_scores
from calibrant.studies.plan import Plan
from calibrant.studies.runs import digest

# The columns that name a table's row, and the one that a row averages over.
KEYS = {
    "networks": ["backbone", "loss", "setup", "method", "recipe", "variant"],
    "gps": ["setup", "inducing", "method", "recipe", "variant"],
}
REPLICATES = {"networks": "seed", "gps": "split"}


@dataclass(frozen=True)
class Cell:
    id: str
    metric: Entry
    value: float  # the mean over finished runs, or NaN if none finished
    stderr: float  # NaN with fewer than two
    runs: tuple[str, ...]
    failed: int
    decimals: int

    @property
    def text(self) -> str:
        if self.failed == len(self.runs):
            return "failed"
        scale, digits = 100 if self.metric.percent else 1, self.decimals
        text = f"{scale * self.value:.{digits}f}"
        if math.isfinite(self.stderr):
            text += f" ± {scale * self.stderr:.{digits}f}"
        return text + (f" ({self.failed} of {len(self.runs)} failed)" if self.failed else "")


@dataclass(frozen=True)
class Row:
    labels: dict[str, Any]
    cells: list[Cell]


@dataclass(frozen=True)
class View:
    """One data set's scores, with the columns `setup` and `variant` that tell namesakes apart."""

    dataset: str
    task: str
    scores: pd.DataFrame
    metrics: dict[str, Entry]

    @property
    def kind(self) -> str:
        has_splits = self.task == "regression" or self.scores["split"].notna().any()
        return "gps" if has_splits else "networks"

    @property
    def replicate(self) -> str:
        """Empty if there is nothing to average, as for a fixed test set or a user's own logits."""
        return REPLICATES[self.kind] if self.scores[REPLICATES[self.kind]].nunique() > 1 else ""

    @property
    def keys(self) -> list[str]:
        return [key for key in KEYS[self.kind] if any(self.scores[key].dropna() != "")]

    def rows(self) -> list[Row]:
        scores = self.scores
        if self.kind == "gps":
            scores = scores.sort_values("inducing", kind="stable")
        rows = []
        for values, group in scores.groupby(self.keys, sort=False, dropna=False):
            labels = {k: "" if pd.isna(v) else v for k, v in zip(self.keys, values, strict=True)}
            by_metric = group.groupby("metric", sort=False)
            rows.append(Row(labels, [self._cell(labels, name, runs) for name, runs in by_metric]))
        return rows

    def _cell(self, labels: dict[str, Any], metric: str, runs: pd.DataFrame) -> Cell:
        parts = [_id_part(key, label) for key, label in labels.items() if label != ""]
        values = runs.loc[runs["status"] == "done", "value"]
        finite = values.map(math.isfinite).all()
        return Cell(
            id="/".join([self.dataset, *parts, metric]),
            metric=self.metrics[metric],
            value=float(values.mean(skipna=False)),
            stderr=float(values.sem()) if finite else math.nan,
            runs=tuple(runs["run_id"]),
            failed=len(runs) - len(values),
            decimals=self._decimals[metric],
        )

    @cached_property
    def _decimals(self) -> dict[str, int]:
        """The same down a column, and enough for three significant figures of its median."""
        medians = self.scores["value"].abs().groupby(self.scores["metric"]).median()
        small = {m: max(4, 2 - math.floor(math.log10(v))) for m, v in medians.items() if 0 < v < 1}
        small |= {m: 4 for m in medians.index if m.endswith("_calibration")}  # may be all but 0
        return {m: 2 if entry.percent else small.get(m, 3) for m, entry in self.metrics.items()}


def views(plan: Plan) -> list[View]:
    found = []
    scores = read_scores(plan.layout.scores)
    for (dataset, task), rows in scores.groupby(["dataset", "task"], sort=False):
        metrics = {name: plan.catalogue.find("metric", name) for name in rows["metric"].unique()}
        found.append(View(dataset, task, with_variants(rows), metrics))
    return found


def _id_part(key: str, label: Any) -> str:
    if key in ("setup", "variant"):
        return digest(label)[:6]
    return f"m{label}" if key == "inducing" else label

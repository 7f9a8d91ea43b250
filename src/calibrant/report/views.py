"""One data set's scores, and its tables."""

import math
from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import pandas as pd

from calibrant.config.published import dataset_notes
from calibrant.registry.catalogue import Entry
from calibrant.report.grid import Cell, Measure, Row, RunScore, ScoreTable, with_winners
from calibrant.report.headings import by_table, heading
from calibrant.runtime.digest import digest

# The columns that name a table's row, and the one that a row averages over.
KEYS = {
    "networks": ["backbone", "loss", "setup", "method", "recipe", "variant"],
    "gps": ["setup", "inducing", "method", "recipe", "variant"],
}
REPLICATES = {"networks": "seed", "gps": "split"}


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

    def tables(self) -> list[ScoreTable]:
        """The main table, then the further ones."""
        rows, tables = self.rows(), []
        over = self.replicate and f", as mean ± standard error over {self.replicate}s"
        for title, metrics in by_table(self.metrics).items():
            places = [list(self.metrics).index(metric.name) for metric in metrics]
            narrowed = [replace(row, cells=[row.cells[n] for n in places]) for row in rows]
            caption = f"{self.dataset}: test scores{over}. {title and f'{title}.'}".strip()
            notes = [] if title else dataset_notes(self.dataset)
            tables.append(ScoreTable(caption, list(map(heading, metrics)), narrowed, notes, title))
        # Splits differ by more than models do, so means over different numbers are no rivals.
        return [with_winners(table, ["runs"] if self.kind == "gps" else []) for table in tables]

    def rows(self) -> list[Row]:
        """With a cell for each of `metrics`."""
        scores, keys = self.scores, self.keys
        if self.kind == "gps":
            scores = scores.sort_values("inducing", kind="stable")
        over = f"{self.replicate or 'run'}s"
        groups: dict[tuple[Any, ...], dict[str, list[RunScore]]] = {}
        # By hand, since a large study has a hundred thousand cells.
        names = zip(*(scores[key].astype(object).fillna("") for key in keys), strict=True)
        columns = (scores[column] for column in ("metric", "run_id", "status", "value"))
        for values, metric, *outcome in zip(names, *columns, strict=True):
            groups.setdefault(values, defaultdict(list))[metric].append(RunScore(*outcome))
        rows = []
        for values, by_metric in groups.items():
            labels = dict(zip(keys, values, strict=True))
            parts = list(filter(None, map(id_part, keys, values)))
            cells: list[Cell | None] = [
                Cell.mean("/".join([self.dataset, *parts, name]), measure, by_metric[name], over)
                for name, measure in self.measures.items()
            ]
            rows.append(Row(labels, cells, {"runs": max(map(len, by_metric.values()))}))
        return rows

    @cached_property
    def measures(self) -> dict[str, Measure]:
        """A column has the decimals for three significant figures of its median."""
        medians = self.scores["value"].abs().groupby(self.scores["metric"]).median()
        small = {m: max(4, 2 - math.floor(math.log10(v))) for m, v in medians.items() if 0 < v < 1}
        small |= {m: 4 for m in medians.index if m.endswith("_calibration")}  # may be all but 0
        return {m: Measure.of(entry, small.get(m, 3)) for m, entry in self.metrics.items()}


def id_part(key: str, label: Any) -> str:
    if label == "":
        return ""
    if key in ("setup", "variant"):
        return digest(label)[:6]
    return f"m{label}" if key == "inducing" else label

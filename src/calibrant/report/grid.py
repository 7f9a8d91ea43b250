"""A table: labelled rows of cells, each one number that knows the runs behind it."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import pandas as pd

from calibrant.registry.catalogue import Entry
from calibrant.report.headings import heading, numeral, sign_of

REHEARSAL = "REHEARSAL on stand-in data: its numbers mean nothing."


@dataclass(frozen=True)
class Measure:
    """What a cell holds, and how it is shown."""

    name: str
    heading: str
    scale: float = 1  # from the stored unit to the shown one
    decimals: int = 3
    sign: int = 0  # +1 if higher is better, −1 if lower is, and 0 if neither

    @classmethod
    def of(cls, metric: Entry, decimals: int = 3) -> "Measure":
        shown = (100, 2) if metric.percent else (1, decimals)
        return cls(metric.name, heading(metric), *shown, sign_of(metric))

    def text(self, value: float, sign: str = "") -> str:
        return numeral(self.scale * value, self.decimals, sign)


class RunScore(NamedTuple):
    run_id: str
    status: str
    value: float


@dataclass(frozen=True)
class Published:
    value: float  # in the stored unit
    printed: str
    caveat: str = ""  # why ours is not comparable with it, if it is not
    erratum: str = ""


@dataclass(frozen=True)
class Cell:
    id: str
    measure: Measure
    value: float  # NaN if no run has finished
    how: str  # the aggregation, in words
    runs: tuple[str, ...]
    failed: int = 0
    waiting: int = 0
    stderr: float = math.nan
    interval: tuple[float, float] = (math.nan, math.nan)  # where there is no stderr
    published: Published | None = None
    is_best: bool = False  # and so is set in bold
    scores: tuple[float, ...] = ()  # each run's own, where the value is their mean

    @classmethod
    def mean(
        cls, id: str, measure: Measure, scores: Sequence[RunScore] | pd.DataFrame, over: str
    ) -> "Cell":
        """`over` names what the scores differ in, in the plural."""
        if isinstance(scores, pd.DataFrame):
            scores = list(map(RunScore, *(scores[field] for field in RunScore._fields)))
        statuses = [score.status for score in scores]
        done = [score.value for score in scores if score.status == "done"]
        mean, stderr = sum(done) / len(done) if done else math.nan, math.nan
        if len(done) > 1 and math.isfinite(mean):
            stderr = math.hypot(*(v - mean for v in done)) / math.sqrt(len(done) * (len(done) - 1))
        how = f"mean ± standard error over {over}" if len(scores) > 1 else "one run's score"
        runs = tuple(score.run_id for score in scores)
        own = tuple(score.value for score in scores) if len(done) > 1 else ()
        failed, waiting = statuses.count("failed"), statuses.count("waiting")
        return cls(id, measure, mean, how, runs, failed, waiting, stderr, scores=own)

    @classmethod
    def of_runs(
        cls, id: str, measure: Measure, runs: pd.DataFrame, value: float, how: str
    ) -> "Cell":
        """A value that was found from the runs that have these `run_id` and `status`."""
        failed, waiting = (list(runs["status"]).count(status) for status in ("failed", "waiting"))
        return cls(id, measure, float(value), how, tuple(runs["run_id"]), failed, waiting)

    @classmethod
    def of_values(
        cls, id: str, measure: Measure, runs: pd.DataFrame, values: pd.Series, how: str
    ) -> "Cell":
        """As `of_runs`, with the mean and standard error of those `values` that are known."""
        values = values.astype(float).dropna()
        stderr = float(values.sem()) if all(map(math.isfinite, values)) else math.nan
        return replace(cls.of_runs(id, measure, runs, values.mean(), how), stderr=stderr)

    @property
    def is_whole(self) -> bool:
        return not (math.isnan(self.value) or self.failed or self.waiting)

    @property
    def is_empty(self) -> bool:
        return math.isnan(self.value) and bool(self.failed or self.waiting or not self.runs)

    @property
    def text(self) -> str:
        if self.is_empty:
            return "failed" if self.failed else "not run"
        text = self.measure.text(self.value)
        if math.isfinite(self.stderr):
            text += f" ± {self.measure.text(self.stderr)}"
        if math.isfinite(sum(self.interval)):
            text += f" [{', '.join(map(self.measure.text, self.interval))}]"
        gaps = {"failed": self.failed, "not run": self.waiting}
        said = ", ".join(f"{n} of {len(self.runs)} {what}" for what, n in gaps.items() if n)
        return f"{text} ({said})" if said else text

    @property
    def difference(self) -> float:
        """Ours less the published value, or NaN where that would mislead."""
        if not self.published or self.published.caveat or not self.is_whole:
            return math.nan
        return self.value - self.published.value

    @property
    def difference_text(self) -> str:
        if not self.published or self.is_empty:
            return ""
        if math.isnan(self.difference):
            return "not comparable" if self.published.caveat else "incomplete"
        return self.measure.text(self.difference, "+")


@dataclass(frozen=True)
class Row:
    labels: dict[str, Any]
    cells: list[Cell | None]  # one for each column
    after: dict[str, Any] = field(default_factory=dict)  # labels to the right of the cells


@dataclass(frozen=True)
class Slot:
    """What stands at one place of a table."""

    text: str
    cell: Cell | None = None
    is_number: bool = False

    @property
    def is_bold(self) -> bool:
        return bool(self.cell and self.cell.is_best)


@dataclass(frozen=True)
class ScoreTable:
    caption: str
    columns: list[str]
    rows: list[Row]
    notes: Sequence[str] = ()
    title: str = ""  # of a further table, which the report folds away

    @property
    def cells(self) -> list[tuple[Row, Cell]]:
        return [(row, cell) for row in self.rows for cell in row.cells if cell]

    @property
    def naming_column(self) -> int:
        """That of the label which a page keeps in view: the method's, or else the first."""
        labels = list(self.rows[0].labels) if self.rows else []
        return labels.index("method") if "method" in labels else 0

    def further_names(self) -> list[str]:
        """For each row, its other labels that vary. A narrow page keeps those in view too."""
        labels = pd.DataFrame([row.labels for row in self.rows], dtype=str)
        others = labels.drop(columns=labels.columns[self.naming_column :][:1])
        varying = others.loc[:, others.nunique() > 1]
        return [", ".join(filter(None, own)) for own in varying.to_numpy()]

    @property
    def all_notes(self) -> list[str]:
        """Its own, then why cells are not comparable, then the errata by their marks."""
        published = [cell.published for _, cell in self.cells if cell.published]
        caveats = dict.fromkeys(f"Not comparable: {p.caveat}" for p in published if p.caveat)
        errata = [f"({mark}) Erratum: {text}" for text, mark in self._marks.items()]
        return [*self.notes, *caveats, *errata]

    def lines(self) -> list[list[Slot]]:
        """The headings, then the rows. A column with published values is three."""
        if not self.rows:
            return [[Slot("Not run")]]
        columns = zip(*(row.cells for row in self.rows), strict=True)
        compared = [any(cell and cell.published for cell in column) for column in columns]
        first, marks = self.rows[0], self._marks
        headings = [Slot(key[0].upper() + key[1:]) for key in first.labels]
        for name, is_compared in zip(self.columns, compared, strict=True):
            names = [name, "Published", "Difference"] if is_compared else [name]
            headings += [Slot(text, is_number=True) for text in names]
        for key, value in first.after.items():
            headings.append(Slot(key[0].upper() + key[1:], is_number=isinstance(value, int)))
        lines = [headings]
        for row in self.rows:
            line = [Slot(str(label)) for label in row.labels.values()]
            for cell, is_compared in zip(row.cells, compared, strict=True):
                line.append(Slot(cell.text if cell else "", cell, True))
                if is_compared:
                    line += [Slot(text, is_number=True) for text in _beside(cell, marks)]
            line += [Slot(str(v), is_number=isinstance(v, int)) for v in row.after.values()]
            lines.append(line)
        return lines

    @property
    def _marks(self) -> dict[str, str]:
        errata = dict.fromkeys(cell.published.erratum for _, cell in self.cells if cell.published)
        return dict(zip(filter(None, errata), "abcdefghijklmnopqrstuvwxyz", strict=False))


def with_winners(table: ScoreTable, within: Sequence[str] = ("dataset", "shift")) -> ScoreTable:
    """Marks each column's best whole cell, among the rows that share those labels."""
    rivals: dict[tuple[Any, ...], list[Cell]] = defaultdict(list)
    for row in table.rows:
        group = tuple(map((row.labels | row.after).get, within))
        for column, cell in enumerate(row.cells):
            if cell and cell.measure.sign and cell.is_whole:
                rivals[column, group].append(cell)
    winners = set()
    for cells in rivals.values():
        scores = [cell.measure.sign * cell.value for cell in cells]
        if min(scores) < (best := max(scores)):
            winners |= {cell.id for cell, own in zip(cells, scores, strict=True) if own == best}

    def marked(cell: Cell | None) -> Cell | None:
        return replace(cell, is_best=True) if cell and cell.id in winners else cell

    rows = [replace(row, cells=list(map(marked, row.cells))) for row in table.rows]
    among = " of its group of rows" if len({group for _, group in rivals}) > 1 else ""
    note = f"Bold is the best score{among}, though its lead may be noise."
    return replace(table, rows=rows, notes=[*table.notes, note] if winners else table.notes)


def _beside(cell: Cell | None, marks: dict[str, str]) -> tuple[str, str]:
    if not cell or not cell.published:
        return "", ""
    mark = f" ({marks[cell.published.erratum]})" if cell.published.erratum else ""
    return cell.published.printed + mark, cell.difference_text

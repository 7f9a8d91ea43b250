"""Each data set's table, as Markdown, LaTeX and CSV."""

import re
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from calibrant.registry.catalogue import Entry
from calibrant.report.cells import Row, View, views
from calibrant.report.headings import by_table, heading
from calibrant.store.files import write_atomically
from calibrant.studies.plan import Plan
from calibrant.studies.published import dataset_notes

LATEX_ESCAPES = str.maketrans(
    {character: "\\" + character for character in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "±": r"$\pm$"}
)


@dataclass(frozen=True)
class Table:
    view: View
    title: str  # empty for the main table
    metrics: list[Entry]
    rows: list[Row]

    @property
    def caption(self) -> str:
        over = self.view.replicate and f", as mean ± standard error over {self.view.replicate}s"
        return f"{self.view.dataset}: test scores{over}. {self.title and f'{self.title}.'}".strip()

    @property
    def notes(self) -> list[str]:
        return [] if self.title else dataset_notes(self.view.dataset)

    @property
    def headings(self) -> list[str]:
        names = [key.capitalize() for key in self.view.keys]
        return [*names, *map(heading, self.metrics), "Runs"]

    def lines(self) -> list[list[str]]:
        """The headings, then the rows."""
        body = [
            [
                *map(str, row.labels.values()),
                *(c.text for c in row.cells),
                str(len(row.cells[0].runs)),
            ]
            for row in self.rows
        ]
        return [self.headings, *body]

    def alignment(self, left: str, right: str) -> list[str]:
        return [left] * len(self.view.keys) + [right] * (len(self.metrics) + 1)


def tables_of(view: View) -> list[Table]:
    """The main table, then the further ones."""

    def narrowed(row: Row, metrics: list[Entry]) -> Row:
        cells = {cell.metric: cell for cell in row.cells}
        return Row(row.labels, [cells[metric] for metric in metrics])

    rows = view.rows()
    return [
        Table(view, title, metrics, [narrowed(row, metrics) for row in rows])
        for title, metrics in by_table(view.metrics).items()
    ]


def write_tables(plan: Plan) -> list[Path]:
    paths = []
    for view in views(plan):
        tables = tables_of(view)
        texts = {"md": "\n".join(map(markdown, tables)), "tex": "\n".join(map(latex, tables))}
        for suffix, text in (texts | {"csv": csv(tables)}).items():
            paths.append(plan.layout.tables / f"{view.dataset}.{suffix}")
            write_atomically(paths[-1], text)
    return paths


def markdown(table: Table) -> str:
    def escape(text: str) -> str:
        return re.sub(r"([\\`*_\[\]<>|&$~])", r"\\\1", text)

    headings, *body = ([escape(text) for text in line] for line in table.lines())
    lines = [f"| {' | '.join(line)} |" for line in [headings, table.alignment("---", "--:"), *body]]
    notes = [f"{escape(note)}\n" for note in table.notes]
    return "\n".join([escape(table.caption), "", *lines, "", *notes])


def latex(table: Table) -> str:
    """A `table` environment that needs no package."""
    headings, *body = (
        " & ".join(text.translate(LATEX_ESCAPES) for text in line) + r" \\"
        for line in table.lines()
    )
    lines = [
        r"\begin{table}",
        r"\centering\scriptsize\setlength{\tabcolsep}{3pt}",
        rf"\caption{{{table.caption.translate(LATEX_ESCAPES)}}}",
        rf"\begin{{tabular}}{{{''.join(table.alignment('l', 'r'))}}}",
        *[r"\hline", headings, r"\hline", *body, r"\hline"],
        r"\end{tabular}",
        *(rf"\par\smallskip {note.translate(LATEX_ESCAPES)}" for note in table.notes),
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"


def csv(tables: list[Table]) -> str:
    """One line for each cell, unrounded and in the units of the score file."""
    cells = [
        {"cell": cell.id, "dataset": table.view.dataset, **row.labels}
        | {"metric": cell.metric.name, "value": cell.value, "stderr": cell.stderr}
        | {"runs": len(cell.runs), "failed": cell.failed, "run_ids": " ".join(cell.runs)}
        for table in tables
        for row in table.rows
        for cell in row.cells
    ]
    return pd.DataFrame(cells).to_csv(index=False, lineterminator="\n")

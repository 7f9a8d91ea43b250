"""Tables as Markdown, LaTeX and CSV."""

import re
import unicodedata
from dataclasses import replace
from itertools import pairwise

import pandas as pd
from pylatexenc.latexencode import unicode_to_latex

from calibrant.report.grid import ScoreTable, Slot
from calibrant.runtime.text import one_line, spelt_out
from calibrant.store.exports import inert

ROWS_ON_A_PAGE, CHARACTERS_IN_A_LINE = 55, 140
CENTRED = r"\makebox[\linewidth]"  # into both margins alike
SHRUNK = (  # to the width of the text, in a document that loads graphicx
    r"\providecommand{\resizebox}[3]{\makebox[\linewidth]{#3}}"
    r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}"
)
# For other characters, pylatexenc gives commands that only some package defines.
NEEDS_NO_PACKAGE = re.compile("(?![«»¸ÐÞðþĄąĐđĘęĮįŉŊŋŲų])[ -žΑ-ΡΣ-Ωα-ω–—‘’“”…€−≤≥]")
# It leaves most of these as they are, and LaTeX would misread them.
ESCAPES = {"|": r"\textbar{}", "[": "{[}", "*": "{*}", '"': r"\texttt{\char34}", "`": r"\`{}"}


def markdown(table: ScoreTable) -> str:
    def escape(text: str) -> str:
        return re.sub(r"([\\`*_\[\]<>|&$~])", r"\\\1", one_line(text))

    places = table.lines()
    headings, *body = (
        [f"**{escape(p.text)}**" if p.is_bold else escape(p.text) for p in line] for line in places
    )
    alignment = ["--:" if place.is_number else "---" for place in places[0]]
    lines = [f"| {' | '.join(line)} |" for line in [headings, alignment, *body]]
    notes = [f"{escape(note)}\n" for note in table.all_notes]
    return "\n".join([escape(table.caption), "", *lines, "", *notes])


def latex(table: ScoreTable) -> str:
    """`table` environments that need no package, as many as keep each on its page."""
    if table.label:
        return _environment(table, table.caption)
    pages = [
        replace(narrow, rows=narrow.rows[start : start + ROWS_ON_A_PAGE])
        for narrow in _side_by_side(table)
        for start in range(0, len(table.rows) or 1, ROWS_ON_A_PAGE)
    ]
    if len(pages) == 1:
        return _environment(table, table.caption)
    # LaTeX can hold back only so many tables.
    return "".join(
        _environment(page, f"{table.caption} Part {number} of {len(pages)}.") + "\\clearpage\n"
        for number, page in enumerate(pages, 1)
    )


def as_latex(text: str) -> str:
    """Any text, for pdflatex with no package. A character that its fonts lack is spelt out."""
    characters = unicodedata.normalize("NFC", one_line(text))
    plain = "".join(c if NEEDS_NO_PACKAGE.match(c) else spelt_out(c) for c in characters)
    escaped = "".join(ESCAPES.get(c) or unicode_to_latex(c) for c in plain)
    return re.sub("-(?=-)", "-{}", escaped)  # or they would join into a dash


def _side_by_side(table: ScoreTable) -> list[ScoreTable]:
    """Its columns in groups that are narrow enough, each with the rows' labels."""

    def narrowed(start: int, stop: int) -> ScoreTable:
        rows = [replace(row, cells=row.cells[start:stop]) for row in table.rows]
        return replace(table, columns=table.columns[start:stop], rows=rows)

    def width(part: ScoreTable) -> int:
        columns = zip(*part.lines(), strict=True)
        return sum(2 + max(len(place.text) for place in column) for column in columns)

    if width(table) <= CHARACTERS_IN_A_LINE:
        return [table]
    starts = [0]
    for column in range(1, len(table.columns)):
        if width(narrowed(starts[-1], column + 1)) > CHARACTERS_IN_A_LINE:
            starts.append(column)
    return [narrowed(*ends) for ends in pairwise([*starts, len(table.columns)])]


def _environment(table: ScoreTable, caption: str) -> str:
    def text(place: Slot) -> str:
        return rf"\textbf{{{as_latex(place.text)}}}" if place.is_bold else as_latex(place.text)

    places = table.lines()
    headings, *body = (" & ".join(map(text, line)) + r" \\" for line in places)
    alignment = "".join("r" if place.is_number else "l" for place in places[0])
    label = rf"\label{{{table.label}}}" if table.label else ""
    lines = [
        r"\begin{table}",
        r"\centering\scriptsize\setlength{\tabcolsep}{3pt}",
        rf"\caption{{{as_latex(caption)}}}{label}\smallskip",
        rf"{SHRUNK if label else CENTRED}{{\begin{{tabular}}{{{alignment}}}",
        *[r"\hline", headings, r"\hline", *body, r"\hline"],
        r"\end{tabular}}",
        *(rf"\par\smallskip {as_latex(note)}" for note in table.all_notes),
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"


def csv(tables: list[ScoreTable], source: str = "measured") -> str:
    """One line for each cell, unrounded and in the units of the score file."""
    lines = [
        {"cell": cell.id, **row.labels, **row.after}
        | {"metric": cell.measure.name, "value": cell.value, "stderr": cell.stderr}
        | dict(zip(("low", "high"), cell.interval, strict=True))
        | {"published": cell.published and cell.published.value, "difference": cell.difference}
        | {"not_comparable": cell.published and cell.published.caveat}
        | {"runs": len(cell.runs), "failed": cell.failed, "waiting": cell.waiting}
        | {"source": source, "aggregation": cell.how, "run_ids": " ".join(cell.runs)}
        for table in tables
        for row, cell in table.cells
    ]
    frame = pd.DataFrame(lines, columns=None if lines else ["cell", "value"])
    return frame.map(inert).to_csv(index=False, lineterminator="\n")

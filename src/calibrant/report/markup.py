"""Tables as Markdown, LaTeX and CSV."""

import re
import unicodedata

import pandas as pd
from pylatexenc.latexencode import unicode_to_latex

from calibrant.report.grid import ScoreTable, Slot
from calibrant.runtime.text import one_line, spelt_out
from calibrant.store.exports import inert

ROWS_ON_A_PAGE = 55
SHRUNK = (  # to the width of the text, in a document that loads graphicx
    r"\providecommand{\resizebox}[3]{\makebox[\linewidth]{#3}}"
    r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}"
)
AS_A_TABLE = r"\expandafter\def\csname @captype\endcsname{table}"  # numbers a caption with no float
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


def latex(table: ScoreTable, label: str) -> str:
    """One table that needs no package. It is a float, unless it must run on over several pages."""
    starts = range(0, len(table.rows) or 1, ROWS_ON_A_PAGE)
    headings, *body = table.lines()
    first, *further = (_tabular(headings, body[start : start + ROWS_ON_A_PAGE]) for start in starts)
    opening = rf"\caption{{{as_latex(table.caption)}}}\label{{tab:{label}}}\smallskip{first}"
    begin, end = r"\begin{table}", r"\end{table}"
    if further:  # longtable needs a package, and cannot shrink a wide table
        begin, end = rf"\begin{{center}}{AS_A_TABLE}", r"\end{center}"
        opening = rf"\parbox{{\linewidth}}{{\centering{opening}}}"  # which no page can break
    parts = [opening, *further, *map(as_latex, table.all_notes)]
    style = r"\centering\scriptsize\setlength{\tabcolsep}{3pt}"
    return "\n".join([begin, style, "\n\\par\\smallskip ".join(parts), end, ""])


def as_latex(text: str) -> str:
    """Any text, for pdflatex with no package. A character that its fonts lack is spelt out."""
    characters = unicodedata.normalize("NFC", one_line(text))
    plain = "".join(c if NEEDS_NO_PACKAGE.match(c) else spelt_out(c) for c in characters)
    escaped = "".join(ESCAPES.get(c) or unicode_to_latex(c) for c in plain)
    return re.sub("-(?=-)", "-{}", escaped)  # or they would join into a dash


def _tabular(headings: list[Slot], body: list[list[Slot]]) -> str:
    def text(place: Slot) -> str:
        return rf"\textbf{{{as_latex(place.text)}}}" if place.is_bold else as_latex(place.text)

    head, *rows = (" & ".join(map(text, line)) + r" \\" for line in [headings, *body])
    alignment = "".join("r" if place.is_number else "l" for place in headings)
    begin, end = rf"{SHRUNK}{{\begin{{tabular}}{{{alignment}}}", r"\end{tabular}}"
    return "\n".join([begin, r"\hline", head, r"\hline", *rows, r"\hline", end])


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

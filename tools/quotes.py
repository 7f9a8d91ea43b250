"""The manual's quotations from results/reference/. A comment names the cell of each.

    In a sentence:      2.726<!-- power/m5/batgp/tuned/nll -->
    From another column of the cell's CSV:   9 of 9<!-- claims/batgp-svgp/all/nll wins -->
    Above a table:      <!-- cells: {0}/m{1}/{column}/tuned/nll -->

{0} is a row's first entry, and {column} is the `code` in a heading. A column headed Published or
Networks is of the cell to its left. A figure may be followed by ± its standard error, or by
[its, interval]. tools/counts.py has further cells.
"""

import re
from pathlib import Path

import pandas as pd

CHECKOUT = Path(__file__).parents[1]
REFERENCE = CHECKOUT / "results/reference"
PAGES = [CHECKOUT / "README.md", *sorted((CHECKOUT / "docs").rglob("*.md"))]

NUMBER = r"[−+]?\d+(?:\.\d+)?"
FIGURE = rf"{NUMBER}(?: ± {NUMBER}| \[{NUMBER}, {NUMBER}\])?"
IN_A_SENTENCE = re.compile(rf"(\d+ of \d+|{FIGURE})(%?<!-- (\S+)(?: (\w+))? -->)")
TABLE = re.compile(r"(?<=<!-- cells: )(\S+)( -->\n\n)((?:\|.*\n)+)")
IN_PERCENT = ("accuracy", "confidence", "coverage", "ece", "unfamiliar")
BESIDE = ("Published", "Networks")


def cells_in(results: Path) -> pd.DataFrame:
    tables = [pd.read_csv(path, index_col="cell") for path in (results / "tables").glob("*.csv")]
    return pd.concat([table for table in tables if len(table)])


def requoted(page: str, cells: pd.DataFrame) -> str:
    """With every figure as its cell has it, to the decimals that the page gives."""

    def in_a_sentence(found: re.Match[str]) -> str:
        return _figure(found[1], cells.loc[found[3]], found[4] or "value") + found[2]

    page = IN_A_SENTENCE.sub(in_a_sentence, page)
    return TABLE.sub(lambda found: found[1] + found[2] + _table(found[3], found[1], cells), page)


def without_quotations(page: str) -> str:
    """What is left to the writer."""

    def rest(found: re.Match[str]) -> str:
        headings, _, *rows = map(_entries, found[3].splitlines())
        # The entries that name a row's cells are checked by that, as are the headings' codes.
        named = set(map(int, re.findall(r"{(\d)}", found[1])))
        free = [n for n, h in enumerate(headings) if n not in named and not _is_quoted(h)]
        return " ".join(["-->", *(row[n] for row in [headings, *rows] for n in free), "\n"])

    return TABLE.sub(rest, IN_A_SENTENCE.sub("", page))


def _table(text: str, pattern: str, cells: pd.DataFrame) -> str:
    headings, rule, *rows = text.splitlines()
    lines = [headings, rule]
    for entries in map(_entries, rows):
        labels = [entry.replace("`", "").replace(" ", "-") for entry in entries]
        for place, heading in enumerate(_entries(headings)):
            if code := re.search("`(.+?)`", heading):
                id = pattern.format(*labels, column=code[1])
            if _is_quoted(heading) and entries[place]:
                column = "value" if code else heading.lower()
                entries[place] = _figure(entries[place], cells.loc[id], column)
        lines.append("|" + "".join(f" {entry} |" if entry else " |" for entry in entries))
    return "\n".join(lines) + "\n"


def _is_quoted(heading: str) -> bool:
    return "`" in heading or heading in BESIDE


def _entries(line: str) -> list[str]:
    return [entry.strip() for entry in line.split("|")[1:-1]]


def _figure(written: str, cell: pd.Series, column: str) -> str:
    if " of " in written:
        return " ".join(cell[column].split()[:3])
    scale = 100 if cell["metric"].startswith(IN_PERCENT) and column in ("value", "published") else 1
    values = iter(cell[[column, "stderr"] if "±" in written else [column, "low", "high"]])
    sign = "+" * ("+" in written)

    def number(found: re.Match[str]) -> str:
        decimals = len(found[0].partition(".")[2])
        if pd.isna(value := next(values)):
            raise ValueError(f"{cell.name} has no figure for {written}")
        return f"{scale * value:{sign}z.{decimals}f}".replace("-", "−")

    return re.sub(NUMBER, number, written)

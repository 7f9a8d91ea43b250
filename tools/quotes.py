"""The manual's quotations from results/reference/. A comment names the cell of each.

    In a sentence:   2.726<!-- power/m5/batgp/tuned/nll -->
    Above a table:   <!-- cells: {0}/m{1}/{column}/tuned/nll -->

{0} is a row's first entry, and {column} is the `code` in a heading. Columns without one are left
alone. A figure may be followed by ± its standard error, or by [its, interval].
"""

import re
from pathlib import Path

import pandas as pd

CHECKOUT = Path(__file__).parents[1]
REFERENCE = CHECKOUT / "results/reference"
PAGES = [CHECKOUT / "README.md", *sorted((CHECKOUT / "docs").rglob("*.md"))]

NUMBER = r"[−+]?\d+(?:\.\d+)?"
FIGURE = rf"{NUMBER}(?: ± {NUMBER}| \[{NUMBER}, {NUMBER}\])?"
IN_A_SENTENCE = re.compile(rf"({FIGURE})(%?<!-- (\S+) -->)")
TABLE = re.compile(r"(?<=<!-- cells: )(\S+)( -->\n\n)((?:\|.*\n)+)")
IN_PERCENT = ("accuracy", "confidence", "coverage", "ece")


def cells_in(results: Path) -> pd.DataFrame:
    tables = [pd.read_csv(path, index_col="cell") for path in (results / "tables").glob("*.csv")]
    return pd.concat([table for table in tables if len(table)])


def requoted(page: str, cells: pd.DataFrame) -> str:
    """With every figure as its cell has it, to the decimals that the page gives."""
    page = IN_A_SENTENCE.sub(lambda found: _figure(found[1], cells.loc[found[3]]) + found[2], page)
    return TABLE.sub(lambda found: found[1] + found[2] + _table(found[3], found[1], cells), page)


def _table(text: str, pattern: str, cells: pd.DataFrame) -> str:
    headings, rule, *rows = text.splitlines()
    columns = [re.search("`(.+?)`", heading) for heading in _entries(headings)]
    lines = [headings, rule]
    for entries in map(_entries, rows):
        labels = [entry.replace("`", "").replace(" ", "-") for entry in entries]
        for place, (column, entry) in enumerate(zip(columns, entries, strict=True)):
            if column and re.fullmatch(FIGURE, entry):
                cell = cells.loc[pattern.format(*labels, column=column[1])]
                entries[place] = _figure(entry, cell)
        lines.append("|" + "".join(f" {entry} |" if entry else " |" for entry in entries))
    return "\n".join(lines) + "\n"


def _entries(line: str) -> list[str]:
    return [entry.strip() for entry in line.split("|")[1:-1]]


def _figure(written: str, cell: pd.Series) -> str:
    scale = 100 if cell["metric"].startswith(IN_PERCENT) else 1
    values = iter(cell[["value", "stderr"] if "±" in written else ["value", "low", "high"]])
    sign = "+" * ("+" in written)

    def number(found: re.Match[str]) -> str:
        decimals = len(found[0].partition(".")[2])
        return f"{scale * next(values):{sign}z.{decimals}f}".replace("-", "−")

    return re.sub(NUMBER, number, written)

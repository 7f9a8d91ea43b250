"""Where a table starts among rows of cells, and what its columns are called."""

import re
from collections import Counter
from itertools import zip_longest

import pyarrow as pa
import pyarrow.compute as pc

from calibrant.data.formats.delimited import (
    PREAMBLE,
    Delimited,
    Numbered,
    as_column,
    filled,
    is_blank,
)
from calibrant.data.formats.limits import require_size
from calibrant.data.formats.sheet import Sheet, named, parse_number
from calibrant.errors import InputError


def sheet_of_text(text: Delimited, has_header: bool | None) -> Sheet:
    sheet = _regular_sheet(text, has_header)
    sheet = sheet or sheet_of_rows(text.rows(), "line", has_header, text.quotes_row_names)
    if not text.utf8[-1:].isspace():
        _refuse_a_cut_number(sheet)
    return sheet


def sheet_of_rows(
    numbered: Numbered, unit: str, has_header: bool | None, is_quoted: bool = False
) -> Sheet:
    rows = [(number, cells) for number, cells in numbered if not is_blank(cells)]
    if not rows:
        raise InputError("the file is empty. Export it again.")
    start, names, has_header = _header(rows, has_header)
    first_line, header = rows[start]
    body = [row for row in rows[start:] if row[1] != header or not has_header]
    is_wider = {len(cells) for _, cells in body} == {len(names) + 1}
    if has_header and is_wider and any(cells[-1] for _, cells in body):
        if not _are_row_names([cells[0].strip() for _, cells in body], is_quoted):
            raise InputError(
                f"the header has {len(names)} names, and every {unit} below it {len(names) + 1} "
                "cells. Add the missing name: first if the rows have names, as in R."
            )
        names = ["", *names]  # R leaves the column of row names out of the header
    require_size(len(body), len(names))
    needed = max(i + 1 for i, name in enumerate(names) if name)
    for number, cells in body:
        if len(cells) < needed or filled(cells[len(names) :]):
            remedy = "Was the file cut short? Complete that line, or remove it."
            if len(cells) > needed:
                remedy = "Does a cell hold the separator? Put that cell in quotes."
            elif all(len(other) < needed for _, other in body):
                remedy = "No row has as many, so remove the spare names from the header."
            raise InputError(
                f"{unit} {number} has {len(cells)} cells where the header has {needed}. {remedy}"
            )
    by_column = zip_longest(names, *(cells for _, cells in body), fillvalue="")
    kept = [
        (name, as_column(cells))
        for name, *cells in by_column
        if any(map(str.strip, cells)) or (name and has_header)
    ]
    blank = [
        number for number, cells in numbered if number > first_line and cells and is_blank(cells)
    ]
    return Sheet(named(kept), unit, [number for number, _ in body], blank, has_header)


def _regular_sheet(text: Delimited, has_header: bool | None) -> Sheet | None:
    """What `sheet_of_rows` would give, if every line below the header is plainly one whole row.

    Arrow reads those several times as fast as Python, in a fraction of the memory.
    """
    rows = [row for row in text.rows(2 * PREAMBLE + 1) if not is_blank(row[1])][:-1]
    if len(rows) < PREAMBLE:
        return None
    start, names, has_header = _header(rows, has_header)
    header_line, header = rows[start]
    skipped = header_line if has_header else header_line - 1
    require_size(text.line_count - skipped, len(names))
    if not (columns := text.columns(skipped, len(names))):
        return None

    def lengths(cells: pa.ChunkedArray) -> dict[str, int]:
        return pc.min_max(pc.binary_length(pc.utf8_trim_whitespace(cells))).as_py()

    # One such column shows that no row is blank, and that none repeats the header.
    if not any(
        lengths(cells)["min"] and not (has_header and pc.any(pc.starts_with(cells, name)).as_py())
        for name, cells in zip(header, columns, strict=True)
    ):
        return None
    pairs = zip(names, columns, strict=True)
    kept = [(name, c) for name, c in pairs if (name and has_header) or lengths(c)["max"]]
    return Sheet(named(kept), "line", range(skipped + 1, text.line_count + 1), [], has_header)


def _header(rows: Numbered, has_header: bool | None) -> tuple[int, list[str], bool]:
    """Which of the rows starts the table, the columns' names, and whether that row gave them."""
    start = _first_row_of_table([cells for _, cells in rows[: 2 * PREAMBLE]])
    _, cells = rows[start]
    if has_header or (has_header is None and _could_be_names(cells)):
        return start, [name.strip().removeprefix("# ") for name in cells], True
    return start, [str(number) for number in range(1, len(cells) + 1)], False


def _are_row_names(cells: list[str], is_quoted: bool) -> bool:
    """They count the rows, or are distinct words. Other numbers, such as years, may be a column."""
    if any(cells == [str(first + row) for row in range(len(cells))] for first in (0, 1)):
        return True
    are_words = all(
        re.search(r"[^\W\d_]", cell) and not re.match(r"[-+.\d]", cell) for cell in cells
    )
    return len(set(cells)) == len(cells) and (is_quoted or are_words)


def _could_be_names(cells: list[str]) -> bool:
    numbers = [parse_number(cell) for cell in cells if cell.strip()]
    return None in numbers or numbers == list(range(len(numbers)))  # as pandas numbers columns


def _first_row_of_table(rows: list[list[str]]) -> int:
    """A title fills fewer cells than a row. So may a header, but only above the rows' index."""
    usual, _ = Counter(map(filled, rows)).most_common(1)[0]
    width = max(map(len, rows))

    def is_table(cells: list[str]) -> bool:
        ends_in_names = len(cells) == width > 1 and filled(cells[-2:]) == 2
        return ends_in_names or filled(cells) >= min(usual, max(2, usual - 1))

    return next(i for i, cells in enumerate(rows) if is_table(cells))


def _refuse_a_cut_number(sheet: Sheet) -> None:
    """A file that ends inside its last number still parses, so only that number's length tells."""
    if len(sheet.lines) <= 20:
        return
    column = list(sheet.columns)[-1]
    cells = sheet.text(column)
    if len(cells[-1]) < min(map(len, cells[:-1])) - 1 and "." in cells[0]:
        raise InputError(
            f"{sheet.place(len(cells) - 1, column)}: the file seems cut short, in {cells[-1]!r}. "
            "Copy it again or, if it is whole, end it with a line break."
        )

"""The one reader of users' tables: Parquet, xlsx, and delimited text however it was saved.

It finds the header and the rows, and interprets no cell. `Sheet.numbers` does that on request,
so that ids and names stay as they were written.
"""

import gzip
import zlib
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain, count, zip_longest
from pathlib import Path
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from calibrant.data.cells import (
    PREAMBLE,
    Numbered,
    as_column,
    damaged,
    decode,
    filled,
    text_rows,
    xlsx_rows,
)
from calibrant.errors import InputError

DECIMAL_COMMA = r"(^|\D)0?,|,(\d{0,2}|\d{4,})(\D|$)|\d{4},|[eE]"  # cannot mark thousands
NO_BREAK_SPACE = "\N{NO-BREAK SPACE}"


@dataclass(frozen=True)
class Sheet:
    columns: dict[str, pa.ChunkedArray]
    unit: str  # what the file's own program calls a row
    lines: Sequence[int]  # the number of each row there
    blank: Sequence[int] = ()  # the numbers of rows that had nothing but separators
    has_header: bool = True  # without one, the columns are called 1, 2, 3 and so on

    @property
    def listed(self) -> str:
        return some([repr(name[:30]) for name in self.columns])

    def place(self, row: int, column: str | None = None) -> str:
        return f"{self.unit} {self.lines[row]}" + (f", column {column!r}" if column else "")

    def find(self, name: str) -> str | None:
        """The column of that name, or else the first to differ from it only in case."""
        alike = [column for column in self.columns if column.casefold() == name.casefold()]
        return name if name in self.columns else next(iter(alike), None)

    def take(self, rows: NDArray[np.int64]) -> Self:
        columns = {name: cells.take(rows) for name, cells in self.columns.items()}
        return replace(self, columns=columns, lines=[self.lines[row] for row in rows])

    def text(self, column: str) -> list[str]:
        return [
            "" if cell is None else str(cell).strip() for cell in self.columns[column].to_pylist()
        ]

    def numbers(
        self, columns: Sequence[str], remedy: str = "Correct it, or remove the row."
    ) -> NDArray[np.float64]:
        """(N, columns). A cell that is empty, or not a number, is refused by its place."""
        values = np.column_stack([self._parsed(column, remedy) for column in columns])
        with_comma = self._first(",", columns)
        # Alone, 1,200 may be over a thousand. Beside 0,25 it cannot be, and beside 0.25 who knows.
        if with_comma and (self._first(r"\.", columns) or not self._first(DECIMAL_COMMA, columns)):
            raise InputError(
                f"{with_comma}: the comma could mark decimals or thousands. Write every number "
                "with a decimal point, and without a mark for thousands."
            )
        return values

    def _parsed(self, column: str, remedy: str) -> NDArray[np.float64]:
        cells = self.columns[column]
        if not cells.null_count:
            with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
                return pc.cast(cells, pa.float64(), safe=False).to_numpy()
        values = np.empty(len(cells))
        for row, cell in enumerate(self.text(column)):
            if (value := parse_number(cell)) is None:
                found = repr(cell[:40]) if cell else "an empty cell"
                raise InputError(
                    f"{self.place(row, column)}: expected a number but found {found}. {remedy}"
                )
            values[row] = value
        return values

    def _first(self, pattern: str, columns: Sequence[str]) -> str | None:
        """The place of a cell of text that matches."""
        for column in columns:
            if (cells := self.columns[column]).type in (pa.string(), pa.large_string()):
                for row in pc.indices_nonzero(pc.match_substring_regex(cells, pattern))[:1]:
                    return self.place(row.as_py(), column)
        return None


def some(names: Sequence[str]) -> str:
    return ", ".join(names[:8]) + (f" and {len(names) - 8} more" if len(names) > 8 else "")


def parse_number(cell: str) -> float | None:
    """As people and spreadsheets write one: with a decimal comma, a true minus, or in percent."""
    plain = (
        cell.replace("−", "-").replace(",", ".").replace("∞", "inf").strip("' " + NO_BREAK_SPACE)
    )
    try:
        if "_" in plain:  # Python alone reads 1_0 as ten
            return None
        return float(plain[:-1]) / 100 if plain.endswith("%") else float(plain)
    except ValueError:
        return None


def read_bytes(path: Path) -> bytes:
    """The file's content, unpacked if it is gzipped."""
    try:
        content = path.read_bytes()
        content = gzip.decompress(content) if content.startswith(b"\x1f\x8b") else content
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise damaged("gzip", error) from None
    except OSError as error:
        raise InputError(f"it cannot be read ({error.strerror}). Check the path.") from None
    if not content or content.isspace():
        raise InputError("the file is empty. Export it again.")
    return content


def read_sheet(content: bytes, has_header: bool | None = True) -> Sheet:
    """The format is told from the content, since suffixes are often wrong.

    If `has_header` is None, a first row of nothing but numbers is data, unless it is 0, 1, 2…
    """
    if content.startswith(b"PAR1"):
        sheet = _parquet(content)
    elif content.startswith(b"PK"):
        sheet = _from_rows(xlsx_rows(content), "row", has_header)
    else:
        text = decode(content)
        sheet = _from_rows(text_rows(text), "line", has_header)
        if not text[-1:].isspace():
            _refuse_a_cut_number(sheet)
    if not sheet.lines:
        raise InputError("the table has a header but no rows. Export it again.")
    return sheet


def _parquet(content: bytes) -> Sheet:
    import pyarrow.parquet as pq

    try:
        table = pq.ParquetFile(pa.BufferReader(content)).read()
    except (OSError, ValueError, pa.ArrowException) as error:
        raise damaged("Parquet", error) from None
    columns = list(zip(table.column_names, table.columns, strict=True))
    # pandas keeps an index that is a range in its metadata, and not as a column.
    for index in (table.schema.pandas_metadata or {}).get("index_columns", []):
        if isinstance(index, dict) and (index["name"] or (index["start"], index["step"]) != (0, 1)):
            ids = np.arange(index["start"], index["stop"], index["step"])
            if len(ids) == table.num_rows and index["name"] not in table.column_names:
                columns.insert(0, (str(index["name"] or ""), pa.chunked_array([ids])))
    return Sheet(_named(columns), "row", range(table.num_rows))


def _refuse_a_cut_number(sheet: Sheet) -> None:
    """A file that ends inside its last number still parses, so only that number's length tells."""
    column = list(sheet.columns)[-1]
    cells = sheet.text(column)
    if len(cells) > 20 and len(cells[-1]) < min(map(len, cells[:-1])) - 1 and "." in cells[0]:
        raise InputError(
            f"{sheet.place(len(cells) - 1, column)}: the file seems cut short, in {cells[-1]!r}. "
            "Copy it again or, if it is whole, end it with a line break."
        )


def _from_rows(numbered: Numbered, unit: str, has_header: bool | None) -> Sheet:
    rows = [(number, cells) for number, cells in numbered if filled(cells)]
    if not rows:
        raise InputError("the file is empty. Export it again.")
    start = _first_row_of_table([cells for _, cells in rows[: 2 * PREAMBLE]])
    first_line, header = rows[start]
    if has_header is None:
        has_header = _could_be_names(header)
    body = [row for row in rows[start:] if row[1] != header or not has_header]
    names = [name.strip().removeprefix("# ") for name in header]
    if not has_header:
        names = [str(number) for number in range(1, len(header) + 1)]
    elif {len(cells) for _, cells in body} == {len(names) + 1} and any(c[-1] for _, c in body):
        names = ["", *names]  # R leaves the column of row names out of the header
    needed = max(i + 1 for i, name in enumerate(names) if name)
    for number, cells in body:
        if len(cells) < needed or filled(cells[len(names) :]):
            raise InputError(
                f"{unit} {number} has {len(cells)} cells where the header has {needed}. "
                "Was the file cut short? Complete that line, or remove it."
            )
    by_column = zip_longest(names, *(cells for _, cells in body), fillvalue="")
    kept = [
        (name, as_column(cells))
        for name, *cells in by_column
        if any(map(str.strip, cells)) or (name and has_header)
    ]
    blank = [
        number for number, cells in numbered if number > first_line and cells and not filled(cells)
    ]
    return Sheet(_named(kept), unit, [number for number, _ in body], blank, has_header)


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


def _named(columns: Sequence[tuple[str, pa.ChunkedArray]]) -> dict[str, pa.ChunkedArray]:
    given = Counter(name.strip() for name, _ in columns if name.strip())
    for name in [name for name, times in given.items() if times > 1][:1]:
        raise InputError(f"two columns are called {name!r}. Rename one, or remove it.")
    spare = (
        name for name in chain(["index"], map("index_{}".format, count(1))) if name not in given
    )
    return {name.strip() or next(spare): cells for name, cells in columns}

"""A user's table with its cells as they were written, and the numbers that they stand for."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain, count
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from calibrant.data.formats.limits import require_size
from calibrant.errors import InputError
from calibrant.numerics import first_true

DECIMAL_COMMA = r"(^|\D)0?,|,(\d{0,2}|\d{4,})(\D|$)|\d{4},|[eE]"  # cannot mark thousands
# What can only mark thousands: a second mark follows it.
THOUSANDS = {",": r"\d,\d{3}[.,]\d", ".": r"\d\.\d{3}[.,]\d"}
SPACED = re.compile(r"[-+]?\d{1,3}([\s'’]\d{3})+(\.\d*)?")  # as 1 255.94 or 1'255.94
INDEX = re.compile(r"index(_\d+)?|Unnamed: \d+|__index_level_\d+__")  # of a data frame
PROBE = 100  # the cells in which to look for decimal commas
TEXT = (pa.string(), pa.large_string())
LISTS = (pa.ListType, pa.LargeListType, pa.FixedSizeListType)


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
        """The column of that name, or else the first to differ from it only in its spelling."""
        alike = (column for column in self.columns if loosely(column) == loosely(name))
        return name if name in self.columns else next(alike, None)

    def take(self, rows: NDArray[np.int64]) -> Self:
        columns = {name: cells.take(rows) for name, cells in self.columns.items()}
        return replace(self, columns=columns, lines=[self.lines[row] for row in rows])

    def without(self, names: Iterable[str | None]) -> Self:
        gone = set(names)
        return replace(self, columns={k: v for k, v in self.columns.items() if k not in gone})

    def text(self, column: str) -> list[str]:
        """An accent is the same however it was typed."""
        cells = ("" if cell is None else str(cell) for cell in self.columns[column].to_pylist())
        return [unicodedata.normalize("NFC", cell.strip()) for cell in cells]

    def distinct(self, column: str) -> set[str]:
        """The column's values, or enough of them to show that they are many."""
        with suppress(pa.ArrowNotImplementedError):
            cells = pc.unique(self.columns[column])[:PROBE].to_pylist()
            return {"" if cell is None else str(cell).strip() for cell in cells}
        return set()

    def numbers(
        self, columns: Sequence[str], remedy: str = "Correct it, or remove the row."
    ) -> NDArray[np.float64]:
        """(N, columns). A cell that is empty, or not a number, is refused by its place."""
        values = np.empty((len(self.lines), len(columns)))
        for k, column in enumerate(columns):
            plain = self.plain_numbers(column)
            if plain is None and (without := self._without_thousands(column, columns)):
                return without.numbers(columns, remedy)
            is_whole = plain is not None and not self.columns[column].null_count
            values[:, k] = plain if is_whole else self._parsed(column, remedy)
        with_comma = self._first(",", columns)
        # Alone, 1,200 may be over a thousand. Beside 0,25 it cannot be, and beside 0.25 who knows.
        if with_comma and (self._first(r"\.", columns) or not self._first(DECIMAL_COMMA, columns)):
            raise InputError(
                f"{with_comma}: the comma could mark decimals or thousands. Write every number "
                "with a decimal point, and without a mark for thousands."
            )
        return values

    def plain_numbers(self, column: str) -> NDArray[np.float64] | None:
        """(N,) with NaN for nulls, if Arrow can read every cell. It is far quicker than Python."""
        cells = self.columns[column]
        if cells.type in TEXT and pc.any(pc.match_substring(cells[:PROBE], ",")).as_py():
            cells = pc.replace_substring(cells, ",", ".")
        with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
            values = pc.cast(cells, pa.float64(), safe=False).combine_chunks()
            # `to_numpy` imports pandas, which takes longer than reading most files.
            read = values.to_numpy(False) if values.null_count else np.from_dlpack(values)
            return np.asarray(read, np.float64)
        return None

    def matrix(self, column: str, padding: float | None = None) -> NDArray | None:
        """(N, K), if every cell is a list of K numbers or, given `padding`, of at most K."""
        cells = self.columns[column]
        if not isinstance(cells.type, LISTS) or cells.null_count:
            return None
        shortest, longest = pc.min_max(pc.list_value_length(cells)).as_py().values()
        require_size(len(cells), longest, f"column {column!r}")
        values = pc.list_flatten(cells).to_numpy()
        if not shortest or values.dtype.kind not in "biuf":
            return None
        if shortest == longest:
            return values.reshape(len(cells), longest)
        if padding is None:
            return None
        padded = np.full((len(cells), longest), padding)
        padded[np.arange(longest) < self.lengths(column)[:, None]] = values
        return padded

    def lengths(self, column: str) -> NDArray[np.int64]:
        """(N,), of a column of lists."""
        return pc.list_value_length(self.columns[column]).fill_null(0).to_numpy()

    def spread(self, columns: Iterable[str]) -> Self:
        """With NAME_0, NAME_1 and so on in place of each of these that is a `matrix`."""
        matrices = {name: self.matrix(name) for name in columns}
        found = []
        for name, cells in self.columns.items():
            if (matrix := matrices.get(name)) is None:
                found.append((name, cells))
            else:
                parts = [pa.chunked_array([part]) for part in matrix.T]
                found += zip(part_names(name, len(parts)), parts, strict=True)
        return replace(self, columns=named(found))

    def gathered(self, name: str) -> Self:
        """With a column of classes called `name`, in place of a one-hot list or of NAME_*."""
        sheet = self.spread(filter(None, [self.find(name)]))
        parts = [c for c in sheet.columns if c.casefold().startswith(f"{name}_".casefold())]
        if sheet.find(name) or len(parts) < 2:
            return sheet
        is_one, is_zero = (  # (N, K)
            np.column_stack([sheet._matches(part, pattern) for part in parts])
            for pattern in (r"(?i)^\s*(1([.,]0*)?|true)\s*$", r"(?i)^\s*(0([.,]0*)?|false)\s*$")
        )
        is_one_hot = (is_one.sum(axis=1) == 1) & (is_one | is_zero).all(axis=1)
        if (row := first_true(~is_one_hot)) is not None:
            raise InputError(
                f"{self.place(row)}: {some(parts)} are not one-hot, as soft labels are not. Give "
                "a single 1 among 0s, or name one column. If a row may have several labels or "
                "none, give --multi-label."
            )
        classes = np.array([part[len(name) + 1 :] for part in parts])[is_one.argmax(axis=1)]
        column = pa.chunked_array([classes]).dictionary_encode()
        return replace(self, columns=sheet.without(parts).columns | {name: column})

    def _without_thousands(self, column: str, columns: Sequence[str]) -> Self | None:
        """If `column` shows which mark they have, all of `columns` lose it."""
        marks = [mark for mark, sign in THOUSANDS.items() if self._first(sign, [column])]
        if len(marks) != 1:
            return None
        grouped = re.compile(rf"\D*[1-9]\d{{0,2}}([{marks[0]}]\d{{3}})+([^\d{marks[0]}]\d*)?")
        cleaned = {}
        for name in (name for name in columns if self.columns[name].type in TEXT):
            cells = self.text(name)
            for row, cell in enumerate(cells):
                if marks[0] in cell and not grouped.fullmatch(cell):
                    raise InputError(
                        f"{self.place(row, name)}: {marks[0]!r} marks thousands in column "
                        f"{column!r}, and cannot in {cell[:40]!r}. Write every number alike."
                    )
            plain = [cell.replace(marks[0], "").replace(",", ".") for cell in cells]
            cleaned[name] = pa.chunked_array([plain])
        return replace(self, columns=self.columns | cleaned)

    def _matches(self, column: str, pattern: str) -> NDArray[np.bool_]:
        with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
            cells = pc.cast(self.columns[column], pa.string())
            return pc.match_substring_regex(cells, pattern).fill_null(False).to_numpy()
        return np.zeros(len(self.lines), bool)

    def _parsed(self, column: str, remedy: str) -> NDArray[np.float64]:
        values = np.empty(len(self.lines))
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
            if (cells := self.columns[column]).type in TEXT:
                rows = pc.indices_nonzero(pc.match_substring_regex(cells, pattern))
                if len(rows):
                    return self.place(rows[0].as_py(), column)
        return None


def some(names: Sequence[str]) -> str:
    return ", ".join(names[:8]) + (f" and {len(names) - 8} more" if len(names) > 8 else "")


def parse_number(cell: str) -> float | None:
    """As people and spreadsheets write one: with a decimal comma, a true minus, or in percent."""
    plain = cell.replace("−", "-").replace(",", ".").replace("∞", "inf")
    plain = plain.strip("' \N{NO-BREAK SPACE}")
    if SPACED.fullmatch(plain):
        plain = re.sub(r"[\s'’]", "", plain)
    try:
        if "_" in plain:  # Python alone reads 1_0 as ten
            return None
        return float(plain[:-1]) / 100 if plain.endswith("%") else float(plain)
    except ValueError:
        return None


def loosely(name: str) -> str:
    """Whatever its case, spacing and encoding of accents, a last stop, or a spreadsheet's '."""
    plain = unicodedata.normalize("NFKC", name).casefold().removeprefix("'").removesuffix(".")
    return " ".join(plain.split())


def part_names(name: str, parts: int) -> list[str]:
    return [name] if parts == 1 else [f"{name}_{k}" for k in range(parts)]


def named(columns: Sequence[tuple[str, pa.ChunkedArray]]) -> dict[str, pa.ChunkedArray]:
    given = Counter(name.strip() for name, _ in columns if name.strip())
    if repeated := [name for name, times in given.items() if times > 1]:
        raise InputError(f"two columns are called {repeated[0]!r}. Rename one, or remove it.")
    numbered = chain(["index"], map("index_{}".format, count(1)))
    spare = (name for name in numbered if name not in given)
    return {name.strip() or next(spare): cells for name, cells in columns}

"""From delimited text or a workbook to numbered rows of cells, for `headers` to make sense of."""

import codecs
import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Any, Self

import pyarrow as pa
import pyarrow.csv

from calibrant.data.formats.arrays import CONVERSION
from calibrant.data.formats.limits import require_size
from calibrant.data.formats.unpack import opened_zip, parsing
from calibrant.errors import InputError, warn

SEPARATORS = (",", "\t", ";", "|", " ")
PREAMBLE = 30  # the most lines that may come before the header
BLOCK = 2**24  # bytes, which Arrow needs to exceed the longest line

Numbered = list[tuple[int, list[str]]]  # the cells of each line, after its number


class Typed(str):
    """The text of a workbook's cell, with the number or date that it is."""

    value: Any


def filled(cells: Iterable[str]) -> int:
    return sum(bool(cell.strip()) for cell in cells)


def is_blank(cells: Iterable[str]) -> bool:
    return not any(map(str.strip, cells))


def as_column(cells: Sequence[str]) -> pa.ChunkedArray:
    """Text, unless a workbook gave every cell one other type."""
    if all(isinstance(cell, Typed) or not cell for cell in cells):
        with suppress(pa.ArrowException, OverflowError):
            return pa.chunked_array([pa.array([getattr(cell, "value", None) for cell in cells])])
    return pa.chunked_array([cells], pa.string())


def xlsx_rows(content: bytes) -> Numbered:
    """Those of the largest sheet."""
    import openpyxl

    sheets = {}
    with parsing("xlsx"), opened_zip(io.BytesIO(content)) as archive:
        if "xl/workbook.xml" not in archive.namelist():
            raise InputError("it is a zip, but no xlsx workbook. Unpack it, or save it as xlsx.")
        book = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)
        for sheet in book.worksheets:
            sheet.reset_dimensions()  # some writers misstate them
            sheets[sheet.title] = list(_within_limits(sheet.iter_rows(values_only=True)))
    sheets = {name: rows for name, rows in sheets.items() if any(map(filled, rows))}
    title = max(sheets, key=lambda name: sum(map(filled, sheets[name])), default="")
    headers = {name: next(filter(filled, rows)) for name, rows in sheets.items()}
    if alike := [name for name in sheets if name != title and headers[name] == headers[title]]:
        raise InputError(
            f"its sheets {title!r} and {alike[0]!r} have the same columns. Join them, or save "
            "each as a file of its own."
        )
    if len(sheets) > 1:
        warn(f"Only the workbook's largest sheet, {title!r}, was read.")
    rows = sheets.get(title, [])
    while rows and is_blank(rows[-1]):
        rows.pop()
    width = max(map(len, rows), default=0)
    return [(number, row + [""] * (width - len(row))) for number, row in enumerate(rows, 1)]


@dataclass(frozen=True)
class Delimited:
    utf8: bytes
    separator: str

    @classmethod
    def of(cls, content: bytes) -> Self:
        utf8 = re.sub(r"(?i)^sep=.", "", _decoded(content)).encode()
        require_size(utf8.count(b"\n") - 1, 1)
        for line in islice(io.BytesIO(utf8), 2 * PREAMBLE):
            first, _, _ = line.partition(b"\r")
            require_size(1, 1 + max(first.count(mark.encode()) for mark in SEPARATORS[:-1]))
        return max((cls(utf8, separator) for separator in SEPARATORS), key=cls._fit)

    @cached_property
    def line_count(self) -> int:
        """Less empty lines at the end."""
        tail = self.utf8[-1000:]
        return 1 + self.utf8.count(b"\n", 0, len(self.utf8) - len(tail) + len(tail.rstrip(b"\r\n")))

    @property
    def quotes_row_names(self) -> bool:
        """Whether the last line quotes its first cell but not all the others, as R does."""
        last_line = self.utf8[-BLOCK:].rstrip().rpartition(b"\n")[2]
        first, *others = last_line.split(self.separator.encode())
        return first.startswith(b'"') and any(b'"' not in cell for cell in others)

    def rows(self, most: int | None = None) -> Numbered:
        lines = map(str.strip, self._lines()) if self.separator == " " else self._lines()
        reader = csv.reader(lines, delimiter=self.separator, skipinitialspace=True)
        try:
            return [(reader.line_num, cells) for cells in islice(reader, most)]
        except csv.Error as error:
            raise InputError(f"line {reader.line_num}: {error}. Check its quotes.") from None

    def columns(self, skipped: int, width: int) -> list[pa.ChunkedArray] | None:
        """The cells below some lines, if each line has `width` of them and no padding to skip."""
        start = sum(len(line.encode()) for line in islice(self._lines(), skipped))
        padding = re.compile(rb" (?<=[%b\n] )" % self.separator.encode())
        if self.separator == " " or padding.search(self.utf8, start):
            return None
        if re.search(rb"\r(?!\n)", self.utf8):  # `line_count` would be wrong
            return None
        names = list(map(str, range(width)))
        with suppress(pa.ArrowInvalid):
            table = pa.csv.read_csv(
                pa.BufferReader(pa.py_buffer(self.utf8)[start:]),
                pa.csv.ReadOptions(column_names=names, block_size=BLOCK, use_threads=False),
                pa.csv.ParseOptions(delimiter=self.separator, newlines_in_values=True),
                pa.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
            )
            return table.columns if table.num_rows == self.line_count - skipped else None
        return None

    def _lines(self) -> Iterator[str]:
        return io.TextIOWrapper(io.BytesIO(self.utf8), "utf-8", newline="")

    def _fit(self) -> tuple[bool, int, bool, int]:
        """A table has several columns, and many rows of one width. Commas may be decimal."""
        try:
            widths = Counter(len(row) for _, row in self.rows(2 * PREAMBLE) if not is_blank(row))
        except InputError:  # cut at the wrong mark, a long line is one cell, and too long for csv
            return True, 0, False, 0
        width, count = max(widths.items(), key=lambda pair: pair[::-1], default=(0, 0))
        return width > 1, count, self.separator not in ", ", -widths[1]


def _decoded(content: bytes) -> str:
    if content.startswith(b"\xd0\xcf\x11\xe0"):
        raise InputError("it is an old or an encrypted workbook. Save it as plain xlsx, or as CSV.")
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        encodings = ["utf-16"]
    elif content[:200].count(0) > len(content[:200]) // 3:
        encodings = ["utf-16-le" if content[0] else "utf-16-be"]
    else:
        encodings = ["utf-8-sig", "cp1252", "latin-1"]
    for encoding in encodings:
        with suppress(UnicodeDecodeError):
            text = content.decode(encoding)
            if not re.search("[\x00-\x08]", text[:10_000]):
                return text.removesuffix("\x1a")  # the end-of-file mark of DOS
    raise InputError(
        "it has bytes that are not text, and is in no other format that calibrant reads. Save it "
        f"as CSV, Parquet, xlsx or npz. {CONVERSION}"
    )


def _within_limits(rows: Iterable[Sequence[Any]]) -> Iterator[list[str]]:
    """One far cell makes a small workbook a vast table."""
    width = 0
    for number, row in enumerate(rows, 1):
        if len(row) > width or number % 1000 == 0:  # the check takes longer than a row does
            require_size(number, width := max(width, len(row)))
        yield list(map(_cell, row))


def _cell(value: Any) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    cell = Typed(value)
    cell.value = value
    return cell

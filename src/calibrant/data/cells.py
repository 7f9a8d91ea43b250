"""From delimited text or a workbook to numbered rows of cells, for `tabular` to make sense of."""

import codecs
import csv
import io
import re
import warnings
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

import pyarrow as pa

from calibrant.errors import InputError

SEPARATORS = (",", "\t", ";", "|", " ")
PREAMBLE = 30  # the most lines that may come before the header

Numbered = list[tuple[int, list[str]]]  # the cells of each line, after its number


class Typed(str):
    """The text of a workbook's cell, with the number or date that it is."""

    value: Any


def filled(cells: Iterable[str]) -> int:
    return sum(bool(cell.strip()) for cell in cells)


def as_column(cells: Sequence[str]) -> pa.ChunkedArray:
    """Text, unless a workbook gave every cell one other type."""
    if all(isinstance(cell, Typed) or not cell for cell in cells):
        with suppress(pa.ArrowException, OverflowError):
            return pa.chunked_array([pa.array([getattr(cell, "value", None) for cell in cells])])
    return pa.chunked_array([cells], pa.string())


def damaged(kind: str, error: Exception) -> InputError:
    reason = " ".join(str(error).split()) or type(error).__name__
    return InputError(
        f"this {kind} file is cut short or damaged ({reason}). Copy or export it again."
    )


def xlsx_rows(content: bytes) -> Numbered:
    """Those of the largest sheet."""
    import openpyxl

    sheets = {}
    try:
        book = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)
        for sheet in book.worksheets:
            sheet.reset_dimensions()  # some writers misstate them
            sheets[sheet.title] = [list(map(_cell, r)) for r in sheet.iter_rows(values_only=True)]
    except Exception as error:  # a zip of XML has too many ways to be broken
        raise damaged("xlsx", error) from None
    sizes = Counter({title: sum(map(filled, rows)) for title, rows in sheets.items()})
    title, _ = sizes.most_common(1)[0]
    if len(+sizes) > 1:
        warnings.warn(f"Only the workbook's largest sheet, {title!r}, was read.", stacklevel=2)
    rows = sheets[title]
    while rows and not filled(rows[-1]):
        rows.pop()
    width = max(map(len, rows), default=0)
    return [(number, row + [""] * (width - len(row))) for number, row in enumerate(rows, 1)]


def decode(content: bytes) -> str:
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
        "it is in no format that calibrant reads. Save it as CSV, TSV, Parquet, xlsx or npz. "
        "Pickles are never opened: load one yourself, and save its arrays with numpy.savez."
    )


def text_rows(text: str) -> Numbered:
    lines = io.StringIO(re.sub(r"(?i)^sep=.", "", text), newline="").readlines()

    def fit(separator: str) -> tuple[bool, int, bool]:
        """A table has several columns, and many rows of one width. Commas may be decimal."""
        rows = _split(lines[: 2 * PREAMBLE], separator)
        widths = Counter(len(cells) for _, cells in rows if filled(cells))
        width, count = max(widths.items(), key=lambda pair: pair[::-1], default=(0, 0))
        return width > 1, count, separator not in ", "

    return _split(lines, max(SEPARATORS, key=fit))


def _split(lines: Iterable[str], separator: str) -> Numbered:
    tidied = (line.strip() for line in lines) if separator == " " else lines
    reader = csv.reader(tidied, delimiter=separator, skipinitialspace=True)
    try:
        return [(reader.line_num, cells) for cells in reader]
    except csv.Error as error:
        raise InputError(f"line {reader.line_num}: {error}. Check its quotes.") from None


def _cell(value: Any) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    cell = Typed(value)
    cell.value = value
    return cell

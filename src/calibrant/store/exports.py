"""What `apply` writes, in a format of the user's choice that calibrant can read again."""

import csv
import io
import math
import re
from collections.abc import Iterable, Mapping
from datetime import date
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from calibrant.data.labels import side_of
from calibrant.data.logits.rows import Outputs, numbered
from calibrant.errors import InputError, warn
from calibrant.numerics import Floats
from calibrant.store.parquet import parquet_bytes

# Text that a spreadsheet would take for a formula, which a sign alone or a number is not.
FORMULA = re.compile(r"\s*(?![-+][\d.,]*(e[-+]?\d+)?%?\Z)[-+=@]", re.IGNORECASE)
# Such as "-a1" and "@name", which can call nothing. A row's id must still match its other files.
PLAIN_ID = re.compile(r"[-+@][\w -]*")
SCORE = re.compile(r"(?i)(logit|prob)s?[_ -]")
XLSX_ROWS, XLSX_COLUMNS = 2**20 - 1, 2**14
TABLE_SUFFIXES = (".csv", ".tsv", ".parquet", ".xlsx")


def require_suffix(path: Path, *further: str) -> None:
    if path.suffix.lower() not in (suffixes := (*TABLE_SUFFIXES, *further)):
        raise InputError(f"{path}: its suffix chooses the format. Use {', '.join(suffixes)}.")


def table_bytes(path: Path, name: str, table: pa.Table) -> bytes:
    """As `path`'s suffix says. Parquet is marked as being in the format `name`."""
    match path.suffix.lower():
        case ".parquet":
            return parquet_bytes(name, table)
        case ".xlsx":
            return _xlsx(table)
        case suffix:
            return delimited(table, "\t" if suffix == ".tsv" else ",", keeps_ids=True)


def calibrated_bytes(
    path: Path, outputs: Outputs, probs: Floats, decided: Mapping[str, Any]
) -> bytes:
    """A file's rows with their (N, K) probabilities and any decisions, as a table or as npz."""
    if path.suffix.lower() == ".npz":
        return _npz(outputs, beside(outputs.others, decided), probs)
    calibrated = {f"prob_{name}": p for name, p in zip(outputs.classes, probs.T, strict=True)}
    return table_bytes(path, "probabilities", beside(outputs.others, calibrated | dict(decided)))


def beside(others: Mapping[str, Any], new: Mapping[str, Any]) -> pa.Table:
    """A user's columns, then ours. One that could be read back as ours is renamed `old_NAME`."""
    has_scores = any(map(SCORE.match, new))

    def renamed(name: str) -> str:
        if name in new or (has_scores and SCORE.match(name)):
            while name in others:
                name = f"old_{name}"
        return name

    return pa.table({renamed(name): column for name, column in others.items()} | dict(new))


def delimited(table: pa.Table, separator: str, keeps_ids: bool = False) -> bytes:
    def line(row: Iterable[Any], keeps_ids: bool) -> str:
        text = io.StringIO()
        # The writer quotes only those line breaks that are in its own ending, CRLF.
        csv.writer(text, delimiter=separator).writerow(inert(cell, keeps_ids) for cell in row)
        return text.getvalue().removesuffix("\r\n") + "\n"

    header, *rows = _rows(table)
    return "".join([line(header, False), *(line(row, keeps_ids) for row in rows)]).encode()


def inert(cell: Any, keeps_ids: bool = False) -> Any:
    """A cell of a CSV file, which a spreadsheet will show and not run."""
    if not (isinstance(cell, str) and FORMULA.match(cell)):
        return cell
    if keeps_ids and PLAIN_ID.fullmatch(cell):
        return cell
    warn(
        "Text that a spreadsheet would run as a formula was written with ' before it. "
        "Parquet and xlsx keep it as it is."
    )
    return "'" + cell


def _rows(table: pa.Table) -> list[Any]:
    columns = [column.to_pylist() for column in table.columns]
    return [table.column_names, *zip(*columns, strict=True)]


def _xlsx(table: pa.Table) -> bytes:
    import openpyxl
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, WriteOnlyCell

    if table.num_rows > XLSX_ROWS or table.num_columns > XLSX_COLUMNS:
        raise InputError("the table is too large for xlsx. Write it as .parquet or .csv.")
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet()

    def cell(value: Any) -> Any:
        # A spreadsheet keeps 15 digits, so a longer whole number is safe only as text.
        is_short = isinstance(value, int) and abs(value) < 10**15
        is_date = isinstance(value, date) and not getattr(value, "tzinfo", None)
        is_finite = isinstance(value, float) and math.isfinite(value)
        if value is None or is_short or is_date or is_finite:
            return value
        legal = ILLEGAL_CHARACTERS_RE.sub("\N{REPLACEMENT CHARACTER}", str(value))
        text = WriteOnlyCell(sheet, legal)
        text.data_type = "s"  # or "=1+1" would become a formula
        return text

    for row in _rows(table):
        sheet.append(list(map(cell, row)))
    buffer = io.BytesIO()
    book.save(buffer)
    return buffer.getvalue()


def _npz(outputs: Outputs, others: pa.Table, probs: Floats) -> bytes:
    """With a prefix for each split if the rows came that way, from another npz."""
    arrays: dict[str, Any] = {}
    for split in outputs.split_names or [""]:
        rows = np.flatnonzero(outputs.splits == split) if split else np.arange(len(probs))
        prefix = split and f"{split}_"
        for name in others.column_names:
            cells = others[name].take(rows).combine_chunks()
            if cells.null_count < len(cells) and not (split and name == "split"):
                arrays[prefix + ("labels" if name == "label" else name)] = _array(name, cells)
        if set(keys := [f"{prefix}label_{name}" for name in outputs.classes]) <= set(arrays):
            arrays[prefix + "labels"] = _flags(np.column_stack([arrays.pop(key) for key in keys]))
        arrays[prefix + "probs"] = probs[rows]
    if outputs.classes != numbered(probs.shape[1]):
        arrays["classes"] = np.array(outputs.classes)
    buffer = io.BytesIO()
    np.savez_compressed(buffer, **arrays)
    return buffer.getvalue()


def _flags(cells: np.ndarray) -> np.ndarray:
    """As 0 and 1, if they are text such as "1" or "yes"."""
    words, member = np.unique(cells, return_inverse=True)
    sides = [side_of(str(word)) for word in words]
    if cells.dtype.kind != "U" or None in sides or "-1" in words:
        return cells
    return np.array(sides)[member]


def _array(name: str, cells: pa.Array) -> np.ndarray:
    values = cells.to_numpy(zero_copy_only=False)
    # As floats, which is how NumPy would hold the gaps, long ids would be rounded.
    if values.dtype != object and not (cells.null_count and pa.types.is_integer(cells.type)):
        return values
    text = np.array(["" if value is None else str(value) for value in cells.to_pylist()])
    return text.astype(np.int64) if name == "label" and np.char.isdecimal(text).all() else text

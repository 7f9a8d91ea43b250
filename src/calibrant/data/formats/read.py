"""The one reader of users' tables: Parquet, xlsx, arrays, JSON lines, ARFF and delimited text.

It finds the header and the rows, and interprets no cell. `Sheet.numbers` does that on request,
so that ids and names stay as they were written.
"""

from collections.abc import Iterator

import pyarrow as pa
from numpy.typing import NDArray

from calibrant.data.formats.arrays import ALONE, Arrays, as_text, read_arrays
from calibrant.data.formats.delimited import Delimited, xlsx_rows
from calibrant.data.formats.headers import sheet_of_rows, sheet_of_text
from calibrant.data.formats.limits import require_bytes, require_size, require_values
from calibrant.data.formats.records import ARFF, JSON_LINES, arff, json_lines, refuse_other_formats
from calibrant.data.formats.sheet import Sheet, named, part_names
from calibrant.data.formats.unpack import parsing
from calibrant.errors import InputError


def read_sheet(content: bytes, has_header: bool | None = True) -> Sheet:
    """The format is told from the content, since suffixes are often wrong.

    If `has_header` is None, a first row of nothing but numbers is data, unless it is 0, 1, 2…
    """
    if content.startswith(b"PAR1"):
        sheet = _parquet(content)
    elif (arrays := read_arrays(content)) is not None:
        sheet = sheet_of_arrays(arrays)
    elif content.startswith(b"PK\x03\x04"):
        sheet = sheet_of_rows(xlsx_rows(content), "row", has_header)
    elif JSON_LINES.match(content):
        sheet = json_lines(content)
    elif ARFF.match(content):
        sheet = arff(content)
    else:
        refuse_other_formats(content)
        sheet = sheet_of_text(Delimited.of(content), has_header)
    if not sheet.lines:
        raise InputError("the table has a header but no rows. Export it again.")
    return sheet


def array_columns(name: str, values: NDArray | None, rows: int) -> dict[str, pa.ChunkedArray]:
    """One called `name`, or `name_0`, `name_1` and so on. Without a name they count from 1."""
    if values is None or values.dtype.kind not in "biufSUM":
        raise InputError(f"{name or 'it'} holds neither numbers nor text. Save it with .astype().")
    if values.ndim not in (1, 2) or len(values) != rows or not values.size:
        raise InputError(
            f"{name or 'it'} has shape {values.shape}. Give every array the same rows ({rows}), "
            "and one or two axes."
        )
    matrix = values.reshape(rows, -1).astype(values.dtype.newbyteorder("="), copy=False)
    columns = [as_text(cells) if cells.dtype.kind in "SUM" else cells for cells in matrix.T]
    names = part_names(name, len(columns)) if name else [str(k + 1) for k in range(len(columns))]
    with parsing("array"):
        return {name: pa.chunked_array([c]) for name, c in zip(names, columns, strict=True)}


def sheet_of_arrays(arrays: Arrays) -> Sheet:
    arrays = {name: values for name, values in arrays.items() if values is None or values.ndim}
    rows = max((len(values) for values in arrays.values() if values is not None), default=0)
    columns = [
        c for name, values in arrays.items() for c in array_columns(name, values, rows).items()
    ]
    return Sheet(named(columns), "row", range(rows), has_header=ALONE not in arrays)


def _parquet(content: bytes) -> Sheet:
    import pyarrow.parquet as pq

    with parsing("Parquet"):
        file = pq.ParquetFile(pa.BufferReader(content), page_checksum_verification=True)
        require_size(file.metadata.num_rows, file.metadata.num_columns)
        groups = list(map(file.metadata.row_group, range(file.num_row_groups)))
        require_bytes(sum(group.total_byte_size for group in groups), "unpacked, it")
        require_values(sum(g.column(k).num_values for g in groups for k in range(g.num_columns)))
        table = file.read()
        table.validate(full=True)
        columns = [*_range_index(table), *zip(table.column_names, table.columns, strict=True)]
    return Sheet(named(columns), "row", range(table.num_rows))


def _range_index(table: pa.Table) -> Iterator[tuple[str, pa.ChunkedArray]]:
    """pandas keeps an index that is a range in its metadata, and not as a column."""
    for index in (table.schema.pandas_metadata or {}).get("index_columns", []):
        if isinstance(index, dict) and (index["name"] or (index["start"], index["step"]) != (0, 1)):
            ids = range(index["start"], index["stop"], index["step"])
            if len(ids) == table.num_rows and index["name"] not in table.column_names:
                yield str(index["name"] or ""), pa.chunked_array([ids])

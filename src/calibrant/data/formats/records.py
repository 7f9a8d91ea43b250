"""Tables in JSON lines and in ARFF, and the formats that are only known by name."""

import io
import json
import re

import numpy as np
import pyarrow as pa

from calibrant.data.formats.arrays import as_text
from calibrant.data.formats.limits import require_size
from calibrant.data.formats.sheet import Sheet, named
from calibrant.errors import InputError, reason

START = rb"(?:\xef\xbb\xbf)?\s*"
JSON_LINES = re.compile(START + rb'((#|//|```).*\n)*\{\s*"')
ARFF = re.compile(START + rb"(?i:(%[^\n]*\n\s*)*@relation\s)")
AS_LINES = 'Save it with one record to a line, as by to_json(orient="records", lines=True).'
UNREAD = {
    "one JSON list": START + rb"\[\s*[\[{]",
    "HTML or XML": START + rb"(?i:<(\?xml|!doctype|html))",
    "in HDF5": rb"\x89HDF",
    "a Feather or Arrow file": rb"ARROW1|FEA1",
    "a MATLAB file": rb"MATLAB \d",
    "R's own data": rb"RD[XA]\d\n|X\n\0",
    "packed by bzip2, xz or zstd": rb"BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd",
    "in LIBSVM's format": rb"[-+\d.]+( \d+:[-+\d.eE]+){2}",
}


def refuse_other_formats(content: bytes) -> None:
    """Or they would be taken for delimited text, and one of their lines be blamed."""
    for name, start in UNREAD.items():
        if re.match(start, content):
            remedy = AS_LINES if "JSON" in name else "Save it as CSV, Parquet, xlsx or npz."
            raise InputError(f"it is {name}, which calibrant does not read. {remedy}")


def json_lines(content: bytes) -> Sheet:
    """Not by Arrow's reader, which refuses the -Infinity that Python writes for a masked class."""
    require_size(content.count(b"\n"), 1)
    records: dict[int, dict] = {}
    for number, line in enumerate(content.splitlines(), 1):
        try:
            if line.strip():
                records[number] = dict(json.loads(line))
        except (ValueError, TypeError, RecursionError) as error:
            fault = getattr(error, "msg", reason(error))
            raise InputError(
                f"line {number} is no whole JSON record ({fault}). {AS_LINES}"
            ) from None
    try:
        table = pa.Table.from_struct_array(pa.array(records.values()))
    except (pa.ArrowException, OverflowError) as error:
        raise InputError(
            f"a key has values of several types ({reason(error)}). Give it one."
        ) from None
    if len(table) == 1 and all(pa.types.is_nested(column.type) for column in table.columns):
        raise InputError(f"it is JSON, but not JSON lines. {AS_LINES}")
    columns = named(list(zip(table.column_names, table.columns, strict=True)))
    return Sheet(columns, "line", list(records))


def arff(content: bytes) -> Sheet:
    from scipy.io.arff import loadarff

    require_size(content.count(b"\n"), 1)
    try:
        rows, _ = loadarff(io.StringIO(content.decode("utf-8-sig"), newline=None))
    except Exception as error:  # SciPy has many ways to refuse one
        raise InputError(
            f"this ARFF file cannot be read ({reason(error)}). It must be dense, with numeric, "
            "date and ASCII nominal attributes. Mend it, or save it as CSV."
        ) from None

    def column(values: np.ndarray) -> pa.ChunkedArray:
        if values.dtype.kind == "f":
            return pa.chunked_array([values.copy()])
        cells = pa.chunked_array([as_text(values)], pa.string())
        return cells.dictionary_encode() if values.dtype.kind == "S" else cells

    columns = named([(name, column(rows[name])) for name in rows.dtype.names])
    return Sheet(columns, "row", range(len(rows)))

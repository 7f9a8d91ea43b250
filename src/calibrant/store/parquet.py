"""Parquet files with a format header."""

import json
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from calibrant.store.files import write_atomically
from calibrant.store.formats import METADATA_KEY, DamagedFile, check_header, header


def write_parquet(path: Path, name: str, table: pa.Table) -> None:
    write_atomically(path, parquet_bytes(name, table))


def parquet_bytes(name: str, table: pa.Table) -> bytes:
    buffer = pa.BufferOutputStream()
    stamped = table.replace_schema_metadata({METADATA_KEY: json.dumps(header(name))})
    pq.write_table(stamped, buffer, compression="zstd", write_page_checksum=True)
    return buffer.getvalue().to_pybytes()


def read_parquet(path: Path, *expected: str) -> tuple[str, pa.Table]:
    """The name of the file's format, and its table."""
    try:
        with pq.ParquetFile(path, page_checksum_verification=True) as file:
            table = file.read()
        found = json.loads((table.schema.metadata or {}).get(METADATA_KEY.encode(), "null"))
    except (OSError, ValueError, pa.ArrowException) as error:
        raise DamagedFile(path, error) from None
    return check_header(path, found, *expected), table

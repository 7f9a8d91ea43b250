"""A user's file as bytes, unpacked no further than the limits allow."""

import gzip
import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO
from zipfile import ZipFile

from calibrant.data.formats import limits
from calibrant.errors import InputError, reason

PIECE = 2**24


def read_bytes(path: Path) -> bytes:
    """The file's content, unpacked if it is gzipped."""
    try:
        limits.require_bytes(path.stat().st_size)
        content = path.read_bytes()
    except OSError as error:
        raise InputError(f"it cannot be read ({error.strerror}). Check the path.") from None
    content = _gunzipped(content) if content.startswith(b"\x1f\x8b") else content
    if not content or content.isspace():
        raise InputError("the file is empty. Export it again.")
    return content


def opened_zip(file: Path | IO[bytes]) -> ZipFile:
    """`zipfile` unpacks no more of a member than the size that is checked here."""
    archive = ZipFile(file)
    limits.require_bytes(sum(member.file_size for member in archive.infolist()), "unpacked, it")
    return archive


@contextmanager
def parsing(kind: str) -> Iterator[None]:
    """Blame the file for whatever a library raises on it. Each has too many ways to fail."""
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:
        raise InputError(
            f"this {kind} file is cut short or damaged ({reason(error)}). Copy or export it again."
        ) from None


def _gunzipped(packed: bytes) -> bytes:
    most = min(max(limits.MOST_GZIP_RATIO * len(packed), limits.ALWAYS_UNPACKED), limits.MOST_BYTES)
    content = io.BytesIO()
    with parsing("gzip"), gzip.open(io.BytesIO(packed)) as file:
        while content.write(file.read(PIECE)):
            if content.tell() > most:
                raise InputError(
                    f"it unpacks to over {most:,} bytes, the limit for a gzip file of its size. "
                    "If it is sound, unpack it yourself."
                )
    return content.getvalue()

"""The most that calibrant reads. Each is checked before the work that it would make too long."""

from calibrant.errors import InputError
from calibrant.runtime.memory import require_memory

MOST_ROWS = 50_000_000
MOST_COLUMNS = 100_000  # and so classes
MOST_VALUES = 1_000_000_000
MOST_BYTES = 4 * 2**30  # of what is read whole: a user's file, or one file in an archive
# Gzip does not say how large it will be. Tables shrink some tenfold, and padding a thousandfold.
MOST_GZIP_RATIO, ALWAYS_UNPACKED = 100, 256 * 2**20
MOST_ARCHIVE_BYTES, MOST_ARCHIVE_FILES = 256 * 2**30, 20_000_000

FEWER_ROWS = "Give a sample of the rows."


def require_size(rows: int, columns: int, what: str = "it") -> None:
    require_at_most(MOST_ROWS, rows, "rows", what, FEWER_ROWS)
    require_at_most(MOST_COLUMNS, columns, "columns or classes", what, "Give fewer.")
    require_values(rows * columns, what)


def require_values(values: int, what: str = "it") -> None:
    require_at_most(MOST_VALUES, values, "values", what, FEWER_ROWS)
    require_memory(8 * values, f"reading {values:,} values", FEWER_ROWS)


def require_bytes(size: int, what: str = "it") -> None:
    require_at_most(MOST_BYTES, size, "bytes", what, "Give a smaller one.")


def require_archive(files: int, size: int) -> None:
    """A tar has no index, so these are what it has shown so far."""
    remedy = "Give the publisher's own."
    require_at_most(MOST_ARCHIVE_FILES, files, "files or more", "the archive", remedy)
    require_at_most(MOST_ARCHIVE_BYTES, size, "bytes or more", "unpacked, the archive", remedy)


def require_at_most(limit: int, count: int, unit: str, what: str, remedy: str) -> None:
    if count > limit:
        raise InputError(f"{what} has {count:,} {unit}, and the limit is {limit:,}. {remedy}")

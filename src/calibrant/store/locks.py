"""Locks that end with their process, however it ends, so that none is ever stale.

Where a file system has no locks, the work goes on without. The `filelock` library would fall back
on a marker file there, which a job that is killed leaves for ever.
"""

import errno
import fcntl
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Literal

UNSUPPORTED = (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP)


def lock(file: IO[bytes], wait: bool = False) -> Literal["ours", "busy", "unsupported"]:
    """It lasts until the file is closed. NFS needs the file to be open for writing."""
    try:
        fcntl.flock(file, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
    except BlockingIOError:
        return "busy"
    except OSError as error:
        if error.errno not in UNSUPPORTED:
            raise
        return "unsupported"
    return "ours"


@contextmanager
def locked(path: Path, if_busy: Callable[[], None]) -> Iterator[bool]:
    """Waits its turn, unless `if_busy` raises. Gives whether others are really kept out."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("ab") as file:
        if (state := lock(file)) == "busy":
            if_busy()
            state = lock(file, wait=True)
        yield state == "ours"

"""The one way to write a file, and its checksum."""

import errno
import glob
import hashlib
import os
import secrets
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, BinaryIO, Literal

from calibrant.data.folders import files_under
from calibrant.errors import InputError

AGAIN = "and run the same command again. What was finished is kept."
REMEDIES = {
    errno.ENOSPC: f"Free some space, {AGAIN}",
    errno.EDQUOT: f"Free some space or have your quota raised, {AGAIN}",
    errno.EFBIG: f"Raise the limit on a file's size (`ulimit -f`), {AGAIN}",
    **dict.fromkeys(
        (errno.EACCES, errno.EPERM, errno.EROFS), "Change its permissions, or use another folder."
    ),
}
NO_LOCKS = (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP)


def lock(file: IO[bytes], wait: bool = False) -> Literal["ours", "busy", "unsupported"]:
    """It lasts until the file is closed or the process ends. NFS needs it open for writing.

    Where there are no locks, `FileLock` would use a marker file, which a killed job leaves behind.
    """
    try:
        from filelock import lock_descriptor

        return "ours" if lock_descriptor(file.fileno(), blocking=wait) else "busy"
    except ImportError:  # as in a server's small install
        return "unsupported"
    except OSError as error:
        if error.errno not in NO_LOCKS:
            raise
        return "unsupported"


@contextmanager
def atomic_file(path: Path) -> Iterator[BinaryIO]:
    """Readers see the old file or the whole new one, whenever the writer fails or is killed."""
    path.parent.mkdir(parents=True, exist_ok=True)
    remove_leftovers(path)
    partial = _partial_of(path)
    try:
        # A new name each time, since another writer may be about to remove the last.
        while not (file := _opened_and_locked(partial)):
            partial = _partial_of(path)
        with file:
            yield file
            file.flush()
            os.fsync(file.fileno())
            partial.replace(path)
    except OSError as error:
        if error.errno in REMEDIES and error.filename in (None, str(partial)):
            error.filename = str(path)
        raise
    finally:
        with suppress(OSError):  # which would hide the cause
            partial.unlink()


def remove_leftovers(path: Path) -> None:
    """The partial files of killed writers of `path`. A living writer keeps its file locked."""
    for partial in path.parent.glob(f".{glob.escape(path.name)}.????????.partial"):
        with suppress(OSError), partial.open("r+b") as file:
            if lock(file) == "ours":
                partial.unlink()


def _partial_of(path: Path) -> Path:
    return path.with_name(f".{path.name}.{secrets.token_hex(4)}.partial")


def _opened_and_locked(partial: Path) -> BinaryIO | None:
    """None if another writer took it for a leftover, just before the lock."""
    file = partial.open("w+b")
    lock(file, wait=True)
    if partial.exists():
        return file
    file.close()
    return None


@contextmanager
def explaining_storage_faults() -> Iterator[None]:
    """A full disk or a forbidden folder is no bug, so it gets a message and no traceback."""
    try:
        yield
    except OSError as error:
        if error.errno not in REMEDIES:
            raise
        place = f"{error.filename}: " if error.filename else ""
        raise InputError(f"{place}{error.strerror}. {REMEDIES[error.errno]}") from None


def write_atomically(path: Path, content: bytes | str) -> None:
    with atomic_file(path) as file:
        file.write(content.encode() if isinstance(content, str) else content)


def checksum(path: Path) -> str:
    """Of a file's content, or of the names and contents of the files under a folder."""
    if path.is_dir():
        return _digest_of_folder(path, lambda file: os.access(file, os.R_OK) and checksum(file))
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def stamp(path: Path) -> list[int] | str | None:
    """Changes when `checksum` may have, and opens no file. None if there is no such path."""
    if not path.exists():
        return None
    if path.is_dir():
        return _digest_of_folder(path, stamp)
    status = path.stat()
    return [status.st_size, status.st_mtime_ns]


def _digest_of_folder(folder: Path, describe: Callable[[Path], object]) -> str:
    digest = hashlib.sha256()
    for file in filter(Path.is_file, files_under(folder)):
        digest.update(os.fsencode(f"{file.relative_to(folder).as_posix()}\0{describe(file)}\0"))
    return digest.hexdigest()


def require_writable(
    path: Path, inputs: Iterable[Path | None] = (), folder: bool = False, option: str = "--out"
) -> None:
    """Refuse an output that could not be written, before the work that it would lose."""
    if any(other and path.exists() and other.exists() and path.samefile(other) for other in inputs):
        raise InputError(f"{path} is also an input, and would be lost. Give another {option}.")
    if path.exists() and not (path.is_dir() if folder else path.is_file()):
        raise InputError(
            f"{path} is not a {'folder' if folder else 'file'}. Give another {option}."
        )
    nearest = next(p for p in (path / "_" if folder else path).absolute().parents if p.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK | os.X_OK):
        raise InputError(f"{path} cannot be written in {nearest}. Give another {option}.")

"""The one way to write a file, and its checksum."""

import hashlib
import os
import secrets
from collections.abc import Iterable
from pathlib import Path

from calibrant.errors import InputError


def write_atomically(path: Path, content: bytes | str) -> None:
    """Readers see the old file or the whole new one, whenever the writer is killed."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{secrets.token_hex(4)}.partial")
    try:
        with partial.open("wb") as file:
            file.write(content.encode() if isinstance(content, str) else content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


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

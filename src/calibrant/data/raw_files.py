"""Getting a publisher's file: from the user's data folder, else the cache, else its address."""

import hashlib
import lzma
import os
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from zipfile import BadZipFile, ZipFile

from calibrant.errors import InputError
from calibrant.progress import logger

# What a download, an archive or a parser raises when the bytes are not the expected ones.
FAULTS = (
    OSError, ValueError, LookupError, EOFError, NotImplementedError,
    BadZipFile, zlib.error, lzma.LZMAError,
)  # fmt: skip


class Unavailable(InputError):
    """A data set's file is missing or wrong. A study carries on with its other data sets."""


@dataclass(frozen=True)
class RawFile:
    """A file as its publisher names it. Checksums are "md5:…" or "sha256:…", or "" if unknown.

    Args:
        url: Empty if the file can only be supplied by hand.
        members: Of a zip, the checksum of each member to read, by a pattern for its path's end.
            The zip itself has none, so that it may be repacked or unpacked.
        aliases: Other names in a data folder, for the file or for its only member.
    """

    name: str
    url: str = ""
    checksum: str = ""
    members: Mapping[str, str] = field(default_factory=dict)
    aliases: tuple[str, ...] = ()


@dataclass(frozen=True)
class Content:
    files: dict[str, bytes]  # a member's key has as many folders as its pattern
    sources: tuple[Path, ...]

    @property
    def only(self) -> bytes:
        (content,) = self.files.values()
        return content


@contextmanager
def opened(raw: RawFile, data_dir: Path | None) -> Iterator[Content]:
    """The file's content. If the block cannot parse it, it is refused, and leaves the cache."""
    if supplied := find(raw, data_dir):
        try:
            yield _read(raw, supplied)
        except FAULTS as error:
            source = f", from {raw.url}" if raw.url else ""
            raise Unavailable(
                f"{supplied} is not the expected file ({_reason(error)}). "
                f"Replace it with {raw.name}{source}."
            ) from None
        return
    where = data_dir or "a folder, and give that folder as --data-dir"
    if not raw.url:
        raise Unavailable(f"{raw.name} has no address to download it from. Put it in {where}.")
    cached = _cache_folder() / raw.name
    try:
        _download(raw, cached)
        yield _read(raw, cached)
    except FAULTS as error:
        if os.path.isfile(cached):  # noqa: PTH113, since Path's raises if the folder is forbidden
            cached.unlink()
        raise Unavailable(
            f"{raw.url} did not give {raw.name} ({_reason(error)}). "
            f"Get that file by hand, and put it in {where}."
        ) from None


def find(raw: RawFile, data_dir: Path | None) -> Path | None:
    """The file in the data folder, or else a folder that its members were unpacked into."""
    if data_dir is None:
        return None
    require_folder(data_dir)
    files = [data_dir / name for name in (raw.name, *raw.aliases)]
    folders = [data_dir / Path(raw.name).stem, data_dir] if raw.members else []
    found = [path for path in files if path.is_file()]
    found += [path for path in folders if all(any(path.glob(member)) for member in raw.members)]
    return next(iter(found), None)


def require_folder(data_dir: Path) -> None:
    if not data_dir.is_dir():
        raise InputError(f"there is no data folder {data_dir}. Check `data_dir` or --data-dir.")


def _cache_folder() -> Path:
    import pooch

    return Path(os.environ.get("CALIBRANT_CACHE") or pooch.os_cache("calibrant")).expanduser()


def _download(raw: RawFile, cached: Path) -> None:
    """Pooch writes to a temporary file, so `cached` is whole or absent."""
    import pooch

    if not cached.exists():
        logger.info("downloading %s to %s", raw.url, cached.parent)
        pooch.get_logger().setLevel("WARNING")
        pooch.retrieve(raw.url, known_hash=None, fname=cached.name, path=cached.parent)


def _read(raw: RawFile, path: Path) -> Content:
    if path.is_dir():
        paths = sorted(file for pattern in raw.members for file in path.glob(pattern))
        files = {file.as_posix(): file.read_bytes() for file in paths}
        return Content(_members(raw, files), tuple(paths))
    if path.suffix == ".zip":
        with ZipFile(path) as archive:
            wanted = [
                n for n in archive.namelist() if any(map(PurePosixPath(n).match, raw.members))
            ]
            return Content(_members(raw, {name: archive.read(name) for name in wanted}), (path,))
    checksum = next(iter(raw.members.values()), raw.checksum)
    return Content({path.name: _verified(path.read_bytes(), checksum)}, (path,))


def _members(raw: RawFile, files: dict[str, bytes]) -> dict[str, bytes]:
    members = {}
    for pattern, checksum in raw.members.items():
        matching = [name for name in files if PurePosixPath(name).match(pattern)]
        if not matching:
            raise ValueError(f"it holds no {pattern}")
        for name in matching:
            key = "/".join(name.split("/")[-1 - pattern.count("/") :])
            members[key] = _verified(files[name], checksum)
    return members


def _verified(content: bytes, checksum: str) -> bytes:
    if checksum:
        algorithm, expected = checksum.split(":")
        found = hashlib.new(algorithm, content, usedforsecurity=False).hexdigest()
        if found != expected:
            raise ValueError(f"its {algorithm} checksum is {found}, and should be {expected}")
    return content


def _reason(error: Exception) -> str:
    if isinstance(error, KeyError):
        return f"it lacks {error}"
    return " ".join(str(error).split())[:240].rstrip(".") or type(error).__name__

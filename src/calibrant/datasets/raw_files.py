"""Getting a publisher's file: from the user's data folder, else the cache, else its address."""

import hashlib
import io
import lzma
import os
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path, PurePosixPath
from tarfile import TarError
from typing import IO
from zipfile import BadZipFile

from platformdirs import user_cache_dir

from calibrant.data.formats.limits import require_bytes
from calibrant.data.formats.unpack import opened_zip
from calibrant.datasets.downloads import download
from calibrant.errors import InputError, reason
from calibrant.runtime.progress import logger

# What a download, an archive or a parser raises when the bytes are not the expected ones.
FAULTS = (
    OSError, ValueError, LookupError, EOFError, NotImplementedError,
    BadZipFile, TarError, zlib.error, lzma.LZMAError,
)  # fmt: skip


class Unavailable(InputError):
    """A data set's file is missing or wrong. A study carries on with its other data sets."""


@dataclass(frozen=True)
class RawFile:
    """A file as its publisher names it. Checksums are "md5:…" or "sha256:…", or "" if unknown.

    Args:
        url: Empty if the file can only be supplied by hand.
        second_url: Tried if the first fails.
        members: Of a zip, the checksum of each member to read, by a pattern for its path's end.
            The zip itself has none, so that it may be repacked or unpacked.
        aliases: Other names in a data folder, for the file or for its only member.
        unpacked: Of a tar, patterns for a file by which to know the folder that it unpacks to.
        repackable: The reader checks the content, so only a download must match `checksum`.
        page: Where to ask for a file that has no `url`.
    """

    name: str
    url: str = ""
    checksum: str = ""
    members: Mapping[str, str] = field(default_factory=dict)
    aliases: tuple[str, ...] = ()
    unpacked: tuple[str, ...] = ()
    repackable: bool = False
    page: str = ""
    second_url: str = ""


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
    """The content of a file that fits in memory. Otherwise as `located`."""
    with located(raw, data_dir) as path:
        yield _read(raw, path)


@contextmanager
def located(raw: RawFile, data_dir: Path | None) -> Iterator[Path]:
    """The file or its folder. If the block cannot parse it, it is refused, and leaves the cache."""
    if supplied := find(raw, data_dir):
        with refusing(raw, supplied):
            if supplied.is_file() and not raw.repackable:
                with supplied.open("rb") as file:
                    verify(file, raw.checksum)
            yield supplied
        return
    require_supplied([raw], data_dir)
    cached = cache_path(raw)
    try:
        if not _is_sound(raw, cached):
            _download(raw, cached)
        yield cached
    except FAULTS as error:
        if os.path.isfile(cached):  # noqa: PTH113, since Path's raises if the folder is forbidden
            cached.unlink()
        raise Unavailable(
            f"{raw.url} did not give {raw.name} ({reason(error)}). "
            f"Get that file by hand, and put it in {folder_to_fill(data_dir)}."
        ) from None


def locate(raw: RawFile, data_dir: Path | None) -> Path:
    """As `located`, for a file that is parsed later."""
    with located(raw, data_dir) as path:
        return path


@contextmanager
def refusing(raw: RawFile, path: Path) -> Iterator[None]:
    """Blame `path` for whatever the block cannot parse."""
    try:
        yield
    except FAULTS as error:
        source = f", from {raw.url or raw.page}" if raw.url or raw.page else ""
        raise Unavailable(
            f"{path} is not the expected file ({reason(error)}). "
            f"Replace it with {raw.name}{source}."
        ) from None


def find(raw: RawFile, data_dir: Path | None) -> Path | None:
    """The file in the data folder, or else a folder that it was unpacked into."""
    if data_dir is None:
        return None
    require_folder(data_dir)
    for name in (raw.name, *raw.aliases):
        if (data_dir / name).is_file():
            return data_dir / name
    for folder in (data_dir / Path(raw.name).stem.removesuffix(".tar"), data_dir):
        if raw.members and all(any(folder.glob(member)) for member in raw.members):
            return folder
        for pattern in raw.unpacked:
            if any(folder.glob(pattern)):
                return folder / pattern.partition("/")[0]
    return None


def cache_path(raw: RawFile) -> Path:
    folder = os.environ.get("CALIBRANT_CACHE") or user_cache_dir("calibrant")
    return Path(folder).expanduser() / raw.name


def require_folder(data_dir: Path) -> None:
    if not data_dir.is_dir():
        raise InputError(f"there is no data folder {data_dir}. Check `data_dir` or --data-dir.")


def require_supplied(raws: Iterable[RawFile], data_dir: Path | None) -> None:
    """Name at once all the files that are missing and cannot be downloaded."""
    if missing := [raw for raw in raws if not raw.url and not find(raw, data_dir)]:
        has, it = ("has", "it") if len(missing) == 1 else ("have", "them")
        pages = " and ".join(dict.fromkeys(raw.page for raw in missing if raw.page))
        raise Unavailable(
            f"{', '.join(raw.name for raw in missing)} {has} no address to download {it} from"
            f"{f' (see {pages})' if pages else ''}. Put {it} in {folder_to_fill(data_dir)}."
        )


def verify(content: bytes | IO[bytes], checksum: str, whose: str = "its") -> None:
    """A file is read in pieces. A ValueError says that it does not match."""
    if checksum:
        algorithm, expected = checksum.split(":")
        file = io.BytesIO(content) if isinstance(content, bytes) else content
        digest = hashlib.new(algorithm, usedforsecurity=False)
        while piece := file.read(2**20):
            digest.update(piece)
        if (found := digest.hexdigest()) != expected:
            raise ValueError(f"{whose} {algorithm} checksum is {found}, and should be {expected}")


def folder_to_fill(data_dir: Path | None) -> Path | str:
    return data_dir or "a folder, and give that folder as --data-dir"


def _download(raw: RawFile, cached: Path) -> None:
    try:
        download(raw.url, cached, partial(_verify_download, raw))
    except (OSError, ValueError) as error:
        if not raw.second_url:
            raise
        logger.warning("%s: %s. Trying its second address.", raw.name, error)
        try:
            download(raw.second_url, cached, partial(_verify_download, raw))
        except (OSError, ValueError) as second:
            raise OSError(f"{reason(error)}; nor did {raw.second_url}: {reason(second)}") from None


def _is_sound(raw: RawFile, cached: Path) -> bool:
    try:
        with cached.open("rb") as file:
            _verify_download(raw, file)
    except (FileNotFoundError, ValueError):
        return False
    return True


def _verify_download(raw: RawFile, file: IO[bytes]) -> None:
    verify(file, raw.checksum)
    if raw.members:
        try:
            _unzipped(raw, file)
        except FAULTS as error:
            raise ValueError(reason(error)) from None


def _read(raw: RawFile, path: Path) -> Content:
    if path.is_dir():
        paths = sorted(file for pattern in raw.members for file in path.glob(pattern))
        names = [file.as_posix() for file in paths]
        return Content(_members(raw, names, lambda name: Path(name).read_bytes()), tuple(paths))
    if path.suffix == ".zip":
        return Content(_unzipped(raw, path), (path,))
    require_bytes(path.stat().st_size)
    content = path.read_bytes()
    verify(content, next(iter(raw.members.values()), ""))  # it may be a zip's only member
    return Content({path.name: content}, (path,))


def _unzipped(raw: RawFile, file: Path | IO[bytes]) -> dict[str, bytes]:
    with opened_zip(file) as archive:
        return _members(raw, archive.namelist(), archive.read)


def _members(raw: RawFile, names: list[str], read: Callable[[str], bytes]) -> dict[str, bytes]:
    """Those of the named files that `raw` asks for, each checked, as `Content.files`."""
    files = {}
    for pattern, checksum in raw.members.items():
        matching = [name for name in names if PurePosixPath(name).match(pattern)]
        if not matching:
            raise ValueError(f"it holds no {pattern}")
        for name in matching:
            key = "/".join(name.split("/")[-1 - pattern.count("/") :])
            files[key] = read(name)
            verify(files[key], checksum)
    return files

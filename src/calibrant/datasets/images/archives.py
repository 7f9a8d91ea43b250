"""What publishers pack images in: a tar or the folder that it unpacks to, and MATLAB's files.

A tar's files are named from inside its top folder. A compressed one cannot be read out of order,
so they come in whatever order it has them.
"""

import tarfile
from collections.abc import Collection, Iterator
from itertools import islice
from pathlib import Path
from typing import IO, Any, cast

from calibrant.data.folders import files_under
from calibrant.data.formats import limits
from calibrant.errors import reason


def names_in(archive: Path) -> Iterator[str]:
    if archive.is_dir():
        return (path.relative_to(archive).as_posix() for path in files_under(archive))
    return (name for name, _ in _files_of_tar(archive))


def contents(archive: Path, names: Collection[str]) -> Iterator[tuple[str, bytes]]:
    """Each named file once, in one pass. A ValueError names one that is missing."""
    missing = set(names)
    if archive.is_dir():
        for name in names:
            if (archive / name).is_file():
                missing.remove(name)
                limits.require_bytes((archive / name).stat().st_size, name)
                yield name, (archive / name).read_bytes()
    else:
        for name, file in _files_of_tar(archive):
            if name in missing:
                missing.remove(name)
                yield name, file.read()
    if missing:
        others = f", nor {len(missing) - 1} more of its files" if len(missing) > 1 else ""
        raise ValueError(f"it holds no {min(missing)}{others}")


def texts(archive: Path, names: Collection[str]) -> dict[str, str]:
    """A few small files. The archive is read no further than the last of them."""
    return {name: text.decode() for name, text in islice(contents(archive, names), len(names))}


def sources(archive: Path, names: Collection[str] = ()) -> tuple[Path, ...]:
    """What to watch for edits. In a folder that is `names` alone: it may hold millions of files."""
    return tuple(archive / name for name in names) if archive.is_dir() else (archive,)


def read_mat(file: Path | IO[bytes]) -> dict[str, Any]:
    """Its variables, without axes of length 1, and with structs as dictionaries."""
    from scipy.io import loadmat  # slow to import

    try:
        return loadmat(str(file) if isinstance(file, Path) else file, simplify_cells=True)
    except Exception as error:  # scipy raises many kinds on other files
        raise ValueError(f"it is not a whole MATLAB file: {reason(error)}") from None


def _files_of_tar(path: Path) -> Iterator[tuple[str, IO[bytes]]]:
    """Nothing is written anywhere, and links are passed over, so no name can lead outside."""
    with tarfile.open(path) as tar:
        for count, member in enumerate(iter(tar.next, None), 1):
            tar.members.clear()  # type: ignore[attr-defined]  # or it keeps every header
            limits.require_bytes(member.size, member.name)
            limits.require_archive(count, member.offset_data + member.size)
            if member.isfile():
                name = member.name.removeprefix("./").partition("/")[2]
                yield name, cast(IO[bytes], tar.extractfile(member))
        while tar.fileobj.read(2**20):  # gzip checks its CRC only at the very end
            limits.require_archive(0, tar.fileobj.tell())

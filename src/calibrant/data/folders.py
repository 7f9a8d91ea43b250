"""What a folder holds, less what operating systems leave in it."""

import os
from collections.abc import Iterator
from pathlib import Path

from calibrant.errors import InputError

LITTER = {"__macosx", "@eadir", "thumbs.db", "desktop.ini", "icon\r"}


def visible(folder: Path) -> list[Path]:
    """The files and subfolders, in order of name."""
    try:
        names = sorted(os.listdir(folder))  # noqa: PTH208, since strings sort faster than paths
    except OSError as error:
        raise InputError(
            f"{folder} cannot be listed ({error.strerror}). Check its permissions."
        ) from None
    return [folder / name for name in names if name[0] != "." and name.lower() not in LITTER]


def files_under(folder: Path, within: tuple[Path, ...] = ()) -> Iterator[Path]:
    """At any depth, broken links included. Links are followed, unless they lead in a circle.

    `within` has the resolved paths of the folders by which this one was reached.
    """
    real = folder.resolve()
    if not any(outer.is_relative_to(real) for outer in within):
        for path in visible(folder):
            if path.is_dir():
                yield from files_under(path, (*within, real))
            else:
                yield path

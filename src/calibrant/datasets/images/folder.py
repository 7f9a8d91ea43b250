"""A user's own images, with one subfolder for each class."""

import unicodedata
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from calibrant.data.containers import Images, PixelStream
from calibrant.data.folders import files_under, visible
from calibrant.data.labels import SPLIT_OF
from calibrant.datasets.images.pictures import SUFFIXES, decode
from calibrant.datasets.raw_files import Unavailable
from calibrant.errors import InputError, warn

Labelled = list[tuple[Path, str]]  # images, each with the name of its class


def read_folder(folder: Path, *, size: int = 64, test_share: float = 0.2, seed: int = 0) -> Images:
    """The images in `folder`/CLASS, or in `folder`/train/CLASS and `folder`/test/CLASS.

    Args:
        size: The side of the square to which each is cropped and resized.
        test_share: The share of each class that tests, if no folder says which images do.
        seed: Chooses those images.
    """
    if not folder.is_dir():
        raise InputError(f"there is no folder {folder}. Give one with a subfolder for each class.")
    train, test = (
        [image for part in parts for image in _by_class(part)] for parts in _sides(folder)
    )
    classes = _classes(folder, train, test)
    paths = [path for path, _ in train + test]
    position = {name: label for label, name in enumerate(classes)}
    labels = np.array([position[name] for _, name in train + test])
    is_test = np.arange(len(paths)) >= len(train) if test else _stratified(labels, test_share, seed)
    if not is_test.any():
        raise InputError(f"{folder} has one image in each class, so none to test on. Add more.")
    if unused := sorted(set(files_under(folder)) - set(paths)):
        warn(
            f"Files that are not images in a class's folder are left out: {len(unused)}, "
            f"such as {unused[0]}."
        )
    pixels = PixelStream.of((len(paths), 3, size, size), partial(_decoded, paths, size))
    return Images(pixels, labels, is_test, classes=classes, sources=(folder,))


def _sides(folder: Path) -> tuple[list[Path], list[Path]]:
    """The folders of classes to train on, and to test on. Without test/, val/ tests.

    Otherwise val/ joins the training images, of which a run holds out as many as it is set to.
    """
    subfolders = _subfolders(folder)
    train, val, test = (
        [path for path in subfolders if SPLIT_OF.get(path.name.lower()) == split]
        for split in ("train", "val", "test")
    )
    if not train or (not val and not test and len(subfolders) > 1):  # "train" may be a class
        return [folder], []
    return (train + val, test) if test else (train, val)


def _by_class(folder: Path) -> Labelled:
    if not (subfolders := _subfolders(folder)):
        raise InputError(f"{folder} has no subfolders. Put each class's images in one of its own.")
    labelled = []
    for subfolder in subfolders:
        files = files_under(subfolder, (folder.resolve(),))
        if not (paths := [path for path in files if path.suffix.lower() in SUFFIXES]):
            raise InputError(
                f"{subfolder} would be a class, but holds no JPEG, PNG, WebP, BMP, TIFF, GIF or "
                "PPM images. Add some, or move it elsewhere."
            )
        # macOS spells accents as separate characters.
        labelled += [(path, unicodedata.normalize("NFC", subfolder.name)) for path in paths]
    return labelled


def _subfolders(folder: Path) -> list[Path]:
    paths = visible(folder)
    for path in paths:
        if path.is_symlink() and not path.exists():  # which may have been a whole class
            raise InputError(f"{path} is a broken link. Mend or remove it.")
    return [path for path in paths if path.is_dir()]


def _classes(folder: Path, train: Labelled, test: Labelled) -> tuple[str, ...]:
    classes = {name for _, name in train}
    if len(classes) < 2:
        raise InputError(
            f"{folder} has only the class {min(classes)!r}. Give a folder with a subfolder for "
            "each of two or more classes."
        )
    for path, name in test:
        if name not in classes:
            raise InputError(
                f"{path} is a test image of the class {name!r}, which has none to train on. "
                "Name the classes' folders alike on both sides."
            )
    return tuple(sorted(classes))


def _stratified(labels: NDArray[np.int64], share: float, seed: int) -> NDArray[np.bool_]:
    """Each class keeps an image to train on and, if it has another, gives one to test."""
    random = np.random.RandomState(seed)
    is_test = np.zeros(len(labels), dtype=bool)
    for label in np.unique(labels):
        rows = random.permutation(np.flatnonzero(labels == label))
        is_test[rows[: min(max(round(share * len(rows)), 1), len(rows) - 1)]] = True
    return is_test


def _decoded(paths: list[Path], size: int) -> Iterator[tuple[int, NDArray[np.uint8]]]:
    for row, path in enumerate(paths):
        try:
            yield row, decode(path, path.read_bytes(), size)
        except OSError as error:
            is_broken = path.is_symlink() and not path.exists()
            cause = "it is a broken link" if is_broken else error.strerror
            raise Unavailable(f"{path} cannot be read ({cause}). Replace or remove it.") from None
        except ValueError as error:
            raise Unavailable(f"{error}. Replace or remove it.") from None

"""What a registered data set returns."""

from collections.abc import Callable, Iterator
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, cast

import numpy as np
from numpy.typing import NDArray

from calibrant.errors import InputError
from calibrant.runtime.progress import count

Decoder = Callable[[], Iterator[tuple[int, NDArray[np.uint8]]]]  # each row once, in any order


@dataclass(frozen=True)
class PixelStream:
    """Pixels that are yet to be decoded, so that storing them takes the memory of one image.

    Indexing it, or `numpy.asarray`, decodes them all into memory instead.
    """

    shape: tuple[int, int, int, int]  # (N, channels, height, width)
    decoder: Decoder
    ndim = 4
    dtype = np.dtype(np.uint8)

    @classmethod
    def of(cls, shape: tuple[int, int, int, int], decoder: Decoder) -> NDArray[np.uint8]:
        """Typed as the array that it stands in for, since only the store tells them apart."""
        return cast(NDArray[np.uint8], cls(shape, decoder))

    def rows(self) -> Iterator[tuple[int, NDArray[np.uint8]]]:
        for row, _ in zip(self.decoder(), count(len(self), "image"), strict=True):
            yield row

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, index: Any) -> NDArray[np.uint8]:
        return self._array[index]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray:
        return np.array(self._array, dtype, copy=copy)

    @cached_property
    def _array(self) -> NDArray[np.uint8]:
        array = np.empty(self.shape, np.uint8)
        for row, image in self.rows():
            array[row] = image
        return array


@dataclass(frozen=True)
class Images:
    """Labelled images with a fixed test set.

    Args:
        pixels: A reader of large images gives a `PixelStream`, and the store a memory map.
        sources: The files or folders they were read from.
        classes: The names of the classes, if known. The labels are then positions among them.
        groups: Images with the same number stay on one side of the validation split.
    """

    pixels: NDArray[np.uint8]  # (N, channels, height, width)
    labels: NDArray[np.int64]  # (N,), from 0
    is_test: NDArray[np.bool_]  # (N,)
    _: KW_ONLY
    sources: tuple[Path, ...] = ()
    classes: tuple[str, ...] = ()
    groups: NDArray[np.int64] | None = None  # (N,)

    def __post_init__(self) -> None:
        if self.pixels.ndim != 4 or self.pixels.dtype != np.uint8:
            raise InputError(
                f"pixels are {self.pixels.dtype} of shape {self.pixels.shape}. "
                "Give uint8 of shape (rows, channels, height, width)."
            )
        _require_column("labels", self.labels, len(self.pixels))
        _require_test_marks(self.is_test, len(self.pixels))
        if self.labels.dtype.kind not in "iu" or self.labels.min() != 0:
            raise InputError("labels must be integers counted from 0. If from 1, subtract 1.")
        if self.classes:
            _require_positions("labels", self.labels, len(self.classes))
        if self.groups is not None:
            _require_groups(self.groups, len(self.pixels))


@dataclass(frozen=True)
class Table:
    """A regression or classification problem, and how `splits.table_split` is to split it.

    Args:
        inputs: NaN marks a missing value.
        sources: The files it was read from.
        classes: The names of the classes, if any. The targets are then positions among them.
        groups: Rows with the same number stay on one side of any split.
        is_test: Marks a fixed test set.
        times: If given, each split tests on later rows than it trains on.
        folds: If not 0, the splits are the folds of repeated cross-validation.
        unscaled: The input columns, counted from 0, that are not to be standardised.
        dates: Those that hold days since 1970.
        timeless: Says that the rows are no series, whatever dates they have.
    """

    inputs: NDArray[np.float64]  # (N, D)
    targets: NDArray[np.float64] | NDArray[np.int64]  # (N,)
    _: KW_ONLY
    sources: tuple[Path, ...] = ()
    classes: tuple[str, ...] = ()
    groups: NDArray[np.int64] | None = None  # (N,)
    is_test: NDArray[np.bool_] | None = None  # (N,)
    times: NDArray[np.float64] | None = None  # (N,)
    folds: int = 0
    unscaled: tuple[int, ...] = ()
    dates: tuple[int, ...] = ()
    timeless: bool = False

    def __post_init__(self) -> None:
        if self.inputs.ndim != 2:
            raise InputError(f"inputs have shape {self.inputs.shape}. Give (rows, features).")
        rows, columns = self.inputs.shape
        _require_column("targets", self.targets, rows)
        if self.classes:
            _require_positions("targets", self.targets, len(self.classes))
        if len(wrong := np.argwhere(np.c_[np.isinf(self.inputs), ~np.isfinite(self.targets)])):
            row, column = wrong[0]
            fault = "NaN or inf in the target" if column == columns else f"inf in column {column}"
            raise InputError(f"row {row} has {fault}. Fill it in, or drop the row.")
        if self.groups is not None:
            _require_groups(self.groups, rows)
        if self.is_test is not None:
            _require_test_marks(self.is_test, rows)
        if self.times is not None:
            _require_column("times", self.times, rows)
            if not np.isfinite(self.times).all():
                raise InputError("a row's time is NaN or inf. Fill it in, or drop the row.")
        if self.folds and not 2 <= self.folds <= rows:
            raise InputError(f"folds is {self.folds}. Give from 2 to {rows}, or 0 for none.")
        if not set(self.unscaled) <= set(range(columns)):
            raise InputError(f"unscaled is {self.unscaled}. Give columns from 0 to {columns - 1}.")

    @property
    def task(self) -> Literal["regression", "classification"]:
        return "classification" if self.classes else "regression"


def _require_positions(name: str, values: NDArray, classes: int) -> None:
    if classes < 2:
        raise InputError("there is only one class, so nothing to predict. Give two or more.")
    if values.dtype.kind not in "iu" or ((values < 0) | (values >= classes)).any():
        raise InputError(f"with {classes} classes, give {name} as integers 0 to {classes - 1}.")


def _require_groups(groups: NDArray, rows: int) -> None:
    _require_column("groups", groups, rows)
    if groups.dtype.kind not in "iu":
        raise InputError("groups must be integers. Number them with numpy.unique.")


def _require_test_marks(is_test: NDArray, rows: int) -> None:
    _require_column("is_test", is_test, rows)
    if is_test.dtype != np.bool_ or is_test.all() or not is_test.any():
        raise InputError("is_test must be booleans that mark some of the rows, but not all.")


def _require_column(name: str, values: NDArray, rows: int) -> None:
    if values.shape != (rows,):
        raise InputError(
            f"there are {rows} rows but {name} has shape {values.shape}. Give one each."
        )

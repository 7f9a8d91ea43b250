"""What a registered data set returns."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from calibrant.errors import InputError


@dataclass(frozen=True)
class Images:
    """Labelled images with a fixed test set. `sources` are the files they were read from."""

    pixels: NDArray[np.uint8]  # (N, channels, height, width)
    labels: NDArray[np.int64]  # (N,), from 0
    is_test: NDArray[np.bool_]  # (N,)
    sources: tuple[Path, ...] = field(default=(), kw_only=True)

    def __post_init__(self) -> None:
        if self.pixels.ndim != 4 or self.pixels.dtype != np.uint8:
            raise InputError(
                f"pixels are {self.pixels.dtype} of shape {self.pixels.shape}. "
                "Give uint8 of shape (rows, channels, height, width)."
            )
        _require_column("labels", self.labels, len(self.pixels))
        _require_column("is_test", self.is_test, len(self.pixels))
        if self.labels.dtype.kind not in "iu" or self.labels.min() != 0:
            raise InputError("labels must be integers counted from 0. If from 1, subtract 1.")
        if self.is_test.dtype != np.bool_ or self.is_test.all() or not self.is_test.any():
            raise InputError("is_test must be booleans that mark some of the rows, but not all.")


@dataclass(frozen=True)
class Table:
    """A regression problem. `sources` are the files it was read from."""

    inputs: NDArray[np.float64]  # (N, D)
    targets: NDArray[np.float64]  # (N,)
    sources: tuple[Path, ...] = field(default=(), kw_only=True)

    def __post_init__(self) -> None:
        if self.inputs.ndim != 2:
            raise InputError(f"inputs have shape {self.inputs.shape}. Give (rows, features).")
        _require_column("targets", self.targets, len(self.inputs))
        for row, column in np.argwhere(~np.isfinite(np.c_[self.inputs, self.targets]))[:1]:
            place = "the target" if column == self.inputs.shape[1] else f"column {column}"
            raise InputError(f"row {row} has NaN or inf in {place}. Fill it in, or drop the row.")


def _require_column(name: str, values: NDArray, rows: int) -> None:
    if values.shape != (rows,):
        raise InputError(
            f"there are {rows} rows but {name} has shape {values.shape}. Give one each."
        )

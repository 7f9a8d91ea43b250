"""What the readers share. A ValueError here refuses the file that is being read."""

import io
import warnings

import numpy as np
from numpy.typing import NDArray

from calibrant.errors import warn

UCI = "https://archive.ics.uci.edu/ml/machine-learning-databases/"
SLACK = 0.02  # the share of its rows by which a file that its publisher revises may differ


def numbers(content: bytes, skip: int = 0) -> NDArray[np.float64]:
    """(rows, columns) of text with commas, semicolons or spaces between numbers, and # comments."""
    spaced = content.translate(bytes.maketrans(b",;", b"  "))
    with warnings.catch_warnings(action="ignore"):  # of an empty file, which fails its checks
        return np.loadtxt(io.BytesIO(spaced), skiprows=skip, ndmin=2, encoding="latin-1")


def require_shape(values: NDArray, rows: int, columns: int) -> None:
    if values.shape != (rows, columns):
        raise ValueError(f"it gives rows and columns {values.shape}, not {(rows, columns)}")


def require_about(rows: int, expected: int) -> None:
    if abs(rows - expected) > SLACK * expected:
        raise ValueError(f"it gives {rows} rows, and the thesis had {expected}")
    if rows != expected:
        warn(f"The data have {rows} rows, and the thesis's had {expected}.")

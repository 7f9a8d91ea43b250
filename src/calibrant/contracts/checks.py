"""What a clause asks with, and how a breach is put into words."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from calibrant.store.models import load, save


class Breach(Exception):
    """The method did not do what a clause asks. The message says what it did instead."""


@contextmanager
def case(description: str) -> Iterator[None]:
    """Say with which data a breach arose."""
    try:
        yield
    except Exception as error:
        error.add_note(f"with {description}")
        raise


def require(condition: object, otherwise: str) -> None:
    if not condition:
        raise Breach(otherwise)


def require_type(value: object, *types: type) -> None:
    wanted = " or a ".join(kind.__name__ for kind in types)
    require(isinstance(value, types), f"it gave a {type(value).__name__}, not a {wanted}")


def require_shape(values: Any, shape: tuple[int, ...]) -> None:
    require(values.shape == shape, f"it gave the shape {tuple(values.shape)}, not {shape}")


def require_same(first: ArrayLike, second: ArrayLike, what: str, tolerance: float = 0.0) -> None:
    """`tolerance` is relative to the largest value."""
    a, b = np.asarray(first, np.float64), np.asarray(second, np.float64)
    require_shape(a, b.shape)
    differs = a != b  # so that equal infinities are not subtracted
    gap = np.abs(a[differs] - b[differs]).max(initial=0)
    largest = np.abs(b[np.isfinite(b)]).max(initial=0)
    require(gap <= tolerance * largest, f"{what} changed by up to {gap:.2g}")


def reloaded(model: Any) -> Any:
    with TemporaryDirectory() as folder:
        save(model, path := Path(folder, "model"))
        return load(path)

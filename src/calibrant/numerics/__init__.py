"""What all our NumPy code shares: its types, work on a few rows at a time, and the softmax."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Labels = NDArray[np.int64]

AT_ONCE = 2**16  # logits, so that temporary arrays are small and stay in the processor's cache


def row_parts(logits: Floats, size: int = AT_ONCE) -> list[slice]:
    """Runs of the rows of (N, K), each of about `size` logits."""
    rows = max(1, size // logits.shape[1])
    return [slice(start, start + rows) for start in range(0, len(logits), rows)]


def in_parts(row_wise: Callable[[Floats], Floats], logits: Floats, size: int = AT_ONCE) -> Floats:
    """row_wise(logits), from (N, K) to (N, K), for the memory of one such array."""
    result = np.empty(logits.shape)
    for rows in row_parts(logits, size):
        result[rows] = row_wise(logits[rows])
    return result


def log_softmax(scores: Floats) -> Floats:
    """Over the last axis. It stays exact where a probability is nearly 1."""
    top = scores.argmax(axis=-1, keepdims=True)
    shifted = scores - np.take_along_axis(scores, top, axis=-1)
    others = np.exp(shifted)
    np.put_along_axis(others, top, 0, axis=-1)
    return shifted - np.log1p(others.sum(axis=-1, keepdims=True))


def first_true(mask: NDArray[np.bool_]) -> int | None:
    """The first position at which `mask` (N,) holds, if any."""
    return int(mask.argmax()) if mask.any() else None

"""Dealing rows into folds, by NumPy's legacy generator, whose stream is frozen."""

import numpy as np
from numpy.typing import NDArray


def folds(groups: NDArray, count: int, seed: int) -> list[NDArray[np.int64]]:
    """Up to `count` disjoint sets of rows, as equal in size as keeping each group whole allows."""
    _, member, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    order = np.random.RandomState(seed).permutation(len(sizes))
    fold_of, totals = np.empty(len(sizes), np.int64), [0] * min(count, len(sizes))
    # Large groups go first, so that the small ones can even things out.
    is_large = sizes[order] > len(groups) / (2 * count)
    for group in order[np.argsort(~is_large, kind="stable")]:
        fold_of[group] = smallest = totals.index(min(totals))
        totals[smallest] += sizes[group]
    return [np.flatnonzero(fold_of[member] == fold) for fold in range(len(totals))]

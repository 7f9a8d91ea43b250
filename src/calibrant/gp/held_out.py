"""Which training rows are held out, to stop a fit and to choose a flow."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from calibrant.errors import InputError
from calibrant.metrics.distributions import as_groups

MOST_BY_SHARE = 5000


def held_out(rows: int, size: float, groups: ArrayLike | None, seed: int) -> NDArray[np.bool_]:
    """(N,): about `size` rows, or that share of them, from the tail of a permutation of groups."""
    if size >= rows:
        raise InputError(f"validation={size:g} leaves none of the {rows} rows to fit. Give fewer.")
    wanted = size if size >= 1 else min(size * rows, MOST_BY_SHARE)
    _, member, sizes = np.unique(as_groups(groups, rows), return_inverse=True, return_counts=True)
    if len(sizes) < 2:
        raise InputError("all the training rows are in one group, so none can validate. Give more.")
    order = np.random.RandomState(seed).permutation(len(sizes))[:0:-1]  # one always stays
    taken = 1 + np.abs(sizes[order].cumsum() - wanted).argmin()
    return np.isin(member, order[:taken])

"""The order statistic behind every conformal guarantee, of sets and of intervals alike."""

import math

import numpy as np
from numpy.typing import NDArray

from calibrant.numerics import Floats


def covering_row(share: float, weights: Floats, groups: NDArray) -> int:
    """Of N rows from the easiest to the hardest, the first that vouches for `share` of new ones.

    It is N if none does. For independent rows of equal weight its rank is ⌈share × (N + 1)⌉.
    """
    if not weights.any():
        return len(weights)

    def reaching(masses: Floats, of_new: float) -> int:
        """What is new may be harder than all of these."""
        return int(masses.cumsum().searchsorted(share * (masses.sum() + of_new) * (1 - 1e-12)))

    _, member, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    totals = np.bincount(member, weights)
    # A row of a new group, which counts as much as any (Lee, Barber and Willett 2023).
    by_group = reaching(weights / sizes[member], (totals / sizes).max())
    # A new row, which is likelier to be of a large group.
    return max(by_group, reaching(weights, totals @ totals / totals.sum()))


def fewest_units(share: float) -> int:
    """How many independent rows, or groups, of equal weight it takes to vouch for `share`."""
    return math.ceil(round(1 / (1 - share), 6)) - 1

"""Rows that are copies of one another, as distinct from rows that are equal by chance."""

import numpy as np
from numpy.typing import NDArray

from calibrant.numerics import Labels, row_parts

FEWEST_DISTINCT = 20  # rows. Fewer are the cases of a small table, and recur as a matter of course.
COARSE = 0.05  # the share of distinct rows with a twin, past which twins come by chance
OUTSIZED = 20  # times the usual number of copies: such a row is a value that saturates


def originals(inputs: NDArray, targets: NDArray) -> Labels:
    """(N,): the first row of which each row of (N, D) and (N,) is a copy, or else itself."""
    rows = np.arange(len(targets))
    of_inputs, of_targets = fingerprints(inputs), fingerprints(targets[:, None])
    _, first, member, sizes = np.unique(
        of_inputs + 3 * of_targets, return_index=True, return_inverse=True, return_counts=True
    )
    if not FEWEST_DISTINCT <= len(first) < len(rows):
        return rows
    if _twinned(of_inputs[first]) > COARSE:  # inputs recur, so only fine targets can tell
        by_chance = _twinned(of_targets[first]) > COARSE
    else:
        by_chance = _is_crowded(inputs[first])
    if by_chance:
        return rows
    is_copied = sizes <= OUTSIZED * np.quantile(sizes[sizes > 1], 0.25)
    return np.where(is_copied[member], first[member], rows)


def fingerprints(values: NDArray) -> NDArray[np.uint64]:
    """(N,): a hash of each row of (N, D), the same in every process."""
    odd = np.random.RandomState(0).randint(2**64, size=values.shape[1], dtype=np.uint64) | 1
    hashes = np.empty(len(values), np.uint64)
    for rows in row_parts(values):
        bits = np.add(values[rows], 0.0, dtype=np.float64).view(np.uint64)  # −0 becomes 0
        bits = (bits ^ bits >> 32) * odd
        hashes[rows] = ((bits ^ bits >> 29) * odd).sum(axis=1)
    return hashes


def joined(groups: NDArray, first: Labels) -> Labels:
    """(N,): groups that are large enough to hold each row's group, and the row that it copies."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    names, member = np.unique(groups, return_inverse=True)
    links = coo_array((np.ones(len(member)), (member, member[first])), (len(names), len(names)))
    return connected_components(links, directed=False)[1][member].astype(np.int64)


def _twinned(values: NDArray) -> float:
    """The share of the values that occur more than once."""
    counts = np.unique(values, return_counts=True)[1]
    return counts[counts > 1].sum() / len(values)


def _is_crowded(distinct: NDArray) -> bool:
    """Whether rows like these (N, D) would often coincide, were their columns independent."""
    N = len(distinct)
    twins = float(N)  # that a row is expected to have
    for column in distinct.T:
        counts = np.unique(column, return_counts=True)[1]
        twins *= float(counts @ (counts - 1)) / (N * (N - 1))
        if twins < COARSE:
            return False
    return True

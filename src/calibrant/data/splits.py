"""The thesis's splits. They use NumPy's legacy generator, whose stream is frozen."""

import numpy as np
from numpy.typing import NDArray

from calibrant.data.containers import Images, Table
from calibrant.errors import InputError
from calibrant.numerics.folds import folds

Indices = NDArray[np.int64]


def table_split(table: Table, split: int) -> tuple[Indices, Indices]:
    """Training and test rows. Splits count from 1, and a fixed test set serves for all."""
    rows = len(table.targets)
    if table.is_test is not None:
        test = np.flatnonzero(table.is_test)
    elif table.times is not None:
        return _forward(table.times, split)
    elif table.folds:
        test = _fold(table, split)
    elif table.groups is not None:
        test = _last_groups(table.groups, split)
    else:
        return regression_split(rows, split)
    return np.setdiff1d(np.arange(rows), test), test


def regression_split(rows: int, split: int) -> tuple[Indices, Indices]:
    """Training and test rows of the 90/10 split with seed `split`. Test sets overlap."""
    order = np.random.RandomState(split).permutation(rows)
    return order[: rows * 9 // 10], order[rows * 9 // 10 :]


def image_split(images: Images, validation: int) -> dict[str, Indices]:
    """The rows of "train", "val" and "test". Validation rows head a permutation with seed 1.

    If the images have groups, whole ones are held out, as near that many rows as can be.
    """
    available = np.flatnonzero(~images.is_test)
    if validation >= len(available):
        raise InputError(
            f"validation: {validation} leaves none of the {len(available)} training images to "
            "train on. Hold out fewer."
        )
    if images.groups is None or not validation:
        held = np.random.RandomState(1).permutation(available)[:validation]
    else:
        held = available[whole_groups(images.groups[available], validation, seed=1)]
    return {
        "train": np.setdiff1d(available, held),
        "val": np.sort(held),
        "test": np.flatnonzero(images.is_test),
    }


def whole_groups(groups: NDArray[np.int64], rows: int, seed: int) -> Indices:
    """The rows of some random groups, neither none nor all, as near `rows` in number as can be."""
    _, member, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    if len(sizes) < 2:
        raise InputError("one group cannot both train and be held out. Give more, or do not group.")
    order = np.random.RandomState(seed).permutation(len(sizes))
    limit = min(rows + int(sizes.max()) + 1, len(groups))
    # Subset sums: bit t of sums[i] says that some of the first i groups have t rows together.
    sums = [1]
    for size in sizes[order].tolist():
        if sums[-1] >> rows & 1:
            break
        sums.append((sums[-1] | sums[-1] << size) & ((1 << limit) - 1))
    total = min((t for t in range(1, limit) if sums[-1] >> t & 1), key=lambda t: abs(t - rows))
    chosen = []
    for i in reversed(range(len(sums) - 1)):
        if not sums[i] >> total & 1:
            chosen.append(order[i])
            total -= int(sizes[order[i]])
    return np.flatnonzero(np.isin(member, chosen))


def _forward(times: NDArray[np.float64], split: int) -> tuple[Indices, Indices]:
    """A twentieth of the times tests all those before. Each split is a twentieth further back.

    Neighbours that shared test rows would agree too well, and pass noise off as a difference.
    """
    moments, moment = np.unique(times, return_inverse=True)
    span = max(1, len(moments) // 20)
    start, end = len(moments) - split * span, len(moments) - (split - 1) * span
    if start < 1:
        raise InputError(
            f"its {len(moments)} different times are too few for split {split}, forward in time. "
            "Give fewer splits, or --time none for random ones."
        )
    return np.flatnonzero(moment < start), np.flatnonzero((start <= moment) & (moment < end))


def _fold(table: Table, split: int) -> Indices:
    """Each shuffle, seeded from 1, is cut into contiguous folds (appendix B.2.2)."""
    shuffle, fold = divmod(split - 1, table.folds)
    if table.groups is None:
        order = np.random.RandomState(shuffle + 1).permutation(len(table.targets))
        return np.array_split(order, table.folds)[fold]
    whole = folds(table.groups, table.folds, shuffle + 1)
    if len(whole) < table.folds:
        raise InputError(f"{len(whole)} groups cannot fill {table.folds} folds. Give fewer folds.")
    return whole[fold]


def _last_groups(groups: NDArray[np.int64], seed: int) -> Indices:
    """The tail of a permutation of the groups that comes nearest to a tenth of the rows."""
    _, member, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    if len(sizes) < 2:
        raise InputError("one group cannot both train and test. Give more, or do not group.")
    order = np.random.RandomState(seed).permutation(len(sizes))
    trained = np.cumsum(sizes[order])[:-1]
    cut = 1 + np.abs(trained - len(groups) * 9 // 10).argmin()
    return np.flatnonzero(np.isin(member, order[cut:]))

"""Which of a user's rows calibrate, and which test. Copies of a row never do both."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from calibrant.data.copies import fingerprints, joined, originals
from calibrant.data.predicted import P, Predicted
from calibrant.errors import InputError
from calibrant.numerics import Labels
from calibrant.numerics.folds import folds


@dataclass(frozen=True)
class Partition:
    val: Predicted
    test: Predicted
    train: Predicted | None
    note: str = ""  # says so, if the split is ours or was changed

    @property
    def companions(self) -> list[Path]:
        parts = (self.val, self.test, self.train)
        return sorted({path for part in parts if part for path in part.companions})


def partition(found: Predicted, seed: int) -> Partition:
    """The file's own splits if it has both val and test, and otherwise halves of what it has."""
    train = found.of("train") if "train" in found.split_names else None
    unseen = [split for split in found.split_names if split != "train"]
    if len(unseen) == 2:
        return kept_apart(found.of("val"), found.of("test"), train)
    if train and not unseen:
        raise InputError("it has only train rows. Add rows that the model was not trained on.")
    rows = independent(found.of(unseen[0] if unseen else "val"))
    halves = folds(rows.units, 2, seed)
    if len(halves) < 2:
        unit = "row" if rows.groups is None else "group"
        raise InputError(f"one {unit} cannot both calibrate and test. Give more.")
    val, test = map(rows.take, halves)
    lack = f"no {'val' if unseen == ['test'] else 'test'} split" if unseen else "no splits"
    whole = "" if rows.groups is None else ", keeping groups whole and copies together"
    count = f"{len(rows)} {unseen[0]}" if unseen else len(rows)
    note = (
        f"The file has {lack}, so its {count} rows were split at random with seed {seed}{whole}: "
        f"{len(val)} to calibrate and {len(test)} to test."
    )
    return Partition(val, test, train, note)


def kept_apart(val: Predicted, test: Predicted, train: Predicted | None) -> Partition:
    """The user's own splits, less the calibration rows that would leak test rows into a fit."""
    if (val.weights is None) != (test.weights is None):
        raise InputError("only one of its splits has weights. Give them for val and test alike.")
    first = _originals(test, val)[len(test) :]
    is_shared = first < len(test)
    is_shared |= np.array_equal(val.numbers, test.numbers) and np.array_equal(val.truth, test.truth)
    if val.groups is not None and test.groups is not None:
        is_shared |= np.isin(val.groups, test.groups)
    if is_shared.all():
        raise InputError(
            "every calibration row is also a test row, or of a test row's group. Give each set "
            "rows of its own."
        )
    note = ""
    if is_shared.any():
        note = f"{is_shared.sum()} calibration rows are copies of test rows, or of their groups, "
        note += "and were left out."
        val = val.take(np.flatnonzero(~is_shared))
    return Partition(independent(val), independent(test), train, note)


def independent(rows: P) -> P:
    """The rows that count, with copies in one group."""
    if rows.weights is not None and not rows.weights.all():
        if not rows.weights.any():
            raise InputError("every row of a split has the weight 0. Give some a positive one.")
        rows = rows.take(np.flatnonzero(rows.weights))
    first = _originals(rows)
    if (first == np.arange(len(rows))).all():
        return rows
    return replace(rows, groups=first if rows.groups is None else joined(rows.groups, first))


def _originals(*parts: Predicted) -> Labels:
    numbers = parts[0].numbers if len(parts) == 1 else np.concatenate([p.numbers for p in parts])
    truth = np.concatenate([part.truth for part in parts])
    return originals(numbers, fingerprints(truth) if truth.ndim == 2 else truth)

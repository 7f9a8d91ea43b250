"""Which of a user's rows calibrate, and which test."""

from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from calibrant.data.logits.rows import Outputs
from calibrant.data.splits import folds
from calibrant.errors import InputError, warn

FEW_ROWS = 50


@dataclass(frozen=True)
class Partition:
    val: Outputs
    test: Outputs
    train: Outputs | None
    note: str = ""  # says so, if the split is ours

    @property
    def companions(self) -> list[Path]:
        parts = (self.val, self.test, self.train)
        return sorted({path for part in parts if part for path in part.companions})


def partition(outputs: Outputs, seed: int) -> Partition:
    """The file's own splits if it has both val and test, and otherwise halves of what it has."""
    train = outputs.of("train") if "train" in outputs.split_names else None
    unseen = [split for split in outputs.split_names if split != "train"]
    if len(unseen) == 2:
        return Partition(outputs.of("val"), outputs.of("test"), train)
    if train and not unseen:
        raise InputError("it has only train rows. Add rows that the network was not trained on.")
    rows = outputs.of(unseen[0]) if unseen else outputs
    halves = folds(groups_of(rows), 2, seed)
    if len(halves) < 2:
        unit = "row" if rows.groups is None else "group"
        raise InputError(f"one {unit} cannot both calibrate and test. Give more.")
    val, test = map(rows.take, halves)
    lack = f"no {'val' if unseen == ['test'] else 'test'} split" if unseen else "no splits"
    whole = "" if rows.groups is None else ", keeping groups whole"
    return Partition(
        val,
        test,
        train,
        f"The file has {lack}, so its {len(rows)} {''.join(f'{s} ' for s in unseen)}rows were "
        f"split at random with seed {seed}{whole}: {len(val)} to calibrate and "
        f"{len(test)} to test.",
    )


def groups_of(outputs: Outputs) -> np.ndarray:
    return np.arange(len(outputs)) if outputs.groups is None else outputs.groups


def warn_of_thin_data(val: Outputs) -> None:
    if len(val) < FEW_ROWS:
        warn(f"Only {len(val)} rows calibrate, so any fit is rough. A few hundred would do better.")
    counts = np.bincount(val.truth, minlength=len(val.classes))
    if absent := [name for name, count in zip(val.classes, counts, strict=True) if not count]:
        warn(
            f"The calibration rows have no label of {len(absent)} of the classes, such as "
            f"{absent[0]!r}. A calibrator with weights for each class will learn to avoid those."
        )


def warn_of_overlap(val: Outputs, test: Outputs) -> None:
    if shared := suspiciously_shared(_keys(val), _keys(test)):
        warn(
            f"{shared} of the {len(test)} test rows are also calibration rows. The overlap "
            "flatters every calibrator: keep the two sets apart."
        )
    if val.groups is None or test.groups is None:
        return
    if common := len(np.intersect1d(val.groups, test.groups)):
        warn(f"{common} groups overlap the calibration and test rows. Keep each on one side.")


def suspiciously_shared(fitted: Sequence[Hashable], tested: Sequence[Hashable]) -> int:
    """How many of the tested rows are also fitted ones, or 0 if chance could explain them."""
    seen = Counter(fitted)
    shared = sum(row in seen for row in tested)
    # Coarse values repeat by chance, and then about as often within the fitted rows.
    by_chance = sum(count for count in seen.values() if count > 1) / len(fitted)
    return shared if shared / len(tested) > 2 * by_chance + 0.002 or seen == Counter(tested) else 0


def _keys(outputs: Outputs) -> list[int]:
    rows = zip(outputs.logits, outputs.truth.tolist(), strict=True)
    return [hash((row.tobytes(), label)) for row, label in rows]

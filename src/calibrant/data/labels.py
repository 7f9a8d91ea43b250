"""What the cells of a label or split column mean. Tables and arrays share these rules."""

import unicodedata
import warnings
from collections.abc import Callable, Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from calibrant.data.formats.sheet import parse_number, some
from calibrant.errors import InputError
from calibrant.numerics import Labels, first_true

SPLIT_OF = (
    dict.fromkeys(["train", "training"], "train")
    | dict.fromkeys(["val", "valid", "validation", "dev", "cal", "calib", "calibration"], "val")
    | dict.fromkeys(["test", "testing"], "test")
)
TRUTH_VALUES = {"false": 0.0, "true": 1.0}

Locate = Callable[[int], str]  # where a row is in the file


def as_splits(cells: Sequence[str], place: Locate) -> NDArray[np.str_]:
    if wrong := [row for row, cell in enumerate(cells) if cell.lower() not in SPLIT_OF]:
        row = wrong[0]
        raise InputError(
            f"{place(row)}: {cells[row][:40]!r} is not a split. Use train, val or test."
        )
    return np.array([SPLIT_OF[cell.lower()] for cell in cells])


def positions_by_name(cells: Iterable[str], names: Sequence[str]) -> dict[str, int | None]:
    """Which of `names` each cell is, if any. It may differ in case, or be 1 for true."""
    known: dict[object, int] = {}
    for spelling in (value_of, loosely, str):  # a later one is the closer match
        known |= {spelling(name): k for k, name in enumerate(names)}
    known.pop(None, None)
    return {
        cell: next((known[s] for s in (cell, loosely(cell), value_of(cell)) if s in known), None)
        for cell in cells
    }


def match_labels(cells: list[str], classes: Sequence[str], place: Locate) -> tuple[Labels, bool]:
    """Labels are the classes' names if they can be, and otherwise their positions from 0.

    The second result says that they were positions, among classes whose names give no order.
    """
    values = {cell: value_of(cell) for cell in dict.fromkeys(cells)}
    named = positions_by_name(values, classes)
    if None not in named.values():
        return np.array([named[cell] for cell in cells], np.int64), False

    # Under the columns 0, 1 and 3 a label of 2 is a lost column, not the third position.
    numbers = [int(name) for name in classes if name.isdecimal()]
    is_numbered = len(numbers) == len(classes)
    if None in values.values() or (is_numbered and max(numbers) - min(numbers) >= len(classes)):
        strangers = [cell for cell in values if named[cell] is None]
        cell = next((cell for cell in strangers if values[cell] is None), strangers[0])
        found = f"the label {cell[:40]!r} is not" if cell else "the label is empty, and so not"
        raise InputError(
            f"{place(cells.index(cell))}: {found} one of the classes ({some(classes)}). "
            "Correct it, or name the scores after the labels."
        )
    labels = _positions(np.array([values[cell] for cell in cells]), len(classes), place)
    if not is_numbered:
        order = some([f"{k} is {name}" for k, name in enumerate(classes)])
        warnings.warn(f"The labels count the score columns in order: {order}.", stacklevel=2)
    return labels, not is_numbered


def _positions(values: NDArray, classes: int, place: Locate) -> Labels:
    if (row := first_true(~np.isin(values, np.arange(classes)))) is not None:
        from_one = np.isin(values, np.arange(1, classes + 1)).all()
        remedy = "They seem to count from 1: subtract 1." if from_one else "Recode or remove it."
        raise InputError(
            f"{place(row)}: the label {values[row]:g} is not a whole number from 0 to "
            f"{classes - 1}. {remedy}"
        )
    return values.astype(np.int64)


def value_of(cell: str) -> float | None:
    return TRUTH_VALUES.get(cell.lower(), parse_number(cell))


def loosely(name: str) -> str:
    """Without differences of case, of the kind of space, or of how an accent is encoded."""
    return unicodedata.normalize("NFKC", name).casefold()

"""What the cells of a label or split column mean. Tables and arrays share these rules."""

import re
from collections.abc import Callable, Collection, Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from calibrant.data.formats.sheet import loosely, parse_number, some
from calibrant.errors import InputError
from calibrant.metrics.arguments import fits_another_order
from calibrant.numerics import Floats, Labels, first_true

SPLIT_OF = (
    dict.fromkeys(["train", "training"], "train")
    | dict.fromkeys(["val", "valid", "validation", "dev", "cal", "calib", "calibration"], "val")
    | dict.fromkeys(["test", "testing"], "test")
)
TRUTH_VALUES = {"false": 0.0, "true": 1.0}
SIDES = (  # the words for the first of two classes, and for the second
    dict.fromkeys(["0", "-1", "false", "no", "n", "negative", "neg"], 0)
    | dict.fromkeys(["1", "true", "yes", "y", "positive", "pos"], 1)
)
UNLABELLED = -100  # PyTorch's mark for a row that is to be ignored

Locate = Callable[..., str]  # from a row, and perhaps a column, to where that is in the file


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


def match_labels(
    cells: list[str], classes: Sequence[str], logits: Floats, place: Locate
) -> tuple[Labels, bool]:
    """Labels are the classes' names if they can be, and otherwise their positions from 0.

    The second result says that they were positions, among classes whose names give no order.
    """
    values = {cell: value_of(cell) for cell in dict.fromkeys(cells)}
    named = positions_by_name(values, classes)
    for found in (named, _by_side(values, classes), _by_number(values, classes)):
        if found and None not in found.values():
            return np.array([found[cell] for cell in cells], np.int64), False

    # Under the columns 0, 1 and 3 a label of 2 is a lost column, not the third position.
    numbers = numbers_in(classes)
    if None in values.values() or (numbers and max(numbers) - min(numbers) >= len(classes)):
        strangers = [cell for cell in values if named[cell] is None]
        cell = next((cell for cell in strangers if values[cell] is None), strangers[0])
        what = f"the label {cell[:40]!r} is not" if cell else "the label is empty, and so not"
        raise InputError(
            f"{place(cells.index(cell))}: {what} one of the classes ({some(classes)}). "
            "Correct it, or name the scores after the labels."
        )
    labels = _positions(np.array([values[cell] for cell in cells]), len(classes), place)
    is_doubtful = numbers != sorted(numbers) if numbers else fits_another_order(logits, labels)
    if is_doubtful:
        raise InputError(
            f"the labels are numbers, and do not seem to count the classes in this order: "
            f"{some(classes)}. Use the classes' names as labels, or list the scores in the labels' "
            "order with --logits or --probs."
        )
    return labels, not numbers


def numbers_in(names: Sequence[str]) -> list[int]:
    """1 and 0 for X1 and X0, and nothing unless the names differ only in a number at their end."""
    parts = [re.fullmatch(r"(?s)(.*?)([0-9]{1,9})", name) for name in names]
    numbers = [int(part[2]) for part in parts if part]
    is_one_stem = len({part and part[1] for part in parts}) == 1
    return numbers if is_one_stem and len(set(numbers)) == len(names) else []


def side_of(name: str) -> int | None:
    """0 for no, −1 and the like, and 1 for yes."""
    number = value_of(name)
    return SIDES.get(loosely(name) if number is None else f"{number:g}")


def _by_side(cells: Collection[str], classes: Sequence[str]) -> dict[str, int | None]:
    """For two classes, labels such as yes and no, or ±1."""
    of_classes = [side_of(str(name)) for name in numbers_in(classes) or classes]
    if of_classes not in ([0, 1], [1, 0]) or {-1, 0} <= set(map(value_of, cells)):
        return {}
    position = {side: k for k, side in enumerate(of_classes)}
    return {cell: position.get(side_of(cell)) for cell in cells}


def _by_number(cells: Collection[str], classes: Sequence[str]) -> dict[str, int | None]:
    """The label 1 is the class X1, wherever its column is."""
    return positions_by_name(cells, list(map(str, numbers_in(classes))))


def _positions(values: NDArray, classes: int, place: Locate) -> Labels:
    if (row := first_true(~np.isin(values, np.arange(classes)))) is not None:
        from_one = np.isin(values, np.arange(1, classes + 1)).all()
        remedy = "They seem to count from 1: subtract 1." if from_one else "Recode or remove it."
        if 0 < values[row] < 1:
            remedy = "If these are soft labels, give each row one class."
        raise InputError(
            f"{place(row)}: the label {values[row]:g} is not a whole number from 0 to "
            f"{classes - 1}. {remedy}"
        )
    return values.astype(np.int64)


def value_of(cell: str) -> float | None:
    return TRUTH_VALUES.get(cell.lower(), parse_number(cell))

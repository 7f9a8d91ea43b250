"""A user's loss matrix, either way up."""

import re
from pathlib import Path
from typing import NamedTuple

from calibrant.data.formats.read import read_sheet
from calibrant.data.formats.sheet import Sheet, loosely, parse_number, some
from calibrant.data.formats.unpack import read_bytes
from calibrant.data.predicted import finite_numbers
from calibrant.data.stray_rows import SUMMARY
from calibrant.errors import InputError, within
from calibrant.numerics import Floats

# In the corner of a table, the first of these says what its rows are.
OF_TRUTH = r"true|truth|actual|real|observed|outcome|gold|reference"
OF_ACTIONS = r"action|decision|pred|choice|chosen|assigned|classified"
ROLE = re.compile(rf"(?i)(?P<truth>{OF_TRUTH})|{OF_ACTIONS}")


class Costs(NamedTuple):
    losses: Floats  # (actions, K)
    actions: list[str]


def read_costs(path: Path, classes: tuple[str, ...]) -> Costs:
    """From bare numbers with a row for each action, or a table that names the classes."""
    with within(path):
        content = read_bytes(path)
        sheet = read_sheet(content, has_header=False)
        first = [sheet.text(name)[0] for name in sheet.columns]
        is_parquet = content.startswith(b"PAR1")  # which always has a header
        if is_parquet or None in map(parse_number, first):
            return _of_table(read_sheet(content), classes)
        if tuple(first) == classes and len(sheet.lines) > len(classes):
            raise InputError(
                "its first line could be a header or the costs of an action. Give it a header, "
                "and a first column of the actions' names."
            )
        return _by_action(sheet, list(sheet.columns), classes, None)


def _of_table(sheet: Sheet, classes: tuple[str, ...]) -> Costs:
    of_classes = [column for name in classes if (column := sheet.find(name))]
    filled = [name for name in sheet.columns if any(sheet.text(name))]
    others = [name for name in filled if name not in of_classes]
    if not others:
        return _by_action(sheet, of_classes, classes, None)
    corner = action if (action := sheet.find("action")) in others else others[0]
    assert corner
    names, role = [loosely(cell) for cell in sheet.text(corner)], ROLE.search(corner)
    known = [loosely(name) for name in classes]
    for row, name in enumerate(names):
        if SUMMARY.fullmatch(name) and name not in known:
            raise InputError(f"{sheet.place(row)} is a row of totals, and no action. Remove it.")
    rows_are_classes, is_square = sorted(names) == sorted(known), len(of_classes) == len(classes)
    if role and role["truth"] and not rows_are_classes:
        raise InputError(
            f"the rows of {corner!r} are true classes. Give one each: {some(classes)}."
        )
    if not rows_are_classes or (role and not role["truth"]):
        return _by_action(sheet, of_classes, classes, corner)
    actions = [name for name in filled if name != corner and not SUMMARY.fullmatch(name)]
    if role or not is_square:
        return Costs(finite_numbers(sheet, actions)[list(map(names.index, known))].T, actions)
    costs = _by_action(sheet, of_classes, classes, corner)
    square = costs.losses[list(map(names.index, known))]
    is_index = names == [str(row) for row in range(len(names))]  # as pandas adds to any table
    if (square != square.T).any() and not is_index:
        raise InputError(
            "both its rows and its columns name the classes, so it may be transposed. Head the "
            "first column `action` if it has a row for each action, or `actual` if its rows are "
            "the true classes."
        )
    return costs


def _by_action(
    sheet: Sheet, columns: list[str], classes: tuple[str, ...], corner: str | None
) -> Costs:
    """Actions that have no names, and are as many as the classes, each predict one of those."""
    if len(columns) != len(classes):
        raise InputError(
            f"it has columns for {len(columns)} classes. Give a row for each action, and a "
            f"column for each true class: {some(classes)}."
        )
    names = sheet.text(corner) if corner else [""] * len(sheet.lines)
    if not corner and len(names) == len(classes):
        names = [classes[columns.index(name)] for name in sheet.columns if name in columns]
    actions = [name or f"action_{row}" for row, name in enumerate(names, 1)]
    return Costs(finite_numbers(sheet, columns), actions)

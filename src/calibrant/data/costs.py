"""A user's loss matrix."""

from pathlib import Path
from typing import NamedTuple

from calibrant.data.formats.read import read_sheet
from calibrant.data.formats.sheet import Sheet, parse_number, some
from calibrant.data.formats.unpack import read_bytes
from calibrant.data.predicted import finite_numbers
from calibrant.errors import InputError, within
from calibrant.numerics import Floats


class Costs(NamedTuple):
    losses: Floats  # (actions, K)
    actions: list[str]


def read_costs(path: Path, classes: tuple[str, ...]) -> Costs:
    """From a table with a row for each action and a column for each class.

    It is all numbers, or it has a header that names the classes. The column `action`, or else the
    first that is no class's, then names the actions.
    """
    with within(path):
        content = read_bytes(path)
        sheet = read_sheet(content, has_header=False)
        first, found = [sheet.text(name)[0] for name in sheet.columns], list(sheet.columns)
        is_parquet = content.startswith(b"PAR1")  # which always has a header
        if is_parquet or None in map(parse_number, first):
            sheet = read_sheet(content)
            found = [column for name in classes if (column := sheet.find(name))]
        elif tuple(first) == classes and len(sheet.lines) > len(classes):
            raise InputError(
                "its first line could be a header or the costs of an action. Give it a header, "
                "and a first column of the actions' names."
            )
        if len(found) != len(classes):
            raise InputError(
                f"it has columns for {len(found)} classes. Give a row for each action, and a "
                f"column for each true class: {some(classes)}."
            )
        return Costs(
            finite_numbers(sheet, found), _actions(sheet, dict(zip(found, classes, strict=True)))
        )


def _actions(sheet: Sheet, class_of_column: dict[str, str]) -> list[str]:
    """If they have no names and are as many as the classes, each predicts one of those."""
    others = [name for name in sheet.columns if name not in class_of_column]
    rows = range(1, len(sheet.lines) + 1)
    if others:
        names = sheet.text(named if (named := sheet.find("action")) in others else others[0])
    elif len(rows) == len(class_of_column):
        names = [class_of_column[name] for name in sheet.columns]
    else:
        names = [""] * len(rows)
    return [name or f"action_{row}" for name, row in zip(names, rows, strict=True)]

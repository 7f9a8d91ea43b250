"""Which rows of a user's table may test, so that none of them leaks into a fit."""

import re
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from calibrant.data.containers import Table
from calibrant.data.copies import originals
from calibrant.data.encoding import Encoding, usable_rows
from calibrant.data.features import Feature, feature_of, numbers_of
from calibrant.data.formats.sheet import Sheet, some
from calibrant.data.labels import as_splits
from calibrant.data.roles import NONE
from calibrant.errors import InputError

BY_ROW = ("inputs", "targets", "groups", "is_test", "times")
DATE, LEAST_DATE = re.compile(r"(?i)(.*[_ .])?(date|datetime|day|timestamp)"), 10_000
DOUBT = 0.05  # the most chance that a row which is left out is no copy


def marked_test_rows(sheet: Sheet, column: str) -> NDArray[np.bool_]:
    """(N,): those marked test or, if there are none, val."""
    splits = as_splits(sheet.text(column), partial(sheet.place, column=column))
    return splits == ("test" if "test" in splits else "val")


def with_times(
    table: Table, sheet: Sheet, encoding: Encoding, asked: str | None, is_fixed: bool
) -> tuple[Table, list[str]]:
    """With the times by which it is split, if it has dates; and a note of that."""
    dates = [feature.name for feature in encoding.features if _holds_dates(sheet, feature)]
    if asked == NONE or is_fixed or not (asked or dates):
        return table, []
    if table.groups is not None:
        raise InputError(
            "it has both times and groups, and a split can respect only one. Give --time "
            f"{NONE} to test on new groups, or leave out --group to test on later rows."
        )
    if not asked and len(dates) > 1:
        raise InputError(
            f"it has several columns of dates ({some(dates)}). Name the one by which later rows "
            f"are to test earlier ones with --time, or give --time {NONE} for random splits."
        )
    name = sheet.find(asked or dates[0])
    if name is None or (feature := feature_of(sheet, name)).kind == "category":
        raise InputError(f"it has no dates or numbers called {asked!r}. Give --time such a column.")
    codes = {each.name: each.codes for each in encoding.features}
    feature = replace(feature, codes=codes.get(name, ()))
    usable_rows(sheet, [], [feature], drop=False)  # a row without a time belongs to no split
    note = f"Scored forward in time, by {name!r}. For random splits, give --time {NONE}."
    return replace(table, times=numbers_of(sheet, [feature])[name]), [note]


def _holds_dates(sheet: Sheet, feature: Feature) -> bool:
    """They may be numbers: a spreadsheet's days, Unix times, or as in 20241231."""
    if feature.kind == "number" and DATE.fullmatch(feature.name):
        return bool(np.nanmin(numbers_of(sheet, [feature])[feature.name]) > LEAST_DATE)
    return feature.kind == "date"


def with_test_rows(
    table: Table, inputs: NDArray, targets: NDArray, groups: list[str], path: Path
) -> Table:
    """`groups`, if any, are those of the old rows and then of the new."""
    return replace(
        table,
        inputs=np.r_[table.inputs, inputs],
        targets=np.r_[table.targets, targets],
        groups=np.unique(groups, return_inverse=True)[1] if groups else None,
        is_test=np.arange(len(table.targets) + len(targets)) >= len(table.targets),
        sources=(*table.sources, path),
    )


def without_leaks(table: Table) -> tuple[Table, list[str]]:
    """Less the training rows that copy another row, or are of a fixed test row's group.

    A copy would test a fit on its own row, or pass noise off as signal.
    """
    rows = np.arange(len(table.targets))
    is_test = np.zeros(len(rows), bool) if table.is_test is None else table.is_test
    order = np.argsort(~is_test, kind="stable")  # so that the original of a test row is one
    is_first = ~_are_copies(table.inputs[order], table.targets[order])
    if table.groups is not None:
        is_first &= ~np.isin(table.groups[order], table.groups[is_test])
    kept = np.sort(order[is_first | is_test[order]])
    if len(kept) == len(rows):
        return table, []
    if is_test[kept].all():
        raise InputError(
            "every training row is also a test row, or of a test row's group. Give each set rows "
            "of its own."
        )
    columns = {name: vars(table)[name][kept] for name in BY_ROW if vars(table)[name] is not None}
    note = f"Left out {len(rows) - len(kept)} rows that copy others, or are of a tested group."
    return replace(table, **columns), [note]


def _are_copies(inputs: NDArray, targets: NDArray) -> NDArray[np.bool_]:
    """(N,): the rows that equal an earlier one in too many known values for that to be chance."""
    is_copy = originals(inputs, targets) != np.arange(len(targets))
    if not is_copy.any():
        return is_copy
    values = np.c_[inputs, targets]
    chances = [_chance_of_a_tie(column) for column in values[~is_copy].T]
    twins = (~is_copy).sum() * np.where(np.isnan(values), 1, chances).prod(axis=1)  # by chance
    is_copy &= twins < DOUBT
    return is_copy & (twins < DOUBT * is_copy.mean())


def _chance_of_a_tie(column: NDArray) -> float:
    """Between two of its known values: as often as they do tie, or as their rounding implies."""
    values, counts = np.unique(column[~np.isnan(column)], return_counts=True)
    if len(values) < 2:
        return 1.0
    steps, N = np.diff(values), counts.sum()
    return max(counts @ (counts - 1) / (N * (N - 1)), steps.min() / np.median(steps) / len(values))

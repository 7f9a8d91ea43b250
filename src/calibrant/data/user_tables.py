"""A user's table as a regression or classification problem. Refusals start with the file's name."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path

import numpy as np

from calibrant.data.containers import Table
from calibrant.data.encoding import Encoding, without_gaps
from calibrant.data.features import Feature, category_of, feature_of, numbers_of
from calibrant.data.formats.arrays import read_array
from calibrant.data.formats.read import array_columns, read_sheet
from calibrant.data.formats.sheet import INDEX, Sheet, some
from calibrant.data.formats.unpack import read_bytes
from calibrant.data.labels import loosely
from calibrant.data.logits.partition import suspiciously_shared
from calibrant.errors import InputError, nearest, unknown, warn, within

TASKS = ("regression", "classification")
FEW_LEVELS, MANY_LEVELS = 10, 100
MOST_LEVELS = 1000  # even on request: each is an input with a length scale, or a GP of its own
ID = re.compile(r"(?i:(.*[_ .-])?(uu)?id)|.*[a-z]I[Dd]")
NEVER_LEVELS = ("", "nan")


@dataclass(frozen=True)
class UserTable:
    table: Table
    encoding: Encoding
    notes: tuple[str, ...]  # what was made of the file, for its owner to check


def read_table(
    path: str | PathLike[str],
    *,
    target: str | None,
    task: str | None = None,
    group: str | None = None,
    test: str | PathLike[str] | None = None,
    drop: Sequence[str] = (),
    categorical: Sequence[str] = (),
    drop_missing: bool = False,
) -> UserTable:
    """Read a table, or a file of arrays. Every column without another role is an input.

    Args:
        target: The column to predict, or a `.npy` file that holds it.
        task: One of `TASKS`. By default text, booleans and any two values are classes.
        group: The column whose groups stay on one side of any split.
        test: A second file, whose rows are the fixed test set.
        drop: Columns to leave out. An item may name several, with commas between them.
        categorical: Columns of categories, whatever they look like. In these, "NA" is one.
        drop_missing: Whether rows with a missing or infinite value are dropped, not refused.
    """
    if task not in (None, *TASKS):
        raise unknown("task", task, TASKS)
    with within(path):
        sheet, companions = _with_target(read_rows(Path(path)), target)
        if companions and test is not None:
            raise InputError("--test needs its own targets. Save each pair as one npz.")
        notes = [] if sheet.has_header else ["It has no header, so its columns count from 1."]
        sheet = sheet.spread(_roles(sheet, target, group, drop, categorical).inputs)
        roles = _roles(sheet, target, group, drop, categorical)
        ids = [name for name in roles.inputs if _is_id(sheet, name, roles)]
        roles = replace(roles, inputs=[name for name in roles.inputs if name not in ids])
        needed = [_feature(sheet, name, roles, task) for name in roles.used]
        sheet, dropped = without_gaps(sheet, needed, drop_missing)
        encoding = _encoding(sheet, roles, task)
        inputs, targets = encoding.examples(sheet)
        groups = sheet.text(roles.group) if roles.group else []
        if len(set(groups)) == 1:
            raise InputError(f"column {group!r} has one group, which cannot be split. Give more.")
    table = Table(
        inputs,
        targets,
        classes=encoding.target.levels,
        groups=np.unique(groups, return_inverse=True)[1] if groups else None,
        unscaled=encoding.indicators,
        sources=(Path(path), *companions),
    )
    notes += [*dropped, _describe_task(table, roles.target, task), *_describe(encoding, roles, ids)]
    if test is not None:
        with within(test):
            sheet = read_rows(Path(test)).gathered(roles.target)
            needed = [*encoding.features, encoding.target]
            sheet, dropped = without_gaps(sheet.spread(sheet.columns), needed, drop_missing)
            table = _with_test_rows(table, *encoding.examples(sheet), Path(test))
        notes += [f"Test file: {note}" for note in dropped]
        shared = sheet.find(roles.group) if roles.group else None
        if shared and (common := len(set(groups) & set(sheet.text(shared)))):
            warn(f"{common} groups overlap the training and test rows. Keep each on one side.")
    return UserTable(table, encoding, tuple(notes))


def read_rows(path: Path) -> Sheet:
    return read_sheet(read_bytes(path), has_header=None)


def _with_target(sheet: Sheet, target: str | None) -> tuple[Sheet, list[Path]]:
    """The target as one column, and the file that it came from if it has its own."""
    if target is None:
        return sheet, []
    target, files = target.strip(), []
    if target.endswith(".npy") and not sheet.find(target):
        files = [Path(target).expanduser()]
        own = array_columns(target, read_array(files[0]), len(sheet.lines))
        sheet = replace(sheet, columns=sheet.columns | own)
    return sheet.gathered(target), files


@dataclass(frozen=True)
class _Roles:
    """The sheet's own names for the columns that the options mean."""

    target: str
    group: str | None
    inputs: list[str]
    categorical: list[str]

    @property
    def used(self) -> list[str]:
        return [*self.inputs, self.target, *filter(None, [self.group])]


def _roles(
    sheet: Sheet,
    target: str | None,
    group: str | None,
    drop: Sequence[str],
    categorical: Sequence[str],
) -> _Roles:
    listed = sheet.listed + ("" if sheet.has_header else ", as it has no header")

    def column(name: str, option: str) -> str:
        if found := sheet.find(name.strip()):
            return found
        alike = nearest(name, map(str.lower, sheet.columns), cutoff=0.6)
        hint = f"Did you mean {sheet.find(alike)!r}?" if alike else "Name one of those."
        raise InputError(f"it has no column {name!r} for {option}, only {listed}. {hint}")

    def columns(given: Sequence[str], option: str) -> list[str]:
        names = [n for item in given for n in ([item] if sheet.find(item) else item.split(","))]
        return [column(name, option) for name in names]

    if target is None:
        raise InputError(f"name the column to predict with --target. It has {listed}.")
    target, group = column(target, "--target"), group and column(group, "--group")
    dropped = columns(drop, "--drop")
    if target in (group, *dropped):
        raise InputError(f"{target!r} is the target, so cannot be in --group or --drop as well.")
    inputs = [name for name in sheet.columns if name not in (target, group, *dropped)]
    return _Roles(target, group, inputs, columns(categorical, "--categorical"))


def _is_id(sheet: Sheet, name: str, roles: _Roles) -> bool:
    """A data frame's index, or serial numbers. As an input, either gives away the rows' order."""
    if name in roles.categorical or not (INDEX.fullmatch(name) or ID.fullmatch(name)):
        return False
    cells = set(sheet.text(name))
    is_whole = all(re.fullmatch(r"\d+([.,]0+)?", cell) for cell in cells)
    is_label = is_whole or feature_of(sheet, name).kind == "category"
    if ID.fullmatch(name):
        return is_label and len(cells) == len(sheet.lines)
    # The index of frames that were joined end to end repeats itself.
    return is_label and len(cells) > len(sheet.lines) / 4


def _feature(sheet: Sheet, name: str, roles: _Roles, task: str | None) -> Feature:
    if name == roles.target and task == "regression":
        return Feature(name, "number")
    if name in (roles.group, *roles.categorical):
        return category_of(sheet, name, NEVER_LEVELS)
    if name == roles.target and task == "classification":
        return category_of(sheet, name)
    return feature_of(sheet, name)


def _encoding(sheet: Sheet, roles: _Roles, task: str | None) -> Encoding:
    """From rows without gaps. Inputs that never vary are left out."""
    features = [_feature(sheet, name, roles, task) for name in [*roles.inputs, roles.target]]
    numbers = numbers_of(sheet, features)
    distinct = {f.name: len(f.levels or np.unique(numbers[f.name])) for f in features}
    *inputs, target = features
    if target.kind == "date":
        raise InputError(f"the target {target.name!r} holds dates. Give it as a number of days.")
    if distinct[target.name] == 1:
        raise InputError(f"the target {target.name!r} never varies. Give more rows, or another.")
    if target.kind == "number" and distinct[target.name] == 2 and task is None:
        target = category_of(sheet, target.name)
    for feature in [*inputs, target]:
        _check_levels(feature, len(sheet.lines), roles)
    if not (varying := tuple(feature for feature in inputs if distinct[feature.name] > 1)):
        raise InputError(f"no column is left to predict {target.name!r} from. Add one that varies.")
    return Encoding(varying, target)


def _check_levels(feature: Feature, rows: int, roles: _Roles) -> None:
    name, count = feature.name, len(feature.levels)
    usual = min(MANY_LEVELS, max(FEW_LEVELS, rows // 2), rows - 1)
    if count > (MOST_LEVELS if name in roles.categorical else usual):
        remedy = "Leave it out with --drop"
        if name == roles.target:
            remedy = "For a regression, give plain numbers"
        if count <= MOST_LEVELS:
            remedy += ", or name it with --categorical if they are categories"
        raise InputError(
            f"column {name!r} has {count} different values in {rows} rows, such as "
            f"{feature.levels[0][:40]!r}, so it seems to hold ids, amounts or free text. {remedy}."
        )
    spellings = {level: loosely(level).removesuffix(".") for level in feature.levels}
    for spelling, times in Counter(spellings.values()).most_common(1):
        if times > 1:
            twins = " and ".join(repr(x) for x in feature.levels if spellings[x] == spelling)
            warn(f"In column {name!r}, {twins} count as different. If they are one, respell them.")


def _with_test_rows(table: Table, inputs: np.ndarray, targets: np.ndarray, path: Path) -> Table:
    def keys(*columns: np.ndarray) -> list[bytes]:
        return [row.tobytes() for row in np.column_stack(columns)]

    if shared := suspiciously_shared(keys(table.inputs, table.targets), keys(inputs, targets)):
        warn(
            f"{shared} of the {len(targets)} test rows are also training rows. The overlap "
            "flatters every model: keep the two sets apart."
        )
    groups = table.groups
    if groups is not None:  # the test rows are never split, so they are one more group
        groups = np.r_[groups, np.full(len(targets), groups.max() + 1)]
    return replace(
        table,
        inputs=np.r_[table.inputs, inputs],
        targets=np.r_[table.targets, targets],
        groups=groups,
        is_test=np.arange(len(table.targets) + len(targets)) >= len(table.targets),
        sources=(*table.sources, path),
    )


def _describe_task(table: Table, target: str, task: str | None) -> str:
    if table.classes:
        return f"Classification of {target!r} into {some(table.classes)}."
    values = np.unique(table.targets)
    if task or len(values) > MANY_LEVELS // 4 or (values != values.round()).any():
        return f"Regression of {target!r}."
    return (
        f"Regression of {target!r}. If its {len(values)} whole numbers are classes, give "
        "--task classification."
    )


def _describe(encoding: Encoding, roles: _Roles, ids: list[str]) -> list[str]:
    def of_kind(kind: str) -> list[str]:
        return [feature.name for feature in encoding.features if feature.kind == kind]

    kept = {feature.name for feature in encoding.features}
    found = {
        "Numbers": of_kind("number"),
        "Categories, one-hot": of_kind("category"),
        "Dates, as days": of_kind("date"),
        "Left out as row ids": ids,
        "Left out as constant": [name for name in roles.inputs if name not in kept],
    }
    return [f"{what}: {some(list(map(repr, names)))}." for what, names in found.items() if names]

"""A user's table as a regression or classification problem. Refusals start with the file's name."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path

import numpy as np

from calibrant.data.containers import Table
from calibrant.data.encoding import (
    MOST_LEVELS,
    Encoding,
    NamedInputs,
    empty_column,
    located,
    usable_rows,
)
from calibrant.data.features import Feature, category_of, feature_of, gaps_in, numbers_of
from calibrant.data.formats.arrays import read_array
from calibrant.data.formats.read import array_columns, read_sheet
from calibrant.data.formats.sheet import INDEX, TEXT, Sheet, some
from calibrant.data.formats.unpack import read_bytes
from calibrant.data.gap_codes import with_gap_codes
from calibrant.data.held_out_rows import (
    marked_test_rows,
    with_test_rows,
    with_times,
    without_leaks,
)
from calibrant.data.roles import NONE, WEIGHTS, split_column
from calibrant.data.stray_rows import refuse_totals
from calibrant.errors import InputError, nearest, unknown, within

TASKS = ("regression", "classification")
FEW_LEVELS, MANY_LEVELS = 10, 100
ID = re.compile(r"(?i:(.*[_ .-])?(uu)?id)|.*[a-z]I[Dd]")
REMARKS = re.compile(r"(?i)(comment|note|remark)s?")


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
    time: str | None = None,
    test: str | PathLike[str] | None = None,
    drop: Sequence[str] = (),
    categorical: Sequence[str] = (),
    drop_missing: bool = False,
    gap_codes: Sequence[str] = (),
) -> UserTable:
    """Read a table, or a file of arrays. Every column without another role is an input.

    Args:
        target: The column to predict, or a `.npy` file that holds it.
        task: One of `TASKS`. By default text, booleans and any two values are classes.
        group: The column whose groups stay on one side of any split.
        time: The column by which later rows test earlier ones, or "none". By default, any dates.
        test: A second file, whose rows are the fixed test set.
        drop: Columns to leave out. An item may name several, with commas between them.
        categorical: Columns of categories, whatever they look like. In these, "NA" is one.
        drop_missing: Whether to drop the rows with any missing or infinite value. Otherwise
            a missing input is NaN, a row without a target is left out, and the rest are refused.
        gap_codes: Numbers that stand for a missing value, or "none". By default, those such as
            -999 that lie far from a column's other values.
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
        refuse_totals(sheet, [name for name in roles.used if name not in roles.categorical])
        roles, left_out = _without_other_roles(sheet, roles)
        used, count = [_feature(sheet, name, roles, task) for name in roles.used], len(roles.inputs)
        used = with_gap_codes(sheet, used, gap_codes)
        notes += _describe_codes(sheet, used)
        sheet, unknown_targets = _with_known_targets(sheet, used[count])
        sheet, dropped = usable_rows(sheet, used[:count], used[count:], drop_missing)
        encoding = _encoding(sheet, roles, task, {feature.name: feature.codes for feature in used})
        inputs, targets = encoding.examples(sheet)
        groups = sheet.text(roles.group) if roles.group else []
        if len(set(groups)) == 1:
            raise InputError(f"column {group!r} has one group, which cannot be split. Give more.")
        table = Table(
            inputs,
            targets,
            classes=encoding.target.levels,
            groups=np.unique(groups, return_inverse=True)[1] if groups else None,
            is_test=marked_test_rows(sheet, roles.split) if roles.split and not test else None,
            unscaled=encoding.indicators,
            dates=encoding.dates,
            timeless=time == NONE,
            sources=(Path(path), *companions),
        )
        table, timed = with_times(table, sheet, encoding, time, is_fixed=bool(test or roles.split))
    notes += [*unknown_targets, *dropped, _describe_task(table, roles.target, task)]
    notes += _describe(encoding, roles, left_out)
    if test is not None:
        with within(test):
            sheet, said = _test_rows(Path(test), encoding, roles, drop_missing)
            tested = sheet.text(name) if roles.group and (name := sheet.find(roles.group)) else []
            groups = groups and groups + (tested or [""] * len(sheet.lines))
            table = with_test_rows(table, *encoding.examples(sheet), groups, Path(test))
        notes += [f"Test file: {note}" for note in said]
    with within(path):
        table, copied = without_leaks(table)
    table = replace(table, inputs=NamedInputs.of(table.inputs, encoding))
    return UserTable(table, encoding, (*notes, *timed, *copied))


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


def _with_known_targets(sheet: Sheet, target: Feature) -> tuple[Sheet, list[str]]:
    """The rows that have one, and a note on any others. A code such as -999 may be a true value."""
    is_unknown = gaps_in(sheet, replace(target, codes=()))
    if is_unknown.all() or not is_unknown.any():
        return sheet, []
    note = (
        f"Left out {is_unknown.sum()} of the {len(is_unknown)} rows for having no target, the "
        f"first at {sheet.place(int(is_unknown.argmax()), target.name)}."
    )
    return sheet.take(np.flatnonzero(~is_unknown)), [note]


@dataclass(frozen=True)
class _Roles:
    """The sheet's own names for the columns that the options mean."""

    target: str
    group: str | None
    inputs: list[str]
    categorical: list[str]
    split: str | None = None  # whose test rows are a fixed test set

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


def _test_rows(
    path: Path, encoding: Encoding, roles: _Roles, drop: bool
) -> tuple[Sheet, list[str]]:
    """The usable rows of a second file, and notes on the others."""
    sheet, target = read_rows(path).gathered(roles.target), encoding.target
    names = [f.name for f in (*encoding.features, target) if f.name not in roles.categorical]
    refuse_totals(sheet, list(filter(None, map(sheet.find, names))))
    sheet, unknown_targets = _with_known_targets(sheet, *located(sheet, [target]))
    sheet, dropped = usable_rows(sheet.spread(sheet.columns), encoding.features, [target], drop)
    return sheet, [*unknown_targets, *dropped]


def _without_other_roles(sheet: Sheet, roles: _Roles) -> tuple[_Roles, dict[str, list[str]]]:
    """Less the inputs that are plainly none, which are listed by what they are."""
    free = [name for name in roles.inputs if name not in roles.categorical]
    if weights := list(filter(WEIGHTS.fullmatch, free)):
        raise InputError(
            f"column {weights[0]!r} holds weights, which no GP takes. Leave it out with --drop."
        )
    split = split_column(sheet, free, "name it with --drop or --categorical")
    found = {
        "the splits": [split] if split else [],
        "row ids": [name for name in free if _is_id(sheet, name)],
        "remarks": [name for name in free if _holds_remarks(sheet, name)],
    }
    inputs = [name for name in roles.inputs if not any(name in names for names in found.values())]
    return replace(roles, inputs=inputs, split=split), found


def _holds_remarks(sheet: Sheet, name: str) -> bool:
    """Words that most rows lack."""
    if sheet.columns[name].type not in TEXT:
        return False
    feature = feature_of(sheet, name)
    if feature.kind != "category":
        return False
    are_words = len(feature.levels) > FEW_LEVELS or any(" " in level for level in feature.levels)
    return bool(are_words or REMARKS.fullmatch(name)) and gaps_in(sheet, feature).mean() > 0.5


def _is_id(sheet: Sheet, name: str) -> bool:
    """A data frame's index, or serial numbers. As an input, either gives away the rows' order."""
    if not (INDEX.fullmatch(name) or ID.fullmatch(name)):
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
        return category_of(sheet, name, as_written=True)
    if name == roles.target and task == "classification":
        return category_of(sheet, name)
    return feature_of(sheet, name)


def _encoding(
    sheet: Sheet, roles: _Roles, task: str | None, codes: dict[str, tuple[float, ...]]
) -> Encoding:
    """Inputs that never vary are left out."""
    features = [
        replace(_feature(sheet, name, roles, task), codes=codes[name])
        for name in [*roles.inputs, roles.target]
    ]
    numbers = numbers_of(sheet, features)
    known = {name: np.unique(values[~np.isnan(values)]) for name, values in numbers.items()}
    distinct = {f.name: len(known.get(f.name, f.levels)) for f in features}
    if empty := [name for name, count in distinct.items() if not count]:
        raise empty_column(empty[0])
    *inputs, target = features
    if unit := {"date": "days", "time": "minutes or seconds"}.get(target.kind):
        raise InputError(
            f"the target {target.name!r} holds {target.kind}s. Give it as a number of {unit}, or "
            "give --task classification if they are classes."
        )
    if distinct[target.name] == 1:
        raise InputError(f"the target {target.name!r} never varies. Give more rows, or another.")
    if target.kind == "number" and distinct[target.name] == 2 and task is None:
        target = replace(category_of(sheet, target.name), codes=target.codes)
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


def _describe_codes(sheet: Sheet, features: list[Feature]) -> list[str]:
    found = [
        f"{sheet.text(f.name)[rows[0]]} in {f.name!r} ({len(rows)} of its rows)"
        for f in features
        if f.codes
        if len(rows := np.flatnonzero(gaps_in(sheet, f) > gaps_in(sheet, replace(f, codes=()))))
    ]
    note = f"Read as codes for a missing value: {some(found)}. If not, give --gap-codes none."
    return [note] if found else []


def _describe(encoding: Encoding, roles: _Roles, left_out: dict[str, list[str]]) -> list[str]:
    def of_kind(kind: str) -> list[str]:
        return [feature.name for feature in encoding.features if feature.kind == kind]

    kept = {feature.name for feature in encoding.features}
    found = {
        "Numbers": of_kind("number"),
        "Categories, one-hot": of_kind("category"),
        "Dates, as days": of_kind("date"),
        "Times and durations, as hours": of_kind("time"),
        **{f"Left out as {what}": names for what, names in left_out.items()},
        "Left out as constant": [name for name in roles.inputs if name not in kept],
    }
    return [f"{what}: {some(list(map(repr, names)))}." for what, names in found.items() if names]

"""A classifier's outputs from a table: `label`, `logit_*` or `prob_*`, and perhaps `split`."""

import re
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import partial
from os.path import commonprefix

import numpy as np
from numpy.typing import NDArray

from calibrant.data.formats.sheet import INDEX, LISTS, Sheet, some
from calibrant.data.labels import as_splits, match_labels, positions_by_name, value_of
from calibrant.data.logits.rows import Columns, Kind, Outputs, as_logits, numbered
from calibrant.errors import InputError

USUAL = {"logits": r"logits?[_ -](.+)", "probs": r"probs?[_ -](.+)"}


def outputs_of_sheet(sheet: Sheet, columns: Columns, labelled: bool) -> Outputs:
    kind, scored = _score_columns(sheet, columns)
    names = list(scored.values())
    is_list = len(names) == 1 and isinstance(sheet.columns[names[0]].type, LISTS)
    scores = _lists(sheet, names[0]) if is_list else sheet.numbers(names)

    def place(row: int, column: int | None = None) -> str:
        return sheet.place(row, None if column is None else names[0 if is_list else column])

    logits = as_logits(scores, kind, columns.binary, place).astype(np.float64, copy=False)
    scoring = set(names)
    outputs = Outputs(
        kind=kind,
        classes=numbered(logits.shape[1]) if len(names) == 1 else tuple(scored),
        single=next(iter(scored)) if scores.shape[1] == 1 else None,
        logits=logits,
        others={k: v.combine_chunks() for k, v in sheet.columns.items() if k not in scoring},
    )
    outputs.require_positive(("0", "false", "no", "negative"))
    if labelled:
        return _with_labels(outputs, sheet, columns, scored)
    if sheet.blank and not outputs.others:
        raise InputError(
            f"{sheet.unit} {sheet.blank[0]} has no scores, and the rows have no ids that would "
            "show the gap in the output. Remove it, or add a column of ids."
        )
    return outputs


def _lists(sheet: Sheet, column: str) -> NDArray:
    if (matrix := sheet.matrix(column)) is not None:
        return matrix
    lengths = [len(cell or ()) for cell in sheet.columns[column].to_pylist()]
    row = next((row for row, length in enumerate(lengths) if length != max(lengths[0], 1)), 0)
    raise InputError(
        f"{sheet.place(row, column)}: expected a list with a number for each class. Give lists of "
        "numbers, all of one length."
    )


def _with_labels(
    outputs: Outputs, sheet: Sheet, columns: Columns, scored: dict[str, str]
) -> Outputs:
    label = _label_name(sheet, columns)
    sheet = sheet.gathered(label)
    label = _required(sheet, label, "--label")
    cells = sheet.text(label)
    if outputs.single:
        outputs = replace(outputs, classes=_two_classes(cells, outputs.single))
    elif len(scored) > 1:  # a label may be its column's whole name, as Iris-setosa is
        whole = {column: name for name, column in scored.items() if column not in scored}
        cells = [whole.get(cell, cell) for cell in cells]
    labels, by_position = match_labels(cells, outputs.classes, partial(sheet.place, column=label))
    outputs = replace(outputs, labels=labels, by_position=by_position)
    if columns.split or sheet.find("split"):
        split = _required(sheet, columns.split or "split", "--split-column")
        splits = as_splits(sheet.text(split), partial(sheet.place, column=split))
        outputs = replace(outputs, splits=splits)
    if columns.group:
        group = _required(sheet, columns.group, "--group")
        if "" in (cells := sheet.text(group)):
            raise InputError(f"{sheet.place(cells.index(''), group)} is empty. Give it a group.")
        outputs = replace(outputs, groups=np.array(cells))
    return outputs


def _label_name(sheet: Sheet, columns: Columns) -> str:
    is_plural = not sheet.find("label") and any(
        map(re.compile("(?i)labels(_|$)").match, sheet.columns)
    )
    return columns.label or ("labels" if is_plural else "label")


def _two_classes(labels: list[str], positive: str) -> tuple[str, ...]:
    """Beside `prob_spam` alone, the other word among the labels is the first class."""
    found = positions_by_name(set(labels), [positive])
    others = [label for label, position in found.items() if position is None]
    is_named = len(others) == 1 < len(found) and others[0] and value_of(others[0]) is None
    return (others[0], positive) if is_named else numbered(2)


def _score_columns(sheet: Sheet, columns: Columns) -> tuple[Kind, dict[str, str]]:
    """The kind of score, and the column of each class by its name, in the classes' order."""
    declared: list[tuple[Kind, str | None]] = [("logits", columns.logits), ("probs", columns.probs)]
    for kind, given in declared:
        if given:
            roles = (_label_name(sheet, columns), columns.split or "split", columns.group or "")
            return kind, _given_columns(sheet, given, f"--{kind}", set(map(sheet.find, roles)))
    for kind, _ in declared:  # logits first, as rounding costs them less
        found = {
            m[1]: m[0] for name in sheet.columns if (m := re.fullmatch(USUAL[kind], name, re.I))
        }
        strays = [column for name, column in found.items() if not name.isdecimal()]
        if strays and len(found) - len(strays) >= 2:
            raise InputError(
                f"{strays[0]!r} is among numbered columns, so may not be a class. Rename it, or "
                f"say which are the scores with --{kind}."
            )
        if found:
            return kind, _in_order(found)
    for kind, _ in declared:
        if column := sheet.find(kind) or sheet.find(kind.removesuffix("s")):
            return kind, {column: column}
    raise _no_scores(sheet, sheet.find(_label_name(sheet, columns)))


def _no_scores(sheet: Sheet, label: str | None) -> InputError:
    labels = (
        {cell for cell in set(sheet.text(label)[:1000]) if sheet.find(cell)} if label else set()
    )
    if len(labels) > 1:
        return InputError(
            f"its columns are named after classes ({some(sorted(labels))}), which does not say "
            "whether they hold logits or probabilities. List them with --logits or --probs."
        )
    return InputError(
        f"it has no columns called logit_* or prob_*, only {sheet.listed}. Rename those of the "
        "scores, or name them with --logits or --probs."
    )


def _given_columns(sheet: Sheet, given: str, option: str, taken: set[str | None]) -> dict[str, str]:
    if "*" not in given or sheet.find(given):
        names = [_required(sheet, name.strip(), option) for name in given.split(",")]
        if len(set(names)) < len(names):
            raise InputError(f"{option} names a column twice. Name each once.")
        prefix = re.sub(r"[^_ .-]*$", "", commonprefix(names))  # noqa: RUF071 (not paths)
        return {name.removeprefix(prefix): name for name in names}
    free = [name for name in sheet.columns if name not in taken and not INDEX.fullmatch(name)]
    names = [name for name in free if fnmatchcase(name.casefold(), given.casefold())]
    if not names:
        raise InputError(f"no column matches {option} {given!r}. It has {sheet.listed}.")
    start, end = given.index("*"), len(given) - given.rindex("*") - 1
    return _in_order({name[start : len(name) - end]: name for name in names})


def _in_order(found: dict[str, str]) -> dict[str, str]:
    """Numbered classes go by number, so that 10 follows 9. Others keep the file's order."""
    stems = {name.rstrip("0123456789") for name in found}
    if len(stems) > 1 or stems <= set(found):
        return found
    (stem,) = stems
    by_number = {int(name.removeprefix(stem)): name for name in found}
    if len(by_number) < len(found):
        raise InputError("two score columns have the same number. Remove one.")
    return {name if stem else str(k): found[name] for k, name in sorted(by_number.items())}


def _required(sheet: Sheet, name: str, option: str) -> str:
    if found := sheet.find(name):
        return found
    raise InputError(f"it has no column {name!r}, only {sheet.listed}. Name one with {option}.")

"""A classifier's outputs from a table: `label`, `logit_*` or `prob_*`, and perhaps `split`."""

import re
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import partial
from os.path import commonprefix

import numpy as np

from calibrant.data.labels import as_splits, match_labels
from calibrant.data.outputs import Columns, Kind, Outputs, as_logits, numbered
from calibrant.data.tabular import Sheet
from calibrant.errors import InputError

USUAL = {"logits": r"logits?[_ -](.+)", "probs": r"probs?[_ -](.+)"}


def outputs_of_sheet(sheet: Sheet, columns: Columns, labelled: bool) -> Outputs:
    kind, scored = _score_columns(sheet, columns)
    names, is_single = list(scored.values()), len(scored) == 1

    def place(row: int, column: int | None = None) -> str:
        return sheet.place(row, None if column is None else names[column])

    outputs = Outputs(
        kind=kind,
        classes=numbered(2) if is_single else tuple(scored),
        single=next(iter(scored)) if is_single else None,
        logits=as_logits(sheet.numbers(names), kind, columns.binary, place),
        others={k: v.combine_chunks() for k, v in sheet.columns.items() if k not in names},
    )
    outputs.require_positive(("0", "false", "no", "negative"))
    if labelled:
        return _with_labels(outputs, sheet, columns)
    if sheet.blank and not outputs.others:
        raise InputError(
            f"{sheet.unit} {sheet.blank[0]} has no scores, and the rows have no ids that would "
            "show the gap in the output. Remove it, or add a column of ids."
        )
    return outputs


def _with_labels(outputs: Outputs, sheet: Sheet, columns: Columns) -> Outputs:
    usual = "labels" if sheet.find("labels") and not sheet.find("label") else "label"
    label = _required(sheet, columns.label or usual, "--label")
    labels, by_position = match_labels(
        sheet.text(label), outputs.classes, partial(sheet.place, column=label)
    )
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


def _score_columns(sheet: Sheet, columns: Columns) -> tuple[Kind, dict[str, str]]:
    """The kind of score, and the column of each class by its name, in the classes' order."""
    declared: list[tuple[Kind, str | None]] = [("logits", columns.logits), ("probs", columns.probs)]
    for kind, given in declared:
        if given:
            return kind, _given_columns(sheet, given, f"--{kind}")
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
    raise InputError(
        f"it has no columns called logit_* or prob_*, only {sheet.listed}. Rename those of the "
        "scores, or name them with --logits or --probs."
    )


def _given_columns(sheet: Sheet, given: str, option: str) -> dict[str, str]:
    if "*" not in given or sheet.find(given):
        names = [_required(sheet, name.strip(), option) for name in given.split(",")]
        if len(set(names)) < len(names):
            raise InputError(f"{option} names a column twice. Name each once.")
        prefix = re.sub(r"[^_ .-]*$", "", commonprefix(names))  # noqa: RUF071 (not paths)
        return {name.removeprefix(prefix): name for name in names}
    names = [name for name in sheet.columns if fnmatchcase(name.casefold(), given.casefold())]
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

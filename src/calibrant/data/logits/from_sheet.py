"""A classifier's outputs from a table: `label`, `logit_*` or `prob_*`, and perhaps `split`."""

import re
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import partial
from os.path import commonprefix

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from calibrant.data.formats.sheet import INDEX, LISTS, Sheet, loosely, some
from calibrant.data.labels import UNLABELLED, match_labels, side_of, value_of
from calibrant.data.logits.rows import Outputs, declared_logits, names_class, numbered
from calibrant.data.logits.several_labels import (
    LabelOutputs,
    are_several,
    declared_log_odds,
    label_matrix,
    yes_or_no,
)
from calibrant.data.predicted import Columns, required, with_roles
from calibrant.data.roles import WEIGHTS
from calibrant.errors import InputError
from calibrant.metrics.distributions import Kind
from calibrant.numerics import first_true

USUAL: list[tuple[Kind, str]] = [  # logits first, as rounding costs them less
    ("logits", r"logits?[_ -](.+)"),
    ("probs", r"probs?[_ -](.+)"),
    ("probs", r"\.pred_(?!class$)(.+)"),  # of tidymodels
]


def outputs_of_sheet(sheet: Sheet, columns: Columns, labelled: bool) -> Outputs:
    kind, scored = _score_columns(sheet, columns)
    if len(scored) == 1:
        sheet, scored = _unnested(sheet, *scored.values()) or (sheet, scored)
    names, label = list(scored.values()), sheet.find(_label_name(sheet, columns))
    marks = sheet.plain_numbers(label) if labelled and label else None
    if marks is not None and 0 < (marks == UNLABELLED).sum() < len(marks):
        sheet = sheet.take(np.flatnonzero(marks != UNLABELLED))
    is_list = len(names) == 1 and isinstance(sheet.columns[names[0]].type, LISTS)
    scores = _lists(sheet, names[0], kind) if is_list else sheet.numbers(names)

    def place(row: int, column: int | None = None) -> str:
        return sheet.place(row, None if column is None else names[0 if is_list else column])

    choices = sheet.lengths(names[0]) if is_list else np.zeros(1)
    rest = sheet.without(names)
    others = {name: cells.combine_chunks() for name, cells in rest.columns.items()}
    classes = numbered(max(scores.shape[1], 2)) if len(names) == 1 else tuple(scored)
    matrix = label_matrix(rest, _label_name(sheet, columns), classes) if labelled else None
    outputs: Outputs
    if columns.multi_label or (matrix and are_several(matrix[0] == 1, scores, kind)):
        if np.ptp(choices):
            raise InputError("its lists of scores differ in length. Give one for each label.")
        x = declared_log_odds(scores, kind, place)
        outputs = LabelOutputs(kind=kind, classes=classes, logits=x, others=others)
    else:
        outputs = Outputs(
            kind=kind,
            classes=classes,
            single=next(iter(scored)) if scores.shape[1] == 1 else None,
            logits=declared_logits(scores, kind, columns.binary, place).astype(float, copy=False),
            is_ragged=bool(np.ptp(choices)),
            others=others,
        )
    outputs.require_positive()
    if not labelled:
        if sheet.blank and not outputs.others:
            raise InputError(
                f"{sheet.unit} {sheet.blank[0]} has no scores, and the rows have no ids that would "
                "show the gap in the output. Remove it, or add a column of ids."
            )
        return outputs
    if isinstance(outputs, LabelOutputs):
        if matrix is None:
            raise InputError(
                f"it needs a column of 0 and 1 for each of {some(classes)}, and for no other "
                f"label. Call them as in label_{classes[0]}."
            )
        values, heads = matrix
        labels = yes_or_no(values, lambda row, k: sheet.place(row, heads[k]))
        return with_roles(replace(outputs, labels=labels), rest.without(heads), columns)
    outputs = _with_labels(outputs, sheet, columns, scored)
    if outputs.is_ragged and (row := first_true(outputs.truth >= choices)) is not None:
        raise InputError(
            f"{place(row)}: the label is {outputs.truth[row]}, past the last of this row's "
            "choices. Count them from 0."
        )
    return with_roles(outputs, rest, columns, label)


def _unnested(sheet: Sheet, column: str) -> tuple[Sheet, dict[str, str]] | None:
    """A record of a score for each class becomes columns, and one of Spark's vectors a list."""
    cells = sheet.columns[column]
    is_list = isinstance(cells.type, LISTS)
    if not pa.types.is_nested(cells.type.value_type if is_list else cells.type):
        return None
    rest = sheet.without([column]).columns
    if pa.types.is_struct(cells.type):
        fields = dict(zip(cells.type.names, cells.flatten(), strict=True))
        if "values" in fields and "indices" in fields and not pc.count(fields["indices"]).as_py():
            return replace(sheet, columns=rest | {column: fields["values"]}), {column: column}
        if not any(pa.types.is_nested(own.type) for own in fields.values()):
            scores = {f"{column}.{name}": own for name, own in fields.items()}
            scored = _in_order(dict(zip(fields, scores, strict=True)))
            return replace(sheet, columns=rest | scores), scored
    raise InputError(
        f"column {column!r} holds nested records, of the type {str(cells.type)[:80]}. Give it a "
        "plain list of scores, or each class a column."
    )


def _lists(sheet: Sheet, column: str, kind: Kind) -> NDArray:
    if (matrix := sheet.matrix(column, padding=-np.inf if kind == "logits" else 0.0)) is None:
        raise InputError(
            f"{sheet.place(int(sheet.lengths(column).argmin()), column)}: expected a list with a "
            "number for each class. Give every row one."
        )
    return matrix


def _with_labels(
    outputs: Outputs, sheet: Sheet, columns: Columns, scored: dict[str, str]
) -> Outputs:
    label = _label_name(sheet, columns)
    sheet = sheet.gathered(label)
    label = required(sheet, label, "--label")
    cells = sheet.text(label)
    if outputs.single:
        outputs = replace(outputs, classes=_two_classes(set(cells), outputs.single))
    elif len(scored) > 1:  # a label may be its column's whole name, as Iris-setosa is
        whole = {column: name for name, column in scored.items() if column not in scored}
        cells = [whole.get(cell, cell) for cell in cells]
    place = partial(sheet.place, column=label)
    labels, by_position = match_labels(cells, outputs.classes, outputs.logits, place)
    return replace(outputs, labels=labels, by_position=by_position)


def _label_name(sheet: Sheet, columns: Columns) -> str:
    has_plural = any(re.match("(?i)labels(_|$)", name) for name in sheet.columns)
    return columns.label or ("labels" if has_plural and not sheet.find("label") else "label")


def _two_classes(labels: set[str], score: str) -> tuple[str, ...]:
    """Beside `prob_spam` alone, the other word among the labels is the first class."""
    words = {loosely(label): label for label in sorted(labels)}.values()
    if len(words) != 2 or any(not word or value_of(word) is not None for word in words):
        return numbered(2)
    # By length, so that `not_spam` is not taken for `spam`.
    first, second = sorted(words, key=lambda w: (names_class(score, w) * len(w), side_of(w) or 0))
    if not names_class(score, second) and (side_of(first), side_of(second)) != (0, 1):
        raise InputError(
            f"its only score, {score!r}, does not say whether it is that of {first!r} or of "
            f"{second!r}. Call it after its class, as in prob_{second}."
        )
    return first, score if loosely(score) == loosely(second) else second


def _score_columns(sheet: Sheet, columns: Columns) -> tuple[Kind, dict[str, str]]:
    """The kind of score, and the column of each class by its name, in the classes' order."""
    declared: list[tuple[Kind, str | None]] = [("logits", columns.logits), ("probs", columns.probs)]
    for kind, given in declared:
        if given:
            roles = [_label_name(sheet, columns), columns.split or "split", columns.group or ""]
            roles += [columns.weight or "", *filter(WEIGHTS.fullmatch, sheet.columns)]
            return kind, _given_columns(sheet, given, f"--{kind}", set(map(sheet.find, roles)))
    for kind, usual in USUAL:
        found: dict[str, str] = {}
        for match in filter(None, map(re.compile(usual, re.I | re.S).fullmatch, sheet.columns)):
            if (other := found.setdefault(match[1], match[0])) != match[0]:
                raise InputError(f"{other!r} and {match[0]!r} are of one class. Remove one.")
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
    labels = set(filter(sheet.find, set(sheet.text(label)[:1000]))) if label else set()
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
        names = [required(sheet, name.strip(), option) for name in given.split(",")]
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

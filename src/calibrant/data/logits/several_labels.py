"""Several labels to a row: a sigmoid's score for each, and a 0 or 1."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from calibrant.data.formats.sheet import LISTS, Sheet, parse_number
from calibrant.data.labels import Locate, positions_by_name, side_of
from calibrant.data.logits.rows import Outputs, numbered
from calibrant.data.predicted import Predicted
from calibrant.errors import InputError
from calibrant.metrics import MultiLabel
from calibrant.metrics.distributions import Kind, are_probabilities, on_simplex
from calibrant.numerics import Floats, Labels

STRAYS = 0.01  # the share of rows, up to which those that are not one-hot may be mistakes


@dataclass(frozen=True, kw_only=True)
class LabelOutputs(Outputs):
    """`logits` are log-odds (N, L), `labels` are (N, L) of 0 and 1, and `classes` name them."""

    @property
    def form(self) -> str:
        return f"{self.kind} of several labels"

    @property
    def prediction(self) -> MultiLabel:
        return MultiLabel(self.logits)

    def cautions(self) -> list[str]:
        return Predicted.cautions(self)

    def _labels_in(self, order: Labels) -> NDArray:
        return self.truth[:, order]


def are_several(is_one: NDArray[np.bool_], scores: NDArray, kind: Kind) -> bool:
    """Whether labels (N, L) are plainly not one-hot, nor their scores a softmax's."""
    counts = is_one.sum(axis=1)
    if counts.max(initial=0) < 2 or (counts != 1).sum() <= max(1, STRAYS * len(counts)):
        return False
    return kind == "logits" or not on_simplex(scores.astype(np.float64)).all()


def declared_log_odds(scores: NDArray, kind: Kind, place: Locate) -> Floats:
    if scores.shape[1] < 2:
        raise InputError("it has one score for each row. Give one for each label, or --binary.")
    is_share = (scores >= 0) & (scores <= 1)
    if len(wrong := np.argwhere(~is_share if kind == "probs" else np.isnan(scores))):
        row, column = wrong[0]
        remedy = "a probability or, if these are logits, name them so" if kind == "probs" else "one"
        raise InputError(f"{place(row, column)} is {scores[row, column]}. Give {remedy}.")
    if kind == "logits" and are_probabilities(scores.reshape(-1, 1)):
        raise InputError(
            "its logits are all between 0 and 1, which true logits never are. Call them probs or "
            "prob_*, or name them with --probs."
        )
    return (MultiLabel.from_probs if kind == "probs" else MultiLabel.from_logits)(scores).log_odds


def yes_or_no(values: NDArray, place: Locate) -> Labels:
    if len(wrong := np.argwhere((values != 0) & (values != 1))):
        raise InputError(
            f"{place(*wrong[0])} is neither 0 nor 1. With several labels to a row, give each as "
            "one of those, or remove the row."
        )
    return values.astype(np.int64)


def label_matrix(
    sheet: Sheet, label: str, classes: tuple[str, ...]
) -> tuple[Floats, list[str]] | None:
    """(N, L), with NaN for what is no number, and the column of each label.

    They are in one column of lists, in columns such as label_cat, or in columns such as cat.
    """
    if column := sheet.find(label):
        is_list = isinstance(sheet.columns[column].type, LISTS)
        return (_of_lists(sheet, column, classes), [column] * len(classes)) if is_list else None
    stem = label.removesuffix("_*")
    parts = [name for name in sheet.columns if name.casefold().startswith(f"{stem}_".casefold())]
    names = [sheet.find(f"{stem}_{name}" if parts else name) for name in classes]
    if len(found := [name for name in names if name]) < max(len(classes), len(parts)):
        return None
    return np.column_stack([_of_cells(sheet, name) for name in found]), found


def _of_cells(sheet: Sheet, column: str) -> Floats:
    if (values := sheet.plain_numbers(column)) is not None:
        return values
    cells = sheet.text(column)
    known = {c: side_of(c) if parse_number(c) is None else parse_number(c) for c in set(cells)}
    return np.array([known[cell] for cell in cells], float)


def _of_lists(sheet: Sheet, column: str, classes: tuple[str, ...]) -> Floats:
    """Each list has a 0 or 1 for every label, or else the names or positions of the row's own."""
    if (matrix := sheet.matrix(column)) is not None and matrix.shape[1] == len(classes):
        return matrix.astype(np.float64)
    lists = sheet.columns[column].to_pylist()
    items = {str(item) for own in lists for item in own or []}
    position = positions_by_name(items, classes)
    if None in position.values():
        position = positions_by_name(items, numbered(len(classes)))
    found = np.zeros((len(lists), len(classes)))
    for row, own in enumerate(lists):
        places: list[Any] = [position[str(item)] for item in own or []]
        if own is None or None in places or len(set(places)) < len(places):
            found[row] = np.nan
        else:
            found[row, places] = 1
    return found

"""A model's predictions as a user's file holds them, with what is known of each row."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, ClassVar, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from calibrant.data.formats.sheet import Sheet
from calibrant.data.labels import as_splits
from calibrant.data.periods import subgroups_of
from calibrant.data.roles import NONE, split_column, weight_column
from calibrant.errors import InputError
from calibrant.numerics import Floats, Labels, first_true

SPLITS = ("train", "val", "test")
FEW_ROWS = 50


@dataclass(frozen=True)
class Columns:
    """Where to look, for a file that does not use the usual names."""

    label: str | None = None
    logits: str | None = None  # names with commas between them, or one pattern such as "z_*"
    probs: str | None = None
    split: str | None = None
    group: str | None = None
    weight: str | None = None
    binary: bool = False  # whether a single score is that of class 1 of two
    multi_label: bool = False  # whether a row may have several labels, even if none here does
    by: str | None = None  # that of the subgroups
    level: float | None = None  # of a regression's central intervals
    names: str | None = None  # of a regression's columns, as in "mean=mu,std=s"
    classes: int | None = None  # how many are expected, which tells their axis if no labels do

    def __post_init__(self) -> None:
        if sum(map(bool, [self.logits, self.probs, self.names])) > 1:
            raise InputError("give --logits or --probs, not both, or for a regression --columns.")
        if self.level is not None and not 0 < self.level < 1:
            raise InputError(f"--level {self.level:g}: give a share between 0 and 1, such as 0.9.")


@dataclass(frozen=True, kw_only=True)
class Predicted(ABC):
    """A classifier's `Outputs`, or a regression's `Forecasts`."""

    task: ClassVar[str]

    labels: NDArray | None = None  # (N,): the true classes, or targets
    splits: NDArray[np.str_] | None = None  # (N,) of SPLITS
    groups: NDArray | None = None  # (N,): rows of one group stay on one side of any split
    weights: Floats | None = None  # (N,)
    subgroups: NDArray[np.str_] | None = None  # (N,): those that are scored apart
    taken: Labels | None = None  # (N,): which of the file's rows these are, if not all of them
    others: dict[str, Any] = field(default_factory=dict)  # the file's other columns, as found
    companions: tuple[Path, ...] = ()  # other files that were read, such as one of labels

    @abstractmethod
    def __len__(self) -> int: ...

    @property
    @abstractmethod
    def numbers(self) -> Floats:
        """(N, D), which are equal where two rows have the same prediction."""

    @property
    @abstractmethod
    def form(self) -> str:
        """What the file holds, such as logits or quantiles."""

    @property
    def rows(self) -> Labels:
        return np.arange(len(self)) if self.taken is None else self.taken

    @property
    def truth(self) -> NDArray:
        assert self.labels is not None, "read without labels"
        return self.labels

    @property
    def units(self) -> Labels:
        """(N,): the groups counted from 0. Without any, each row is its own."""
        if self.groups is None:
            return np.arange(len(self))
        return np.unique(self.groups, return_inverse=True)[1]

    @property
    def split_names(self) -> list[str]:
        return [name for name in SPLITS if self.splits is not None and name in self.splits]

    def cautions(self) -> list[str]:
        """What to warn of, if these are the rows that calibrate."""
        text = f"Only {len(self)} rows calibrate, so any fit is rough. A few hundred do better."
        return [text] if len(self) < FEW_ROWS else []

    def of(self, split: str) -> Self:
        """That split, or all the rows of a file without splits."""
        if self.splits is None:
            return self
        if split not in self.split_names:
            raise InputError(
                f"it has no {split} split, only {' and '.join(self.split_names)}. Mark some rows "
                f"{split}, or mark none."
            )
        return self.take(np.flatnonzero(self.splits == split))

    def take(self, rows: Labels) -> Self:
        """Without the other columns, which only `apply` needs, and it keeps every row."""
        kept: Any = {name: v[rows] for name, v in vars(self).items() if isinstance(v, np.ndarray)}
        return replace(self, **kept | {"taken": self.rows[rows], "others": {}})


P = TypeVar("P", bound=Predicted)


def with_roles(found: P, sheet: Sheet, columns: Columns, label: str | None = None) -> P:
    """With the splits, groups, weights and subgroups that `sheet` has beside its `label`."""
    roles: dict[str, Any] = {}
    group = columns.group and required(sheet, columns.group, "--group")
    free = [name for name in sheet.columns if name not in (label, group)]
    split = columns.split or sheet.find("split")
    split = split or split_column(sheet, free, f"give --split-column {NONE}")
    if split and split != NONE:
        split = required(sheet, split, "--split-column")
        roles["splits"] = as_splits(sheet.text(split), partial(sheet.place, column=split))
    if group:
        if "" in (cells := sheet.text(group)):
            raise InputError(f"{sheet.place(cells.index(''), group)} is empty. Give it a group.")
        roles["groups"] = np.array(cells)
    if (weight := columns.weight or weight_column(free)) and weight != NONE:
        roles["weights"] = _weights(sheet, required(sheet, weight, "--weight"))
    if columns.by:
        roles["subgroups"] = subgroups_of(sheet, required(sheet, columns.by, "--by"))
    return replace(found, **roles)


def required(sheet: Sheet, name: str, option: str) -> str:
    if found := sheet.find(name):
        return found
    raise InputError(f"it has no column {name!r}, only {sheet.listed}. Name one with {option}.")


def finite_numbers(sheet: Sheet, names: list[str]) -> Floats:
    values = sheet.numbers(names)
    if len(wrong := np.argwhere(~np.isfinite(values))):
        row, column = wrong[0]
        raise InputError(f"{sheet.place(row, names[column])} is not finite. Give a number.")
    return values


def _weights(sheet: Sheet, column: str) -> Floats:
    values = finite_numbers(sheet, [column])[:, 0]
    if (row := first_true(values < 0)) is not None:
        raise InputError(
            f"{sheet.place(row, column)}: the weight is {values[row]}. Give a number from 0."
        )
    return values

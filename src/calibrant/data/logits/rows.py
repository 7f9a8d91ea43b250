"""A classifier's outputs as a user's file holds them, and the checks that every format gets."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from calibrant.data.labels import positions_by_name
from calibrant.errors import InputError
from calibrant.metrics import Categorical
from calibrant.metrics.distributions import on_simplex
from calibrant.numerics import Floats, Labels, first_true

Kind = Literal["logits", "probs"]
Locate = Callable[..., str]  # from a row, and perhaps a column, to where that is in the file
SPLITS = ("train", "val", "test")


@dataclass(frozen=True, kw_only=True)
class Columns:
    """Where to look, for a file that does not use the usual names."""

    label: str | None = None
    logits: str | None = None  # names with commas between them, or one pattern such as "z_*"
    probs: str | None = None
    split: str | None = None
    group: str | None = None
    binary: bool = False  # whether a single score is that of class 1 of two


@dataclass(frozen=True, kw_only=True)
class Outputs:
    kind: Kind  # what the file declared
    classes: tuple[str, ...]
    single: str | None = None  # the name of a two-class file's only score
    logits: Floats  # (N, K). For probabilities, their logarithms.
    labels: Labels | None = None  # (N,)
    by_position: bool = False  # whether the labels only counted columns that have names
    splits: NDArray[np.str_] | None = None  # (N,) of SPLITS
    groups: NDArray[np.str_] | None = None  # (N,): rows of one group stay on one side of any split
    taken: Labels | None = None  # (N,): which of the file's rows these are, if not all of them
    others: dict[str, pa.Array] = field(default_factory=dict)  # all but the scores, as found
    companions: tuple[Path, ...] = ()  # other files that were read, such as one of labels

    def __len__(self) -> int:
        return len(self.logits)

    @property
    def rows(self) -> Labels:
        return np.arange(len(self)) if self.taken is None else self.taken

    @property
    def truth(self) -> Labels:
        assert self.labels is not None, "read without labels"
        return self.labels

    @property
    def masks(self) -> bool:
        """A logit of −inf rules its class out, but a probability of 0 may be a rounded one."""
        return self.kind == "logits"

    @property
    def split_names(self) -> list[str]:
        return [name for name in SPLITS if self.splits is not None and name in self.splits]

    def of(self, split: str) -> Self:
        if split not in self.split_names:
            present = f", only {' and '.join(self.split_names)}" if self.split_names else ""
            raise InputError(
                f"it has no {split} split{present}. Mark some rows {split}, or mark none."
            )
        return self.take(np.flatnonzero(self.splits == split))

    def take(self, rows: Labels) -> Self:
        return replace(
            self,
            logits=self.logits[rows],
            labels=None if self.labels is None else self.labels[rows],
            splits=None if self.splits is None else self.splits[rows],
            groups=None if self.groups is None else self.groups[rows],
            taken=self.rows[rows],
            others={},  # only `apply` needs them, and it keeps every row
        )

    def require_positive(self, negatives: tuple[str, ...]) -> None:
        if self.single and self.single.lower() in map(str.lower, negatives):
            raise InputError(
                f"its only score is named after the first class, {self.single!r}, but --binary "
                "takes that of the second. Give that one, or both."
            )

    def aligned(self, classes: tuple[str, ...], owner: str) -> Self:
        """With its columns in the order of `classes`, which are those of `owner`."""
        if len(classes) != len(self.classes):
            raise InputError(
                f"it has {len(self.classes)} classes but {owner} has {len(classes)}. "
                "Give outputs of the same network."
            )
        self.require_positive(classes[:1])
        if self.single:
            return replace(self, classes=classes)
        found = positions_by_name(classes, self.classes)
        if set(found.values()) == set(range(len(classes))):
            order = np.array([found[name] for name in classes])
            if (np.diff(order) > 0).all():
                return replace(self, classes=classes)
            if self.by_position:
                raise InputError(
                    f"its columns are in another order than those of {owner}, so labels that are "
                    "numbers are ambiguous. Use the classes' names as labels, or one order."
                )
            labels = None if self.labels is None else order.argsort()[self.labels]
            return replace(self, classes=classes, logits=self.logits[:, order], labels=labels)
        if numbered(len(classes)) not in (classes, self.classes):
            stranger = next(name for name in self.classes if name not in classes)
            raise InputError(f"{owner} has no class {stranger!r}. Give the columns the same names.")
        return self


def numbered(classes: int) -> tuple[str, ...]:
    return tuple(map(str, range(classes)))


def as_logits(scores: NDArray, kind: Kind, binary: bool, place: Locate) -> NDArray:
    """(N, K) logits from declared scores, which are refused by place if they cannot be such.

    Logits come back uncopied, in the precision that they have.
    """
    largest = scores.max(axis=1).astype(np.float64)  # (N,), and NaN if any in the row is
    if (row := first_true(~(largest < np.inf))) is not None:
        column = np.argmin(scores[row] < np.inf)
        raise InputError(
            f"{place(row, column)} is {scores[row, column]}. "
            "Give a finite number, or remove the row."
        )
    if scores.shape[1] == 1:
        if not binary:
            raise InputError(
                "it has one score for each row. Give one for each class or, if this is the score "
                "of class 1 of two, say so with --binary."
            )
        scores = scores.astype(np.float64)
        scores = np.c_[1 - scores if kind == "probs" else np.zeros_like(scores), scores]
        largest = scores.max(axis=1)
    if kind == "probs":
        scores = scores.astype(np.float64, copy=False)
        if (row := first_true(~on_simplex(scores))) is not None:
            raise InputError(
                f"{place(row)}: the probabilities sum to {scores[row].sum():.6g}, and the least is "
                f"{scores[row].min():.6g}. Correct them or, if they are logits, name them so."
            )
        return Categorical.from_probs(scores).log_probs
    if (row := first_true(np.isneginf(largest))) is not None:
        raise InputError(f"{place(row)}: every logit is -inf. Remove the row.")
    if all(on_simplex(rows.astype(np.float64)).all() for rows in (scores[:1], scores)):
        warnings.warn(
            "These logits are all non-negative and sum to one. They are read as logits, as named: "
            "if they are probabilities, name them so (probs, prob_*, or --probs).",
            stacklevel=2,
        )
    return scores

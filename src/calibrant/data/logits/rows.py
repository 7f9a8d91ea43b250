"""A classifier's outputs as a user's file holds them, and the checks that every format gets."""

import re
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from calibrant.data.labels import Locate, positions_by_name, side_of
from calibrant.data.predicted import Predicted
from calibrant.errors import InputError
from calibrant.metrics import Categorical, MultiLabel
from calibrant.metrics.distributions import Kind, are_probabilities, on_simplex
from calibrant.numerics import Floats, Labels, first_true


@dataclass(frozen=True, kw_only=True)
class Outputs(Predicted):
    task = "classification"

    kind: Kind  # what the file declared
    classes: tuple[str, ...]
    logits: Floats  # (N, K). For probabilities, their logarithms.
    single: str | None = None  # the name of a two-class file's only score
    by_position: bool = False  # whether the labels only counted columns that have names
    is_ragged: bool = False  # whether some rows have fewer classes, and −inf for the rest

    def __len__(self) -> int:
        return len(self.logits)

    @property
    def numbers(self) -> Floats:
        return self.logits

    @property
    def form(self) -> str:
        return self.kind

    @property
    def masks(self) -> bool:
        """A logit of −inf rules its class out, but a probability of 0 may be a rounded one."""
        return self.kind == "logits" or self.is_ragged

    @property
    def prediction(self) -> Categorical | MultiLabel:
        return Categorical.from_logits(self.logits)

    def cautions(self) -> list[str]:
        found, counts = super().cautions(), np.bincount(self.truth, minlength=len(self.classes))
        if len(absent := np.flatnonzero(counts == 0)):
            found.append(
                f"The calibration rows have no label of {len(absent)} of the classes, such as "
                f"{self.classes[absent[0]]!r}. A calibrator with weights for each class will learn "
                "to avoid those."
            )
        return found

    def padded(self, classes: int) -> Self:
        """With so many choices, of which no row has the further ones."""
        lacking = [(0, 0), (0, classes - len(self.classes))]
        logits = np.pad(self.logits, lacking, constant_values=-np.inf)
        return replace(self, logits=logits, classes=numbered(classes), is_ragged=True)

    def require_positive(self, first_class: str = "") -> None:
        """A lone score called X0, p_no or prob_ham is that of the first class."""
        last_word = re.findall(r"[0-9]+|[^\W\d_]+", self.single or "")[-1:]
        is_negative = any(side_of(word) == 0 for word in last_word)
        if self.single and (is_negative or names_class(self.single, first_class)):
            raise InputError(
                f"its only score, {self.single!r}, seems to be that of the first class, but "
                "--binary takes that of the second. Give that one, or both, or rename it."
            )

    def aligned(self, classes: tuple[str, ...], owner: str) -> Self:
        """With its columns in the order of `classes`, which are those of `owner`."""
        if self.is_ragged and len(classes) > len(self.classes):
            return self.padded(len(classes))
        if len(classes) != len(self.classes):
            raise InputError(
                f"it has {len(self.classes)} classes but {owner} has {len(classes)}. "
                "Give outputs of the same network."
            )
        self.require_positive(classes[0])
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
            labels = None if self.labels is None else self._labels_in(order)
            return replace(self, classes=classes, logits=self.logits[:, order], labels=labels)
        if numbered(len(classes)) not in (classes, self.classes):
            stranger = next(name for name in self.classes if name not in classes)
            raise InputError(f"{owner} has no class {stranger!r}. Give the columns the same names.")
        return self

    def _labels_in(self, order: Labels) -> NDArray:
        return order.argsort()[self.truth]


def numbered(classes: int) -> tuple[str, ...]:
    return tuple(map(str, range(classes)))


def names_class(column: str, name: str) -> bool:
    """Whether a column is called after a class, as p_spam is after spam."""
    return bool(name and re.fullmatch(rf"(?is)(.*[_ .-])?{re.escape(name)}", column))


def declared_logits(scores: NDArray, kind: Kind, binary: bool, place: Locate) -> NDArray:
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
    if kind == "logits" and are_probabilities(scores) and (binary or scores.shape[1] > 1):
        raise InputError(
            "its logits are all such as probabilities would be, which true logits never are. "
            "Call them probs or prob_*, or name them with --probs."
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
                f"{scores[row].min():.6g}. Correct them or, if they are logits, name them so. "
                "For several labels to a row, give --multi-label."
            )
        return Categorical.from_probs(scores).log_probs
    if (row := first_true(np.isneginf(largest))) is not None:
        raise InputError(f"{place(row)}: every logit is -inf. Remove the row.")
    return scores

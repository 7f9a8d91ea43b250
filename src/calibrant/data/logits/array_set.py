"""One set of arrays: the scores of rows, tokens or pixels, and what goes with them."""

import re
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from calibrant.data.copies import fingerprints
from calibrant.data.formats.arrays import Arrays, as_text
from calibrant.data.labels import UNLABELLED, as_splits, match_labels, numbers_in
from calibrant.data.logits.rows import Columns, Outputs, as_logits, as_row_weights, numbered
from calibrant.data.roles import NONE, split_column, weight_column
from calibrant.errors import InputError, warn
from calibrant.metrics.distributions import Kind
from calibrant.numerics import Labels

CLASSES = re.compile(r"(?i)classes_?|categories|(class|label|target)_?(names|order)|class_labels")
VOID = (255, -1)  # further marks of a token or a pixel without a label


@dataclass(frozen=True)
class ArraySet:
    """The arrays whose names begin with `prefix`."""

    arrays: Arrays
    prefix: str
    scores: str
    columns: Columns

    def outputs(self, kind: Kind, labelled: bool) -> Outputs:
        scores = self._scores.reshape(-1, self._scores.shape[-1])
        kept = self._labelled_rows() if labelled else np.arange(len(scores))

        def place(row: int, column: int | None = None) -> str:
            return self._place(self.scores, kept[row]) + (
                "" if column is None else f", column {column}"
            )

        scores = scores if len(kept) == len(scores) else scores[kept]
        z = as_logits(scores, kind, self.columns.binary, place)
        outputs = Outputs(kind=kind, classes=self._classes(z.shape[1]), logits=z)
        if not labelled:
            return replace(outputs, others=self._others())
        return self._with_roles(self._with_labels(outputs, kept), kept)

    @cached_property
    def _scores(self) -> NDArray:
        """(…, K), with the classes last."""
        key, scores = self.prefix + self.scores, self._array(self.scores, "--logits")
        if not scores.ndim or not scores.size or scores.dtype.kind not in "biuf":
            raise InputError(
                f"{key} has shape {scores.shape} and type {scores.dtype}. Give numbers of shape "
                "(rows, classes), with some rows."
            )
        if scores.ndim <= 2:
            return scores.reshape(len(scores), -1)
        labels = self.arrays.get(self.prefix + self._label)

        def fits(axis: int) -> bool:
            if labels is None:
                return scores.shape[axis] == self.columns.classes
            others = np.delete(scores.shape, axis).tolist()
            return list(labels.shape) in (others, [others[0], 1, *others[1:]], [*others, 1])

        if len(axes := list(filter(fits, (1, -1)))) != 1:
            raise InputError(
                f"{key} has shape {scores.shape}, and {self.prefix}{self._label} does not show "
                "which axis has the classes. Give a label for each token or pixel, or reshape the "
                "scores to (rows, classes)."
            )
        return np.moveaxis(scores, axes[0], -1)

    @property
    def _label(self) -> str:
        return self.columns.label or "labels"

    @cached_property
    def _free(self) -> dict[str, NDArray | None]:
        """The arrays of this set that no option names, without the prefix."""
        taken = (self.scores, self._label, self.columns.group)
        own = {
            k.removeprefix(self.prefix): v
            for k, v in self.arrays.items()
            if k.startswith(self.prefix)
        }
        return {name: values for name, values in own.items() if name not in taken}

    def _labelled_rows(self) -> Labels:
        labels = self._array(self._label, "--label")
        if labels.dtype.kind not in "iuf" or labels.size != np.prod(self._scores.shape[:-1]):
            return np.arange(np.prod(self._scores.shape[:-1]))
        if not len(kept := np.flatnonzero(~self._is_void(labels))):
            raise InputError(
                f"every one of {self.prefix}{self._label} is ignored. Label some rows."
            )
        return kept

    def _is_void(self, labels: NDArray) -> NDArray[np.bool_]:
        marks = [UNLABELLED]
        if self._scores.ndim > 2:
            marks += [mark for mark in VOID if not 0 <= mark < self._scores.shape[-1]]
        return np.isin(labels, marks)

    def _classes(self, count: int) -> tuple[str, ...]:
        """Their names, in the order of the columns."""
        for name, values in (self.arrays | self._free).items():
            if not CLASSES.fullmatch(name) or name in (self._label, self.columns.group):
                continue
            if values is None:
                raise InputError(
                    f"{name} gives the order of the columns, but holds Python objects, which are "
                    "never opened. Save it with .astype(str)."
                )
            if values.size == count:  # ImageNet has two cranes, so names may tell nothing
                names = tuple(as_text(values))
                return names if len(set(names)) == count else numbered(count)
            if values.ndim and not self._is_by_row(values):
                raise InputError(
                    f"{name} has {values.size} names for {count} classes. Give one for each column."
                )
        return numbered(count)

    def _with_labels(self, outputs: Outputs, kept: Labels) -> Outputs:
        values, K = self._array(self._label, "--label"), len(outputs.classes)
        if values.shape == outputs.logits.shape and _is_one_hot(values):
            return replace(outputs, labels=values.argmax(axis=1))
        distinct, member = np.unique(
            self._by_row(self._label, "--label")[kept], return_inverse=True
        )
        cells = np.array(as_text(distinct), object)[member].tolist()
        labels, by_position = match_labels(
            cells, outputs.classes, outputs.logits, lambda row: self._place(self._label, kept[row])
        )
        for name, other in self._free.items():
            if (
                outputs.classes == numbered(K)
                and other is not None
                and other.shape == (K,) != (len(kept),)
            ):
                order = numbers_in(as_text(other))
                if sorted(order) == list(range(K)) != order:
                    raise InputError(
                        f"{name} may give the order of the columns. If so call it classes, and "
                        "if not leave it out."
                    )
        return replace(outputs, labels=labels, by_position=by_position)

    def _with_roles(self, outputs: Outputs, kept: Labels) -> Outputs:
        """With the splits, groups, subgroups and weights."""
        columns = self.columns
        free = [name for name, each in self._free.items() if each is None or self._is_by_row(each)]
        split = columns.split or ("split" if "split" in free else None)
        split = split or split_column(free, self._distinct, f"give --split-column {NONE}")
        if split and split != NONE and not self.prefix:
            cells = as_text(self._by_row(split, "--split-column")[kept])
            splits = as_splits(cells, lambda row: self._place(split, kept[row]))
            outputs = replace(outputs, splits=splits)
        if columns.group:
            groups = np.array(as_text(self._by_row(columns.group, "--group")[kept]))
            outputs = replace(outputs, groups=groups)
        elif self._scores.ndim > 2:  # the tokens of a text, or the pixels of an image, are alike
            names = fingerprints(self._scores.reshape(len(self._scores), -1))
            outputs = replace(outputs, groups=self._spread(names)[kept])
        # Rows that are only fitted to need no subgroup.
        if columns.by and (self.prefix in ("", "test_") or self.prefix + columns.by in self.arrays):
            cells = as_text(self._by_row(columns.by, "--by")[kept])
            outputs = replace(outputs, others={columns.by: pa.array(cells, pa.string())})
        weight = columns.weight or weight_column(free)
        if (
            weight
            and weight != NONE
            and (weight in self._free or not self.prefix.startswith("train"))
        ):
            values = self._by_row(weight, "--weight")[kept]
            if values.dtype.kind not in "biuf":
                raise InputError(f"{self.prefix}{weight} holds text. Give weights as numbers.")
            weights = as_row_weights(values, lambda row: self._place(weight, kept[row]))
            outputs = replace(outputs, weights=weights)
        return outputs

    def _others(self) -> dict[str, pa.Array]:
        """Ids and the like, to carry along."""
        carried, labels = {}, self.prefix + self._label
        if self._scores.ndim > 2:
            carried["item"] = pa.array(self._spread(np.arange(len(self._scores))))
        own = {self._label: self.arrays[labels]} if labels in self.arrays else {}
        for name, values in (own | self._free).items():
            if values is not None and self._is_by_row(values):
                cells = self._spread(values).astype(values.dtype.newbyteorder("="))
                if name == self._label and cells.dtype.kind in "iu" and self._scores.ndim > 2:
                    cells = np.where(self._is_void(cells), UNLABELLED, cells.astype(np.int64))
                is_numeric = cells.dtype.kind in "biuf"
                name = "label" if name == self._label else name
                carried[name] = pa.array(cells if is_numeric else as_text(cells))
            elif not CLASSES.fullmatch(name):
                warn(
                    f"{self.prefix}{name} is left out, as it is not one number or text for each "
                    "row. If it holds Python objects, save it with .astype(str)."
                )
        return carried

    def _distinct(self, name: str) -> list[str] | None:
        return None if (values := self._free[name]) is None else as_text(np.unique(values)[:100])

    def _is_by_row(self, values: NDArray) -> bool:
        """One value for each row, or for each text or image."""
        shape = self._scores.shape[:-1]
        return values.shape[:1] == shape[:1] and values.size in (shape[0], np.prod(shape))

    def _spread(self, values: NDArray) -> NDArray:
        """(N,), of an array that `_is_by_row`."""
        return values.ravel().repeat(np.prod(self._scores.shape[:-1]) // values.size)

    def _by_row(self, name: str, option: str) -> NDArray:
        if not self._is_by_row(values := self._array(name, option)):
            found = len(values) if values.ndim == 1 else f"shape {values.shape}"
            raise InputError(
                f"{self.prefix}{self.scores} has {len(self._scores)} rows but {self.prefix}{name} "
                f"has {found}. Give one for each row."
            )
        return self._spread(values)

    def _place(self, name: str, row: Any) -> str:
        index = np.unravel_index(row, self._scores.shape[:-1])
        return f"{self.prefix}{name}, row {', '.join(map(str, index))}"

    def _array(self, name: str, option: str) -> NDArray:
        key = self.prefix + name
        if key not in self.arrays:
            raise InputError(f"it has no array called {key}. Add it, or name one with {option}.")
        if (values := self.arrays[key]) is None:
            raise InputError(f"{key} holds Python objects. Save it with .astype(float) or (str).")
        return values


def _is_one_hot(values: NDArray) -> bool:
    return bool(((values == 1).sum(axis=1) == 1).all() and ((values == 1) | (values == 0)).all())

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
from calibrant.data.formats.sheet import Sheet
from calibrant.data.labels import UNLABELLED, match_labels, numbers_in
from calibrant.data.logits.rows import Outputs, declared_logits, numbered
from calibrant.data.logits.several_labels import LabelOutputs, declared_log_odds, yes_or_no
from calibrant.data.predicted import Columns, with_roles
from calibrant.data.roles import IDS, MAYBE_SPLITS, NONE, WEIGHTS
from calibrant.errors import InputError, warn
from calibrant.metrics.distributions import Kind, refuse_label_matrix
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
            of_row = self._place(self.scores, kept[row])
            return of_row if column is None else f"{of_row}, column {column}"

        scores = scores if len(kept) == len(scores) else scores[kept]
        make: type[Outputs]
        if self.columns.multi_label:
            make, z = LabelOutputs, declared_log_odds(scores, kind, place)
        else:
            make, z = Outputs, declared_logits(scores, kind, self.columns.binary, place)
        outputs = make(kind=kind, classes=self._classes(z.shape[1]), logits=z)
        if not labelled:
            return replace(outputs, others=self._others(outputs.classes))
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
    def _count(self) -> int:
        """N: the rows, tokens or pixels."""
        return self._scores.size // self._scores.shape[-1]

    @property
    def _label(self) -> str:
        return self.columns.label or "labels"

    @cached_property
    def _free(self) -> dict[str, NDArray | None]:
        """The arrays of this set that no option names, without the prefix."""
        taken = (self.scores, self._label, self.columns.group)
        own = [key.removeprefix(self.prefix) for key in self.arrays if key.startswith(self.prefix)]
        return {name: self.arrays[self.prefix + name] for name in own if name not in taken}

    def _labelled_rows(self) -> Labels:
        labels = self._array(self._label, "--label")
        if labels.dtype.kind not in "iuf" or labels.size != self._count:
            return np.arange(self._count)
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
        if self.columns.multi_label:
            if not self._has_each_label(values):
                raise InputError(
                    f"{self.prefix}{self._label} has shape {values.shape} and type {values.dtype}. "
                    "With several labels to a row, give a 0 or 1 for each score."
                )
            labels = yes_or_no(values, lambda n, k: f"{self._place(self._label, n)}, column {k}")
            return replace(outputs, labels=labels)
        if values.shape == outputs.logits.shape:
            if _is_one_hot(values):
                return replace(outputs, labels=values.argmax(axis=1))
            refuse_label_matrix(values, self.prefix + self._label)
        given = self._by_row(self._label, "--label")[kept]
        distinct, member = np.unique(given, return_inverse=True)
        cells = np.array(as_text(distinct), object)[member].tolist()
        labels, by_position = match_labels(
            cells, outputs.classes, outputs.logits, lambda row: self._place(self._label, kept[row])
        )
        if outputs.classes == numbered(K) and len(kept) != K:
            self._refuse_an_unnamed_order(K)
        return replace(outputs, labels=labels, by_position=by_position)

    def _refuse_an_unnamed_order(self, classes: int) -> None:
        """An array of the classes' numbers, out of order, may be what the columns stand for."""
        for name, values in self._free.items():
            if values is not None and values.shape == (classes,):
                order = numbers_in(as_text(values))
                if order != sorted(order) and set(order) == set(range(classes)):
                    raise InputError(
                        f"{name} may give the order of the columns. If so call it classes, and "
                        "if not leave it out."
                    )

    def _with_roles(self, outputs: Outputs, kept: Labels) -> Outputs:
        """Its arrays of one value for each row are read as a table's columns would be."""
        columns = self.columns
        if self.prefix:  # which names the split
            columns = replace(columns, split=NONE)
            if self.prefix.startswith("train") and columns.weight not in self._free:
                columns = replace(columns, weight=columns.weight and NONE)
            if not self.prefix.startswith("test") and columns.by not in self._free:
                columns = replace(columns, by=None)
        free = {name: values for name, values in self._free.items() if values is not None}
        cells = {name: self._spread(v) for name, v in free.items() if self._is_by_row(v)}
        named = {"--split-column": columns.split, "--group": columns.group}
        named |= {"--weight": columns.weight, "--by": columns.by}
        cells |= {n: self._by_row(n, option) for option, n in named.items() if n and n != NONE}
        for name in self._free.keys() - free.keys():
            for role, given in (MAYBE_SPLITS, columns.split), (WEIGHTS, columns.weight):
                if role.fullmatch(name) and not given:
                    self._array(name, "")  # which refuses Python objects
        others = {name: _column(values[kept]) for name, values in cells.items()}
        sheet = {name: pa.chunked_array([column]) for name, column in others.items()}
        outputs = replace(outputs, others={k: v for k, v in others.items() if IDS.fullmatch(k)})
        lines: Any = kept  # as a list, those of pixels would take gigabytes
        if self._scores.ndim > 2:  # the tokens of a text, or the pixels of an image, are alike
            names = fingerprints(self._scores.reshape(len(self._scores), -1))
            outputs = replace(outputs, groups=self._spread(names)[kept])
        return with_roles(outputs, Sheet(sheet, f"{self.prefix}row", lines), columns)

    def _others(self, classes: tuple[str, ...]) -> dict[str, pa.Array]:
        """Ids and the like, to carry along."""
        carried, labels = {}, self.prefix + self._label
        if self._scores.ndim > 2:
            carried["item"] = pa.array(self._spread(np.arange(len(self._scores))))
        own = {self._label: self.arrays[labels]} if labels in self.arrays else {}
        for name, values in (own | self._free).items():
            if values is not None and self._is_by_row(values):
                cells = self._spread(values)
                if name == self._label and cells.dtype.kind in "iu" and self._scores.ndim > 2:
                    cells = np.where(self._is_void(cells), UNLABELLED, cells.astype(np.int64))
                carried["label" if name == self._label else name] = _column(cells)
            elif name == self._label and values is not None and self._has_each_label(values):
                pairs = zip(classes, values.T, strict=True)
                carried |= {f"label_{each}": _column(cells) for each, cells in pairs}
            elif not CLASSES.fullmatch(name):
                warn(
                    f"{self.prefix}{name} is left out, as it is not one number or text for each "
                    "row. If it holds Python objects, save it with .astype(str)."
                )
        return carried

    def _has_each_label(self, values: NDArray) -> bool:
        is_numeric = values.dtype.kind in "biuf"
        return self.columns.multi_label and is_numeric and values.shape == self._scores.shape

    def _is_by_row(self, values: NDArray) -> bool:
        """One value for each row, or for each text or image."""
        items = len(self._scores)
        return values.shape[:1] == (items,) and values.size in (items, self._count)

    def _spread(self, values: NDArray) -> NDArray:
        """(N,), of an array that `_is_by_row`."""
        return values.ravel().repeat(self._count // values.size)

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


def _column(cells: NDArray) -> pa.Array:
    is_numeric = cells.dtype.kind in "biuf"
    return pa.array(cells.astype(cells.dtype.newbyteorder("=")) if is_numeric else as_text(cells))


def _is_one_hot(values: NDArray) -> bool:
    return bool(((values == 1).sum(axis=1) == 1).all() and ((values == 1) | (values == 0)).all())

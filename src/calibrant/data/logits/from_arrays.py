"""A classifier's outputs from arrays: `logits` or `probs`, and `labels`; perhaps for each split."""

import re
import warnings
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from calibrant.data.formats.arrays import Arrays, as_text
from calibrant.data.formats.sheet import some
from calibrant.data.labels import SPLIT_OF, as_splits, match_labels
from calibrant.data.logits.rows import Columns, Kind, Outputs, as_logits, numbered
from calibrant.errors import InputError

SPLIT = "|".join(SPLIT_OF)
USUAL = re.compile(rf"(?:({SPLIT})[_./])?(logits?|probs?|labels?)(?:[_./]({SPLIT}))?")


def outputs_of_arrays(arrays: Arrays, columns: Columns, labelled: bool) -> Outputs:
    arrays = _as_usually_named(arrays, columns)
    names: dict[Kind, str | None] = {"logits": columns.logits, "probs": columns.probs}
    names = {kind: name for kind, name in names.items() if name} or {kind: kind for kind in names}
    prefixes = ["", *(f"{word}_" for word in SPLIT_OF)]
    held = {kind: [p for p in prefixes if f"{p}{name}" in arrays] for kind, name in names.items()}
    kind = max(held, key=lambda kind: len(held[kind]))
    name, prefixes = str(names[kind]), held[kind]
    if not prefixes:
        raise InputError(
            f"it has no array called {' or '.join(map(str, names.values()))}, with or without "
            f"train_, val_ or test_ before it, only: {some(list(arrays)) or 'none'}. "
            "Rename the scores, or name them with --logits or --probs."
        )
    others = [f"{p}{names[k]}" for k in held for p in held[k] if p not in prefixes]
    others += [prefix + name for prefix in prefixes[1:] if not prefixes[0]]
    if others:
        raise InputError(f"it has both {prefixes[0]}{name} and {others[0]}. Keep one layout.")
    parts = {p: Part(arrays, p, name).outputs(kind, columns, labelled) for p in prefixes}
    outputs = parts[""] if "" in parts else _joined(parts, name)
    # Only now, so that there is never more than one copy in double precision.
    return replace(outputs, logits=np.ascontiguousarray(outputs.logits, np.float64))


@dataclass(frozen=True)
class Part:
    """The arrays of one prefix."""

    arrays: Arrays
    prefix: str
    scores: str

    def outputs(self, kind: Kind, columns: Columns, labelled: bool) -> Outputs:
        key = self.prefix + self.scores
        scores = self._array(self.scores, "--logits")
        if scores.ndim not in (1, 2) or not scores.size or scores.dtype.kind not in "biuf":
            raise InputError(
                f"{key} has shape {scores.shape} and type {scores.dtype}. Give numbers of shape "
                "(rows, classes), with some rows."
            )

        def place(row: int, column: int | None = None) -> str:
            return f"{key}, row {row}" + ("" if column is None else f", column {column}")

        z = as_logits(scores.reshape(len(scores), -1), kind, columns.binary, place)
        names = self.arrays.get("classes")
        is_named = names is not None and names.shape == z.shape[1:] == np.unique(names).shape
        classes = tuple(as_text(names)) if names is not None and is_named else numbered(z.shape[1])
        outputs = Outputs(kind=kind, classes=classes, logits=z)
        if labelled:
            return self._with_labels(outputs, columns)
        return replace(outputs, others=self._others(len(z)))

    def _with_labels(self, outputs: Outputs, columns: Columns) -> Outputs:
        label, rows = columns.label or "labels", len(outputs)
        values = self._array(label, "--label")
        if values.shape == outputs.logits.shape and _is_one_hot(values):
            cells = [outputs.classes[k] for k in values.argmax(axis=1)]
        else:
            cells = self._cells(label, "--label", rows)
        labels, by_position = match_labels(
            cells, outputs.classes, lambda row: f"{self.prefix}{label}, row {row}"
        )
        outputs = replace(outputs, labels=labels, by_position=by_position)
        if columns.split or (not self.prefix and "split" in self.arrays):
            split = columns.split or "split"
            cells = self._cells(split, "--split-column", rows)
            outputs = replace(outputs, splits=as_splits(cells, lambda row: f"{split}, row {row}"))
        if columns.group:
            outputs = replace(outputs, groups=np.array(self._cells(columns.group, "--group", rows)))
        return outputs

    def _others(self, rows: int) -> dict[str, pa.Array]:
        """Ids and the like, to carry along."""
        names = [
            key.removeprefix(self.prefix) for key in self.arrays if key.startswith(self.prefix)
        ]
        carried = {}
        for name in (name for name in names if name not in (self.scores, "classes")):
            values = self.arrays[self.prefix + name]
            if values is None or values.shape not in ((rows,), (rows, 1)):
                warnings.warn(
                    f"{self.prefix}{name} is left out, as it is not one number or text for each "
                    "row. If it holds Python objects, save it with .astype(str).",
                    stacklevel=1,
                )
            else:
                native = values.ravel().astype(values.dtype.newbyteorder("="))
                cells = native if values.dtype.kind in "biuf" else as_text(values)
                carried["label" if name == "labels" else name] = pa.array(cells)
        return carried

    def _cells(self, name: str, option: str, rows: int) -> list[str]:
        values = self._array(name, option)
        if values.shape not in ((rows,), (rows, 1)):
            found = len(values) if values.ndim == 1 else f"shape {values.shape}"
            raise InputError(
                f"{self.prefix}{self.scores} has {rows} rows but {self.prefix}{name} has {found}. "
                "Give one for each row."
            )
        return as_text(values)

    def _array(self, name: str, option: str) -> NDArray:
        key = self.prefix + name
        if key not in self.arrays:
            raise InputError(f"it has no array called {key}. Add it, or name one with {option}.")
        if (values := self.arrays[key]) is None:
            raise InputError(f"{key} holds Python objects. Save it with .astype(float) or (str).")
        return values


def _as_usually_named(arrays: Arrays, columns: Columns) -> Arrays:
    """`Logits_val` is `val_logits` and `label` is `labels`, unless an option or an array is so."""
    asked = {columns.label, columns.logits, columns.probs, columns.split, columns.group}
    renamed: Arrays = {}
    for name, values in arrays.items():
        usual = name
        if (match := USUAL.fullmatch(name.strip().lower())) and not {name, match[2]} & asked:
            split, word = match[1] or match[3], match[2].removesuffix("s")
            usual = f"{split}_{word}s" if split else f"{word}s"
        renamed[name if usual in arrays or usual in renamed else usual] = values
    return renamed


def _is_one_hot(values: NDArray) -> bool:
    return bool(((values == 1).sum(axis=1) == 1).all() and ((values == 1) | (values == 0)).all())


def _joined(parts: dict[str, Outputs], name: str) -> Outputs:
    (first_prefix, first), *_ = parts.items()
    for prefix, part in parts.items():
        if len(part.classes) != len(first.classes):
            raise InputError(
                f"{prefix}{name} has {len(part.classes)} classes but {first_prefix}{name} has "
                f"{len(first.classes)}. Give outputs of one network."
            )
    splits = np.repeat([SPLIT_OF[prefix[:-1]] for prefix in parts], list(map(len, parts.values())))
    others = {"split": pa.array(splits)} if first.labels is None else {}
    for column in dict.fromkeys(column for part in parts.values() for column in part.others):
        pieces = [part.others.get(column, pa.nulls(len(part))) for part in parts.values()]
        kind, *more = {piece.type for piece in pieces} - {pa.null()}
        others[column] = pa.concat_arrays([p.cast(pa.string() if more else kind) for p in pieces])
    stacked = {
        field: np.concatenate([getattr(part, field) for part in parts.values()])
        for field in ("logits", "labels", "groups")
        if getattr(first, field) is not None
    }
    return replace(first, **stacked, splits=splits, others=others)  # type: ignore[arg-type]

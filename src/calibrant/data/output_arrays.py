"""A classifier's outputs from npz: `logits` or `probs`, and `labels`; perhaps for each split."""

import io
import re
import warnings
import zipfile
import zlib
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from calibrant.data.cells import damaged
from calibrant.data.labels import SPLIT_OF, as_splits, match_labels
from calibrant.data.outputs import Columns, Kind, Outputs, as_logits, numbered
from calibrant.data.tabular import some
from calibrant.errors import InputError

Arrays = dict[str, NDArray | None]  # None stands for Python objects: a pickle, and never opened


def is_npz(content: bytes) -> bool:
    """By the name of the zip's first member, which even a truncated file has."""
    return content.startswith(b"PK\x05\x06") or bool(re.match(rb"(?s)PK.{28,200}?\.npy", content))


def outputs_of_npz(content: bytes, columns: Columns, labelled: bool) -> Outputs:
    arrays = _arrays(content)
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
    return parts[""] if "" in parts else _joined(parts, name)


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

        z = as_logits(scores.reshape(len(scores), -1).astype(float), kind, columns.binary, place)
        names = self.arrays.get("classes")
        is_named = names is not None and names.shape == z.shape[1:] == np.unique(names).shape
        classes = tuple(_text(names)) if names is not None and is_named else numbered(z.shape[1])
        outputs = Outputs(kind=kind, classes=classes, logits=z)
        if labelled:
            return self._with_labels(outputs, columns)
        return replace(outputs, others=self._others(len(z)))

    def _with_labels(self, outputs: Outputs, columns: Columns) -> Outputs:
        label, rows = columns.label or "labels", len(outputs)
        values = self._array(label, "--label")
        if (
            values.shape == outputs.logits.shape
            and (np.sort(values) == np.eye(len(values.T))[-1]).all()
        ):
            cells = [outputs.classes[k] for k in values.argmax(axis=1)]  # one-hot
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
                cells = values.ravel() if values.dtype.kind in "biuf" else _text(values)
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
        return _text(values)

    def _array(self, name: str, option: str) -> NDArray:
        key = self.prefix + name
        if key not in self.arrays:
            raise InputError(f"it has no array called {key}. Add it, or name one with {option}.")
        if (values := self.arrays[key]) is None:
            raise InputError(f"{key} holds Python objects. Save it with .astype(float) or (str).")
        return values


def _arrays(content: bytes) -> Arrays:
    arrays: Arrays = {}
    try:
        with np.load(io.BytesIO(content), allow_pickle=False) as file:
            for name in file.files:
                try:
                    arrays[name] = np.asarray(file[name])
                except ValueError as error:
                    if "pickle" not in str(error):
                        raise
                    arrays[name] = None
    except (OSError, ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise damaged("npz", error) from None
    return arrays


def _text(values: NDArray) -> list[str]:
    if values.dtype.kind == "S":
        return [cell.decode(errors="replace") for cell in values.ravel()]
    return list(map(str, values.ravel()))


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

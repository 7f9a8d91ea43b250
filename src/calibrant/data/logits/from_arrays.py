"""A classifier's outputs from arrays: `logits` or `probs`, and `labels`; perhaps for each split."""

import re
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from calibrant.data.formats.arrays import Arrays
from calibrant.data.formats.sheet import some
from calibrant.data.labels import SPLIT_OF
from calibrant.data.logits.array_set import ArraySet
from calibrant.data.logits.rows import BY_ROW, Columns, Outputs
from calibrant.errors import InputError, within
from calibrant.metrics.distributions import Kind

SPLIT = "|".join(SPLIT_OF)
USUAL = re.compile(
    rf"(?:({SPLIT})[_./])?(logits?|probs?|labels?|sample_weights?)(?:[_./]({SPLIT}))?"
)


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
    strays = [
        key for key in arrays if key.endswith(f"_{name}") and key[: -len(name)] not in prefixes
    ]
    if strays and prefixes[0] and not {"val", "test"} <= {SPLIT_OF[p[:-1]] for p in prefixes}:
        raise InputError(f"{strays[0]} is of no known split. Begin it with train_, val_ or test_.")
    parts = {p: ArraySet(arrays, p, name, columns).outputs(kind, labelled) for p in prefixes}
    outputs = parts[""] if "" in parts else _joined(parts, name)
    # Only now, so that there is never more than one copy in double precision.
    return replace(outputs, logits=np.ascontiguousarray(outputs.logits, np.float64))


def _as_usually_named(arrays: Arrays, columns: Columns) -> Arrays:
    """`Logits_val` is `val_logits` and `label` is `labels`, unless an option or an array is so."""
    asked = {
        columns.label,
        columns.logits,
        columns.probs,
        columns.split,
        columns.group,
        columns.weight,
    }
    renamed: Arrays = {}
    for name, values in arrays.items():
        usual = name
        if (match := USUAL.fullmatch(name.strip().lower())) and not {name, match[2]} & asked:
            split, word = match[1] or match[3], match[2].removesuffix("s")
            usual = f"{split}_{word}s" if split else f"{word}s"
        renamed[name if usual in arrays or usual in renamed else usual] = values
    return renamed


def _joined(parts: dict[str, Outputs], name: str) -> Outputs:
    (first_prefix, first), *_ = parts.items()
    for prefix, part in parts.items():
        if len(part.classes) != len(first.classes):
            raise InputError(
                f"{prefix}{name} has {len(part.classes)} classes but {first_prefix}{name} has "
                f"{len(first.classes)}. Give outputs of one network."
            )
        with within(prefix + name):
            parts[prefix] = part.aligned(first.classes, first_prefix + name)
    if (
        len(
            {
                part.weights is None
                for prefix, part in parts.items()
                if SPLIT_OF[prefix[:-1]] != "train"
            }
        )
        > 1
    ):
        raise InputError("only some of its splits have weights. Give them for val and test alike.")
    if any(part.weights is not None for part in parts.values()):
        parts = {
            prefix: replace(part, weights=np.ones(len(part))) if part.weights is None else part
            for prefix, part in parts.items()
        }
    splits = np.repeat([SPLIT_OF[prefix[:-1]] for prefix in parts], list(map(len, parts.values())))
    others = {"split": pa.array(splits)} if first.labels is None else {}
    for column in dict.fromkeys(column for part in parts.values() for column in part.others):
        pieces = [part.others.get(column, pa.nulls(len(part))) for part in parts.values()]
        kind, *more = {piece.type for piece in pieces} - {pa.null()}
        others[column] = pa.concat_arrays([p.cast(pa.string() if more else kind) for p in pieces])
    stacked: Any = {
        field: np.concatenate([getattr(part, field) for part in parts.values()])
        for field in BY_ROW
        if all(getattr(part, field) is not None for part in parts.values())
    }
    return replace(first, **stacked | {"splits": splits, "others": others})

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
from calibrant.data.logits.rows import Outputs
from calibrant.data.logits.several_labels import are_several
from calibrant.data.predicted import Columns
from calibrant.errors import InputError, within
from calibrant.metrics.distributions import Kind

# With what stands in where a split has none: only some are weighted, or scored by subgroup.
BY_ROW = {"logits": None, "labels": None, "groups": None, "weights": 1.0, "subgroups": ""}
SPLIT = "|".join(SPLIT_OF)
USUAL = re.compile(
    rf"(?:({SPLIT})[_./])?(logits?|probs?|labels?|sample_weights?)(?:[_./]({SPLIT}))?"
)


def outputs_of_arrays(arrays: Arrays, columns: Columns, labelled: bool) -> Outputs:
    arrays = _as_usually_named(arrays, columns)
    kind, name, prefixes = _layout(arrays, columns)
    pairs = [(arrays[p + name], arrays.get(p + (columns.label or "labels"))) for p in prefixes]
    if labelled and _have_several_labels(pairs, kind):
        columns = replace(columns, multi_label=True)
    parts = {p: ArraySet(arrays, p, name, columns).outputs(kind, labelled) for p in prefixes}
    outputs = parts[""] if "" in parts else _joined(parts, name)
    # Only now, so that there is never more than one copy in double precision.
    return replace(outputs, logits=np.ascontiguousarray(outputs.logits, np.float64))


def _have_several_labels(pairs: list[tuple[Any, Any]], kind: Kind) -> bool:
    """From the scores and the labels of each split."""
    return any(
        np.ndim(z) == 2
        and np.shape(y) == z.shape
        and z.dtype.kind in "biuf"
        and are_several(y == 1, z, kind)
        for z, y in pairs
    )


def _layout(arrays: Arrays, columns: Columns) -> tuple[Kind, str, list[str]]:
    """The kind of the scores, their arrays' name, and its prefixes: splits', or only ""."""
    declared: dict[Kind, str | None] = {"logits": columns.logits, "probs": columns.probs}
    names = {kind: name for kind, name in declared.items() if name} or {k: k for k in declared}
    every = ["", *(f"{word}_" for word in SPLIT_OF)]
    prefixes_of = {kind: [p for p in every if p + name in arrays] for kind, name in names.items()}
    kind = max(names, key=lambda kind: len(prefixes_of[kind]))
    name, prefixes = names[kind], prefixes_of[kind]
    if not prefixes:
        raise InputError(
            f"it has no array called {' or '.join(names.values())}, with or without "
            f"train_, val_ or test_ before it, only: {some(list(arrays)) or 'none'}. "
            "Rename the scores, or name them with --logits or --probs."
        )
    used = [""] if "" in prefixes else prefixes
    if unused := [p + names[k] for k in names for p in prefixes_of[k] if p not in used]:
        raise InputError(f"it has both {used[0]}{name} and {unused[0]}. Keep one layout.")
    strays = [k for k in arrays if k.endswith(f"_{name}") and k.removesuffix(name) not in used]
    if strays and "" not in used and not {"val", "test"} <= {SPLIT_OF[p[:-1]] for p in used}:
        raise InputError(f"{strays[0]} is of no known split. Begin it with train_, val_ or test_.")
    return kind, name, used


def _as_usually_named(arrays: Arrays, columns: Columns) -> Arrays:
    """`Logits_val` becomes `val_logits`, and `label` becomes `labels`.

    An array keeps its name if an option uses that name, or if the usual one is taken.
    """
    asked = set(vars(columns).values())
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
        with within(prefix + name):
            parts[prefix] = part.aligned(first.classes, first_prefix + name)
    unseen = [part for prefix, part in parts.items() if not prefix.startswith("train")]
    if len({part.weights is None for part in unseen}) > 1:
        raise InputError("only some of its splits have weights. Give them for val and test alike.")
    splits = np.repeat([SPLIT_OF[prefix[:-1]] for prefix in parts], list(map(len, parts.values())))
    others = {"split": pa.array(splits)} if first.labels is None else {}
    for column in dict.fromkeys(column for part in parts.values() for column in part.others):
        pieces = [part.others.get(column, pa.nulls(len(part))) for part in parts.values()]
        kind, *more = {piece.type for piece in pieces} - {pa.null()}
        others[column] = pa.concat_arrays([p.cast(pa.string() if more else kind) for p in pieces])
    stacked: dict[str, Any] = {"splits": splits, "others": others}
    for field, filler in BY_ROW.items():
        held = [(getattr(part, field), len(part)) for part in parts.values()]
        if any(values is not None for values, _ in held):
            stacked[field] = np.concatenate([[filler] * n if v is None else v for v, n in held])
    return replace(first, **stacked)

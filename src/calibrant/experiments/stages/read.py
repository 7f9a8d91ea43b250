"""The stages that only read: a user's own files, and public logits and weights."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from calibrant.config.schema import ImageFolder, LogitsFile, TableFile
from calibrant.data.logits.rows import Outputs
from calibrant.data.predicted import Columns
from calibrant.data.predictions import Logits
from calibrant.data.user_predictions import read_partition
from calibrant.data.user_tables import read_table
from calibrant.datasets.images.folder import read_folder
from calibrant.datasets.pretrained import read_weights
from calibrant.datasets.public_logits import read_public
from calibrant.errors import InputError, warn
from calibrant.experiments.stages import Outcome


def read_logits(*, source: dict[str, Any]) -> Outcome:
    """Read a user's file, and split it as `calibrant compare` would."""
    given = LogitsFile(**source)
    path = given.file.expanduser()
    names = given.model_dump(include={"label", "logits", "probs", "group", "weight", "binary"})
    rows = read_partition(path, None, None, Columns(**names, split=given.split_column), given.seed)
    if not isinstance(rows.val, Outputs) or rows.val.truth.ndim > 1:
        held = rows.val.form if isinstance(rows.val, Outputs) else "a regression's predictions"
        raise InputError(f"{path} holds {held}. Use `calibrant compare`.")
    for message in filter(None, [rows.note, *rows.val.cautions()]):
        warn(message)
    parts = {"train": rows.train, "val": rows.val, "test": rows.test}
    columns = [
        (part.rows, np.full(len(part), split), part.truth, part.numbers)
        for split, part in parts.items()
        if part
    ]
    output = Logits(*map(np.concatenate, zip(*columns, strict=True)))
    present = [part for part in parts.values() if part]
    if any(part.groups is not None for part in present):  # each split is only ever used alone
        output = replace(output, groups=np.concatenate([part.units for part in present]))
    if rows.val.weights is not None:
        output = replace(output, weights=np.concatenate([part.weights for part in present]))
    sources = (path, *rows.companions)
    return Outcome({"logits.parquet": output}, {"masks": rows.val.masks}, sources)


def read_own_images(*, source: dict[str, Any]) -> Outcome:
    given = ImageFolder(**source)
    options = given.model_dump(exclude={"folder", "name"})
    images = read_folder(given.folder.expanduser(), **options)
    return Outcome({"data.safetensors": images}, {"classes": len(images.classes)}, images.sources)


def read_own_table(*, source: dict[str, Any]) -> Outcome:
    """Read a user's table as `calibrant gp` would."""
    given = TableFile(**source)
    options = given.model_dump(exclude={"file", "name", "test"})
    read = read_table(
        given.file.expanduser(), test=given.test and given.test.expanduser(), **options
    )
    found = {"task": read.table.task, "notes": list(read.notes)}
    return Outcome({"data.safetensors": read.table}, found, read.table.sources)


def fetch_weights(*, model: str, data_dir: Path | None) -> Outcome:
    """Store a timm model's pretrained weights, for training jobs that may be offline."""
    weights, source = read_weights(model, data_dir)
    return Outcome({"network.safetensors": weights}, sources=(source,))


def fetch_logits(*, description: dict[str, Any], data_dir: Path | None) -> Outcome:
    """Read a public set of logits from its publisher's files."""
    logits, sources = read_public(description, data_dir)
    return Outcome({"logits.parquet": logits}, sources=tuple(sources))

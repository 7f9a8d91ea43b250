import warnings
from dataclasses import replace
from typing import Any

import numpy as np

from calibrant.config.schema import LogitsFile
from calibrant.data.logits.partition import groups_of, warn_of_thin_data
from calibrant.data.logits.read import read_partition
from calibrant.data.logits.rows import Columns
from calibrant.data.predictions import Logits
from calibrant.experiments.stages import Outcome


def read_logits(*, source: dict[str, Any]) -> Outcome:
    """Read a user's file, and split it as `calibrant compare` would."""
    given = LogitsFile(**source)
    path = given.file.expanduser()
    names = given.model_dump(include={"label", "logits", "probs", "group", "weight", "binary"})
    rows = read_partition(path, None, None, Columns(**names, split=given.split_column), given.seed)
    if rows.note:
        warnings.warn(rows.note, stacklevel=1)
    warn_of_thin_data(rows.val)
    parts = {"train": rows.train, "val": rows.val, "test": rows.test}
    columns = [
        (part.rows, np.full(len(part), split), part.truth, part.logits)
        for split, part in parts.items()
        if part
    ]
    output = Logits(*map(np.concatenate, zip(*columns, strict=True)))
    present = [part for part in parts.values() if part]
    if any(part.groups is not None for part in present):  # each split is only ever used alone
        groups = [np.unique(groups_of(part), return_inverse=True)[1] for part in present]
        output = replace(output, groups=np.concatenate(groups))
    if rows.val.weights is not None:
        output = replace(output, weights=np.concatenate([part.weights for part in present]))
    sources = (path, *rows.companions)
    return Outcome({"logits.parquet": output}, {"masks": rows.val.masks}, sources)

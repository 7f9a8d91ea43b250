import warnings
from dataclasses import replace
from typing import Any

import numpy as np

from calibrant.config.schema import LogitsFile
from calibrant.data.logits.partition import groups_of, warn_of_overlap, warn_of_thin_data
from calibrant.data.logits.read import read_partition
from calibrant.data.logits.rows import Columns
from calibrant.data.predictions import Logits
from calibrant.experiments.stages import Outcome


def read_logits(*, source: dict[str, Any]) -> Outcome:
    """Read a user's file, and split it as `calibrant compare` would."""
    given = LogitsFile(**source)
    path = given.file.expanduser()
    names = given.model_dump(include={"label", "logits", "probs", "group", "binary"})
    rows = read_partition(path, None, None, Columns(**names, split=given.split_column), given.seed)
    if rows.note:
        warnings.warn(rows.note, stacklevel=1)
    warn_of_thin_data(rows.val)
    warn_of_overlap(rows.val, rows.test)
    parts = {"train": rows.train, "val": rows.val, "test": rows.test}
    columns = [
        (part.rows, np.full(len(part), split), part.truth, part.logits)
        for split, part in parts.items()
        if part
    ]
    output = Logits(*map(np.concatenate, zip(*columns, strict=True)))
    if given.group:
        groups = np.concatenate([groups_of(part) for part in parts.values() if part])
        output = replace(output, groups=np.unique(groups, return_inverse=True)[1])
    sources = (path, *rows.companions)
    return Outcome({"logits.parquet": output}, {"masks": rows.val.masks}, sources)

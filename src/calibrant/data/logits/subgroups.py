"""The subgroups of `--by`, each of which is scored apart."""

from dataclasses import replace

import numpy as np

from calibrant.data.formats.sheet import Sheet, some
from calibrant.data.logits.rows import Outputs
from calibrant.errors import InputError

MOST_SUBGROUPS = 30
MISSING = "(missing)"


def with_subgroups(outputs: Outputs, by: str) -> Outputs:
    sheet = Sheet(outputs.others, "row", range(len(outputs)))
    if not (column := sheet.find(by)):
        found = some(list(outputs.others)) or "scores and labels"
        raise InputError(f"it has no column {by!r} for --by, only {found}. Name one.")
    subgroups = np.array([cell or MISSING for cell in sheet.text(column)])
    if (count := len(set(subgroups))) > MOST_SUBGROUPS:
        raise InputError(
            f"--by {by} makes {count} subgroups, and {MOST_SUBGROUPS} is the most. Bin its values."
        )
    return replace(outputs, subgroups=subgroups)

"""One function for each stage, from its parent run's output to its own. None touches a file.

They are in separate modules, so that a job imports torch only if its methods need it.
"""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Outcome:
    files: dict[str, Any]  # by file name: see `store.outputs`
    fitted: dict[str, Any] = field(default_factory=dict)
    sources: tuple[Path, ...] = ()
    failure: str | None = None  # why the run failed, though it has these to show


def learned_numbers(estimator: object) -> dict[str, Any]:
    """The numbers that a fit left in attributes ending in "_", for the run's record."""
    return {
        name.removesuffix("_"): np.asarray(value).item()
        for name, value in vars(estimator).items()
        if name.endswith("_") and isinstance(value, int | float | np.number | np.bool_)
    }

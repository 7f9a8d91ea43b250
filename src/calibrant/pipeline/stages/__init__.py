"""One function for each stage, from its parent run's output to its own. None touches a file.

Each has a module of its own, so that a job imports torch only if its methods need it.
"""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Outcome:
    files: dict[str, Any]  # data sets and predictions, by file name
    fitted: dict[str, Any] = field(default_factory=dict)
    sources: tuple[Path, ...] = ()


def learned(estimator: object) -> dict[str, Any]:
    """What a fit added to an estimator: its attributes that end in "_"."""
    return {k: v for k, v in vars(estimator).items() if k.endswith("_") and not k.startswith("_")}


def learned_numbers(estimator: object) -> dict[str, Any]:
    return {
        name.removesuffix("_"): np.asarray(value).item()
        for name, value in learned(estimator).items()
        if isinstance(value, int | float | np.integer | np.floating | np.bool_)
    }

"""The standing of the methods in a folder of CalArena's results, whether ours or its own."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd

from calibrant.data.logits.calarena import Experiment
from calibrant.metrics.ranking import mean_over_tasks, win_rates
from calibrant.runtime.text import aligned


def standing(folder: Path, experiments: Sequence[Experiment]) -> str:
    """Of the methods that have a row for every experiment. A missing score loses."""
    scores = {}
    for path in sorted(folder.glob("*.csv")):
        with suppress(ValueError, KeyError):  # not a file of results, or not of these experiments
            table = pd.read_csv(path, dtype=str, keep_default_na=False, na_values="")
            column = table.set_index(list(Experiment._fields))[f"{path.stem}_brier"]
            scores[path.stem] = column.loc[list(experiments)].astype(float).fillna(np.inf)
    if len(scores) < 2:
        return f"With the results of another method in {folder}, this would rank them."
    rates, datasets = win_rates(np.column_stack([*scores.values()])), [e[0] for e in experiments]
    found = {
        name: mean_over_tasks(own, datasets) for name, own in zip(scores, rates.T, strict=True)
    }
    rows = [
        [name, f"{rate:.3f}", "" if np.isnan(low) else f"[{low:.3f}, {high:.3f}]"]
        for name, (rate, low, high) in sorted(found.items(), key=lambda each: -each[1][0])
    ]
    return aligned([["Method", "Win rate by Brier", "95% interval"], *rows])

"""A calibrator on one of CalArena's benchmarks, scored and ranked as CalArena does it."""

import json
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from calibrant.data.logits.calarena import Experiment, read_experiment
from calibrant.data.logits.rows import Outputs
from calibrant.errors import warn
from calibrant.experiments.attempt import attempt
from calibrant.experiments.fit_calibrator import Factory, fit_calibrator
from calibrant.metrics import Categorical, accuracy, brier, ece, ece_positive
from calibrant.metrics.ranking import mean_over_tasks, win_rates
from calibrant.numerics import Labels
from calibrant.runtime.progress import Reporter
from calibrant.runtime.text import aligned
from calibrant.store.files import write_atomically

LEAST_LOG_PROB = float(np.log(np.finfo(np.float32).tiny))  # where CalArena clips its log loss


def run_benchmark(
    file: Path, experiments: Sequence[Experiment], method: str, make: Factory, notes: Path
) -> pd.DataFrame:
    """A row for each experiment. Those that the file `notes` has are not done again."""
    rows: list[dict[str, Any]] = json.loads(notes.read_text()) if notes.exists() else []
    reporter = Reporter()
    for experiment in experiments[len(rows) :]:
        outputs = read_experiment(file, experiment)
        rows.append(experiment._asdict() | _row(outputs, method, make, "/".join(experiment)))
        write_atomically(notes, json.dumps(rows))
        reporter.say("%s: experiment %d of %d", method, len(rows), len(experiments))
    return pd.DataFrame(rows)


def standing(folder: Path, experiments: Sequence[Experiment]) -> str:
    """Of the folder's methods that have a row for every experiment. A missing score loses."""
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


def kuiper(prediction: Categorical, labels: Labels) -> float:
    """The range of the running sum of y − p₁ in order of p₁, divided by N."""
    p = prediction.probs[:, 1]
    return float(np.ptp(np.r_[0, (labels - p)[p.argsort(kind="stable")].cumsum()]) / len(p))


def ece_of_present_classes(prediction: Categorical, labels: Labels) -> float:
    """CalArena's `ece-15`, which drops the classes that no test row has, and renormalises.

    If two classes are left, it is the ECE of the second one's probability.
    """
    present, labels = np.unique(labels, return_inverse=True)
    if len(present) == 1:
        return 0.0  # since every row is then certain, and right
    p = prediction.probs[:, present].clip(1e-7, 1 - 1e-7)
    metric = ece_positive if len(present) == 2 else ece
    return metric(Categorical.from_probs(p / p.sum(axis=1, keepdims=True)), labels)


def _log_loss(prediction: Categorical, labels: Labels) -> float:
    return float(-prediction.log_density(labels).clip(LEAST_LOG_PROB).mean())


def _row(outputs: Outputs, method: str, make: Factory, name: str) -> dict[str, Any]:
    """The time is that of fitting and predicting. A fit that fails has no scores."""
    val, test, classes = outputs.of("val"), outputs.of("test"), len(outputs.classes)
    sizes = {"cal_size": len(val), "test_size": len(test)}
    metrics: dict[str, Any] = {"brier": brier, "logloss": _log_loss}
    if classes == 2:
        metrics["kuiper"] = kuiper
    else:
        sizes["n_classes"] = classes
    metrics |= {"ece-15": ece_of_present_classes, "accuracy": accuracy}
    tried = attempt(lambda: fit_calibrator(make, val, None, False).predict_log_proba(test.logits))
    if tried.value is None:
        warn(f"{method} failed on {name}: {tried.failure}")
    scores = {
        f"{method}_{key}": None if tried.value is None else f(Categorical(tried.value), test.truth)
        for key, f in metrics.items()
    }
    return sizes | scores | {f"{method}_time": tried.seconds}

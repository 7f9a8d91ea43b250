"""What `score`, `compare` and `fit` do with a user's rows, once those are read."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from calibrant.data.forecasts.rows import ForecastForm, Forecasts
from calibrant.data.partition import Partition, independent
from calibrant.data.predicted import Predicted
from calibrant.errors import InputError, warn
from calibrant.experiments.comparison import Comparison
from calibrant.experiments.cross_validation import Trial, try_method
from calibrant.experiments.fit_calibrator import Factory
from calibrant.experiments.recommendation import recommend
from calibrant.experiments.tasks import UNTOUCHED, task_of
from calibrant.metrics import Quantiles
from calibrant.numerics import Floats
from calibrant.registry.catalogue import Catalogue
from calibrant.runtime.progress import logger


def score_rows(
    files: Mapping[str, Any], catalogue: Catalogue, costs: Floats | None, seed: int
) -> Comparison:
    """Of one file's `Predicted` by its name, or of two that predict the same rows."""
    first, *others = files.values()
    if isinstance(first, Forecasts) and others:
        first = replace(first, layout=_shared_layout(first, *others))
    rows = independent(replace(first, taken=None))
    trials = [
        Trial(name if others else UNTOUCHED, prediction=own.prediction.take(rows.rows))
        for name, own in files.items()
    ]
    return Comparison(" and ".join(files), rows, trials, catalogue, costs, seed)


def _shared_layout(first: Forecasts, second: Forecasts) -> ForecastForm:
    """Gaussians and samples can be scored at any levels, and quantiles only at their own."""
    fixed = [rows.layout for rows in (first, second) if type(rows.prediction) is Quantiles]
    if len({tuple(layout.levels) for layout in fixed}) > 1:
        raise InputError("the two files have quantiles of different levels. Give both the same.")
    return fixed[0] if fixed else min(first.layout, second.layout, key=lambda own: own.level or 0)


def compare_rows(
    name: str,
    rows: Partition,
    makers: Mapping[str, Factory],
    catalogue: Catalogue,
    folds: int,
    costs: Floats | None,
    seed: int,
) -> Comparison:
    if folds == 1 or folds < 0:
        raise InputError(f"--folds {folds} leaves no rows to fit. Give 2 or more, or 0 to skip it.")
    if rows.note:
        logger.info(rows.note)
    trials = []
    for number, (method, make) in enumerate(makers.items(), 1):
        trials.append(try_method(method, make, rows, folds, seed))
        logger.info("%d of %d: %s took %.1f s", number, len(makers), method, trials[-1].seconds)
    chosen = recommend(trials, rows.val)
    return Comparison(name, rows.test, trials, catalogue, costs, seed, rows, chosen)


def fit_rows(make: Factory, val: Predicted, train: Predicted | None) -> tuple[int, bytes]:
    """How many rows were fitted, and the model's file."""
    from calibrant.store.models import serialised  # `score` should not wait for SciPy

    task, val = task_of(val), independent(val)
    for caution in val.cautions():
        warn(caution)
    return len(val), serialised(task.to_save(task.fit(make, val, train), val, train), val)

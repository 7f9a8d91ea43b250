"""Comparing calibrators on one set of outputs: `calibrant compare`, and the same in Python."""

import warnings
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from calibrant.calibrators.scores import as_logits, as_scores, kind_of
from calibrant.data.labels import UNLABELLED
from calibrant.data.logits.from_arrays import outputs_of_arrays
from calibrant.data.logits.partition import (
    Partition,
    partition,
    warn_of_thin_data,
)
from calibrant.data.logits.rows import Columns
from calibrant.errors import InputError, unknown
from calibrant.experiments.attempt import attempt
from calibrant.experiments.comparison import Comparison
from calibrant.experiments.fit_calibrator import Factory
from calibrant.experiments.methods import chosen_methods, factories
from calibrant.experiments.trials import recommend, try_method
from calibrant.metrics.arguments import classes_and_positions
from calibrant.metrics.distributions import Kind, as_array
from calibrant.numerics import Floats
from calibrant.registry.catalogue import Catalogue
from calibrant.runtime.progress import logger

if TYPE_CHECKING:
    import pandas as pd

    from calibrant.calibrators.base import Calibrator


class Compared(NamedTuple):
    scores: "pd.DataFrame"  # a row for each method and metric, as in the command's scores.csv
    recommended: str | None  # None without a cross-validation
    calibrator: "Calibrator | None"  # the recommended one, fitted to all the calibration rows


def compare(
    logits: ArrayLike,
    labels: ArrayLike,
    *,
    split: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    classes: ArrayLike | None = None,
    methods: Sequence[str] = (),
    settings: Mapping[str, Mapping[str, Any]] = {},
    recipe: str = "tuned",
    folds: int = 5,
    costs: ArrayLike | None = None,
    seed: int = 0,
) -> Compared:
    """Fit calibrators, score them on other rows, and recommend one by cross-validation.

    Args:
        logits: (N, K) outputs for rows that the network was not trained on, or (N,) for class 1
            of two. They may be probabilities.
        labels: (N,) true classes.
        classes: (K,) labels of the columns, if not 0 … K − 1 or the labels in sorted order.
        split: (N,) of "train", "val" and "test". Without it the rows are halved at random.
        groups: (N,). A group's rows stay on one side of each split and fold.
        settings: By method, as in {"mfvilr": {"hidden": [32]}}.
        costs: (actions, K) losses, which add the metric `expected_cost`.
    """
    import pandas as pd

    catalogue, names = chosen_methods([methods] if isinstance(methods, str) else methods, recipe)
    if strangers := sorted(settings.keys() - set(names)):
        raise unknown("method", strangers[0], names)
    makers = factories(catalogue, {name: settings.get(name, {}) for name in names}, recipe, seed)
    scores = as_array(logits)
    kind: Kind = "logits"
    if scores.ndim <= 2:
        kind = kind_of(as_scores(scores))
        if UNLABELLED not in as_array(labels).tolist():
            classes, _ = classes_and_positions(as_logits(as_scores(scores), kind), labels, classes)
    given = {kind: scores, "labels": labels, "split": split, "groups": groups, "classes": classes}
    given["sample_weight"] = sample_weight
    arrays: Any = {name: as_array(values) for name, values in given.items() if values is not None}
    columns = Columns(binary=True, group=None if groups is None else "groups")
    rows = partition(outputs_of_arrays(arrays, columns, labelled=True), seed)
    losses = None if costs is None else np.asarray(costs, float)
    found = compare_rows("", rows, makers, catalogue, folds, losses, seed)
    for message in [*found.cautions, *found.warnings]:
        warnings.warn(message, stacklevel=2)
    if found.calibrator and classes is not None:
        found.calibrator.classes_ = as_array(classes)
    recommended = found.recommendation.method if found.recommendation else None
    return Compared(pd.DataFrame(found.records()), recommended, found.calibrator)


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
    cautions = list(attempt(lambda: warn_of_thin_data(rows.val)).warnings)
    if rows.note:
        logger.info(rows.note)
    for caution in cautions:
        logger.info("calibrant: warning: %s", caution)
    trials = []
    for number, (method, make) in enumerate(makers.items(), 1):
        trials.append(try_method(method, make, rows.val, rows.train, rows.test.logits, folds))
        logger.info("%d of %d: %s took %.1f s", number, len(makers), method, trials[-1].seconds)
    chosen = recommend(trials, rows.val)
    fitted = rows.val, chosen, rows.note, cautions, rows.train
    return Comparison(name, rows.test, trials, catalogue, costs, seed, *fitted)

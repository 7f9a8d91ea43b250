"""`calibrant.compare`: the command's comparison, of predictions that are in memory."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from calibrant.calibrators.scores import as_label_scores, as_logits, as_scores, kind_of
from calibrant.data.forecasts.rows import Forecasts, layout_of
from calibrant.data.formats.read import array_columns
from calibrant.data.formats.sheet import Sheet
from calibrant.data.labels import UNLABELLED
from calibrant.data.logits.from_arrays import outputs_of_arrays
from calibrant.data.partition import partition
from calibrant.data.plausibility import require_plausible
from calibrant.data.predicted import Columns, Predicted, with_roles
from calibrant.errors import InputError, unknown
from calibrant.experiments.methods import chosen_methods, factories
from calibrant.experiments.own_predictions import compare_rows
from calibrant.experiments.tasks import task_of
from calibrant.metrics.arguments import classes_and_positions
from calibrant.metrics.continuous import Continuous
from calibrant.metrics.distributions import Kind, as_array, as_column, as_targets
from calibrant.metrics.multilabel import MultiLabel, has_several

if TYPE_CHECKING:
    import pandas as pd


class Compared(NamedTuple):
    scores: "pd.DataFrame"  # a row for each method and metric, as in the command's scores.csv
    recommended: str | None  # None without a cross-validation
    calibrator: Any  # the recommended calibrator or recalibrator, fitted to all the val rows


def compare(
    logits: ArrayLike | MultiLabel | Continuous,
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
    level: float | None = None,
    seed: int = 0,
) -> Compared:
    """Fit calibrators, score them on other rows, and recommend one by cross-validation.

    Args:
        logits: (N, K) outputs for rows that the network was not trained on, or (N,) for class 1
            of two. They may be probabilities. For a regression, give a `GaussianMixture`,
            `Warped`, `Quantiles` or `Samples`.
        labels: (N,) true classes, or targets. With several labels to a row, (N, K) of 0 and 1.
        classes: (K,) labels of the columns, if not 0 … K − 1 or the labels in sorted order.
        split: (N,) of "train", "val" and "test". Without it the rows are halved at random.
        groups: (N,). A group's rows stay on one side of each split and fold.
        settings: By method, as in {"mfvilr": {"hidden": [32]}}.
        costs: (actions, K) losses, which add the metric `expected_cost`.
        level: Of the central interval at which a regression is scored.
    """
    import pandas as pd

    columns = Columns(binary=True, group=None if groups is None else "groups", level=level)
    given = {"split": split, "groups": groups, "sample_weight": sample_weight}
    roles = {name: as_array(values) for name, values in given.items() if values is not None}
    rows: Predicted
    if isinstance(logits, Continuous):
        if costs is not None or classes is not None:
            raise InputError("a regression has no `costs` or `classes`. Remove them.")
        rows = _forecasts(logits, as_targets(labels, len(logits)), roles, columns)
    elif level is not None:
        raise InputError("`level` is for a regression, and these are a classifier's. Remove it.")
    elif isinstance(logits, MultiLabel) or has_several(as_array(labels)):
        if costs is not None:
            raise InputError("`costs` are for one class to a row. Remove them.")
        scores, kind = as_label_scores(logits, "probs")
        arrays: dict[str, Any] = {"logits": scores.log_odds, "labels": as_array(labels)} | roles
        log_odds = outputs_of_arrays(arrays, replace(columns, multi_label=True), labelled=True)
        rows = replace(log_odds, kind=kind)
    else:
        rows, classes = _outputs(as_array(logits), as_array(labels), classes, roles, columns)
    require_plausible(rows, is_named=True)
    task, asked = task_of(rows), [methods] if isinstance(methods, str) else methods
    catalogue, names = chosen_methods(asked, recipe, task)
    if strangers := sorted(settings.keys() - set(names)):
        raise unknown("method", strangers[0], names)
    makers = factories(catalogue, {n: settings.get(n, {}) for n in names}, recipe, seed, task)
    losses = None if costs is None else np.asarray(costs, float)
    found = compare_rows("", partition(rows, seed), makers, catalogue, folds, losses, seed)
    for message in found.warnings:
        warnings.warn(message, stacklevel=2)
    if found.model and classes is not None:
        found.model.classes_ = as_array(classes)
    return Compared(pd.DataFrame(found.records()), found.recommended, found.model)


def _outputs(
    scores: np.ndarray, y: np.ndarray, classes: Any, roles: dict[str, Any], columns: Columns
) -> tuple[Predicted, ArrayLike | None]:
    """The rows, and the labels of their columns in the type that the user has them in."""
    kind: Kind = "logits"
    if scores.ndim <= 2:
        kind = kind_of(matrix := as_scores(scores))
        if UNLABELLED not in y.tolist():
            matrix = matrix if matrix.shape[1] > 1 else as_logits(matrix, kind)
            classes, _ = classes_and_positions(matrix, y, classes)
    named = {} if classes is None else {"classes": as_array(classes)}
    return outputs_of_arrays({kind: scores, "labels": y} | named | roles, columns, True), classes


def _forecasts(
    prediction: Continuous, y: np.ndarray, roles: dict[str, Any], columns: Columns
) -> Predicted:
    cells: dict[str, Any] = {}
    for name, values in roles.items():
        cells |= array_columns(name, as_column(values, len(y), name), len(y))
    rows = Forecasts(layout=layout_of(prediction, columns.level), prediction=prediction, labels=y)
    return with_roles(rows, Sheet(cells, "row", range(len(y))), columns)

"""The one way to fit a model to a table, and to predict a split's test rows."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from time import perf_counter
from typing import Any

import numpy as np

from calibrant.data import Table
from calibrant.data.predictions import Logits, Mixtures
from calibrant.data.splits import Indices, table_split
from calibrant.errors import InputError, NumericalFailure
from calibrant.missing import require_no_gaps
from calibrant.runtime.checkpointing import Checkpoints, checkpointed_in


@dataclass(frozen=True)
class SplitFit:
    model: Any
    fit_seconds: float
    predictions: dict[str, Logits | Mixtures]  # of the test rows, by predictor
    predict_seconds: dict[str, float]


class SplitStack:
    """One model's fits to several splits. If it can, it makes them all when asked for the first."""

    def __init__(self, splits: Sequence[int]) -> None:
        self.splits = splits
        self.fits: dict[int, Any] | None = None
        self.seconds_each = 0.0

    def fitted(self, model: Any, table: Table, split: int) -> Any:
        """`model` fitted to that split, or None if it is to be fitted alone."""
        if self.fits is None and hasattr(adapted_to(model, table), "fit_as_stack"):
            started, trains = perf_counter(), [table_split(table, s)[0] for s in self.splits]
            fits = model.fit_as_stack(table.inputs, table.targets, trains)
            self.fits = dict(zip(self.splits, fits, strict=False))
            self.seconds_each = (perf_counter() - started) / len(self.splits)
        return self.fits[split].set_params(seed=model.seed) if self.fits else None


def fit_split(
    table: Table,
    make: Callable[[], Any],
    predictors: Mapping[str, Callable[[], Any]],
    split: int,
    stack: SplitStack | None = None,
    checkpoints: Checkpoints | None = None,
) -> SplitFit:
    """Fit once on the split's training rows, and let each predictor predict the test rows."""
    if table.is_test is not None and split != 1:
        raise NumericalFailure("the test set is fixed, so this split would only repeat the first")
    train, test = table_split(table, split)
    if stack and (model := stack.fitted(make(), table, split)):
        fit = SplitFit(model, stack.seconds_each, {}, {})
    else:
        started = perf_counter()
        with checkpointed_in(checkpoints):
            model = fitted_to(make(), table, train)
        earlier = checkpoints.earlier_seconds if checkpoints else 0
        fit = SplitFit(model, earlier + perf_counter() - started, {}, {})
    for name, make_predictor in predictors.items():
        predictor = with_fit_of(model, adapted_to(make_predictor(), table))
        started = perf_counter()
        fit.predictions[name] = _predictions(predictor, table, test)
        fit.predict_seconds[name] = perf_counter() - started
    return fit


def fitted_to(model: Any, table: Table, rows: Indices) -> Any:
    model, options = adapted_to(model, table), {}
    require_no_gaps(model, table.inputs)
    for name in {"groups", "times"} & inspect.signature(model.fit).parameters.keys():
        if (values := getattr(table, name)) is not None:
            options[name] = values[rows]
    model.fit(table.inputs[rows], table.targets[rows], **options)
    return model


def with_fit_of(fitted: Any, predictor: Any) -> Any:
    """`predictor`, given all that `fitted` learned. That is how petgp predicts from batgp's fit."""
    vars(predictor).update(vars(fitted))
    return predictor


def adapted_to(model: Any, table: Table) -> Any:
    """The model for the table's task and columns. A plug-in's may know of neither."""
    for name in ("unscaled", "dates", "timeless"):
        if hasattr(model, name) and not getattr(model, name):
            setattr(model, name, getattr(table, name))
    if not table.classes:
        return model
    if not hasattr(model, "as_classifier"):
        raise InputError(
            f"{type(model).__name__} cannot classify. Give it `as_classifier(n_classes)`, or use "
            "it for regression only."
        )
    return model.as_classifier(n_classes=len(table.classes))


def _predictions(model: Any, table: Table, test: Indices) -> Logits | Mixtures:
    distribution, truth = model.predict_distribution(table.inputs[test]), table.targets[test]
    if table.classes:
        splits = np.full(len(test), "test")
        groups = None if table.groups is None else table.groups[test]
        return Logits(test, splits, truth.astype(np.int64), distribution.log_probs, groups)
    return Mixtures(test, truth.astype(np.float64), distribution)

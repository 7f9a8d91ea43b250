import inspect
import warnings
from collections.abc import Callable, Sequence
from time import perf_counter
from typing import Any

import numpy as np

from calibrant.data import Table
from calibrant.data.predictions import Logits, Mixtures
from calibrant.data.splits import Rows, table_split
from calibrant.errors import InputError
from calibrant.experiments.stages import Outcome, learned_numbers
from calibrant.runtime.checkpointing import Checkpoints, offering


class Together:
    """One model's fits to several splits. If it can, it makes them all when asked for the first."""

    def __init__(self, splits: Sequence[int]) -> None:
        self.splits = splits
        self.fits: dict[int, Any] | None = None
        self.seconds_each = 0.0

    def fitted(self, model: Any, table: Table, split: int) -> Any:
        """`model` fitted to that split, or None if it is to be fitted alone."""
        if self.fits is None and hasattr(suited(model, table), "_fit_together"):
            started, trains = perf_counter(), [table_split(table, s)[0] for s in self.splits]
            fits = model._fit_together(table.inputs, table.targets, trains)
            self.fits = dict(zip(self.splits, fits, strict=False))
            self.seconds_each = (perf_counter() - started) / len(self.splits)
        return self.fits[split].set_params(seed=model.seed) if self.fits else None


def fit_gp(
    table: Table,
    *,
    method: Callable[[], Any],
    predictors: dict[str, Callable[[], Any]],
    split: int,
    checkpoints: Checkpoints | None = None,
    together: Together | None = None,
) -> Outcome:
    """Fit once on the split's training rows, and let each predictor predict the test rows."""
    if table.is_test is not None and split != 1:
        message = "Every split has the same test set. Register the data set with fixed_test=True."
        warnings.warn(message, stacklevel=1)
    train, test = table_split(table, split)
    if together and (model := together.fitted(method(), table, split)):
        seconds = together.seconds_each
    else:
        started = perf_counter()
        with offering(checkpoints):
            model = fitted_to(method(), table, train)
        seconds = perf_counter() - started + (checkpoints.earlier_seconds if checkpoints else 0)
    found = learned_numbers(model) | {"fit_seconds": seconds}
    # For the figures that look inside a fit. A plug-in's may not be one that can be saved.
    is_ours = type(model).__module__.startswith("calibrant.gp.")
    files = {"model.safetensors": model} if is_ours else {}
    for name, make_predictor in predictors.items():
        predictor = suited(make_predictor(), table)
        vars(predictor).update(vars(model))  # its settings are the same, and now its fit is too
        started = perf_counter()
        files[f"{name}.parquet"] = _predictions(predictor, table, test)
        found[f"{name}_predict_seconds"] = perf_counter() - started
    return Outcome(files, found)


def fitted_to(model: Any, table: Table, rows: Rows) -> Any:
    model, options = suited(model, table), {}
    if table.groups is not None and "groups" in inspect.signature(model.fit).parameters:
        options["groups"] = table.groups[rows]
    model.fit(table.inputs[rows], table.targets[rows], **options)
    return model


def suited(model: Any, table: Table) -> Any:
    """The model for the table's task and columns. A plug-in's may know of neither."""
    if hasattr(model, "unscaled") and not model.unscaled:
        model.unscaled = table.unscaled
    if not table.classes:
        return model
    if not hasattr(model, "as_classifier"):
        raise InputError(
            f"{type(model).__name__} cannot classify. Give it `as_classifier(n_classes)`, or use "
            "it for regression only."
        )
    return model.as_classifier(n_classes=len(table.classes))


def _predictions(model: Any, table: Table, test: Rows) -> Logits | Mixtures:
    distribution, truth = model.predict_distribution(table.inputs[test]), table.targets[test]
    if table.classes:
        splits = np.full(len(test), "test")
        return Logits(test, splits, truth.astype(np.int64), distribution.log_probs)
    return Mixtures(test, truth.astype(np.float64), distribution)

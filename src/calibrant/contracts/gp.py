"""The contract of a GP model."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from calibrant.contracts import samples
from calibrant.contracts.base import Contract, Remark, clause
from calibrant.contracts.checks import (
    case,
    reloaded,
    require,
    require_same,
    require_shape,
    require_type,
)
from calibrant.errors import InputError
from calibrant.experiments.fit_table import adapted_to, fit_split, fitted_to
from calibrant.metrics import Categorical, GaussianMixture, Ranged, Warped
from calibrant.numerics import Floats


class GpContract(Contract):
    brief = {"epochs": 5, "inducing": 8}

    @cached_property
    def fitted(self) -> Any:
        return self._fit()

    @clause(
        "it fits, and predicts a distribution for each row",
        "Write `fit(X, y)`, and `predict_distribution(X)` to return a GaussianMixture or a Warped "
        "of calibrant.metrics, with arrays of shape (rows, components).",
        essential=True,
    )
    def predicts(self) -> None:
        inputs = samples.table().inputs[:7]
        prediction = self.fitted.predict_distribution(inputs)
        require_type(prediction, GaussianMixture, Warped, Ranged)
        require_shape(prediction.mean, (len(inputs),))

    @clause(
        "it predicts in the target's units",
        "If `fit` standardises the targets, undo that in the means and in the scales.",
        optional=True,
    )
    def keeps_units(self) -> None:
        median, y = np.median(_quantiles(self.fitted)), samples.table().targets
        require(y.min() < median < y.max(), f"for targets near 100 it predicts {median:.3g}")

    @clause(
        "a seed repeats",
        "Take a setting `seed`, and draw only from a generator that is made from it.",
    )
    def repeats(self) -> None:
        again = self._fit()
        require_same(_quantiles(again), _quantiles(self.fitted), "on a second fit, the quantiles")

    @clause("its inputs stay unchanged", "Work on a copy: write X = X - m, and not X -= m.")
    def leaves_inputs(self) -> None:
        table, original, model = samples.table(), samples.table(), self.method()
        model.fit(table.inputs, table.targets)
        model.predict_distribution(table.inputs)
        require_same(table.inputs, original.inputs, "the caller's inputs")
        require_same(table.targets, original.targets, "the caller's targets")

    @clause(
        "a row's prediction does not depend on its batch",
        "Compute statistics of the rows in `fit`, and use the same draws for every row.",
    )
    def is_row_wise(self) -> None:
        alone, together = _quantiles(self.fitted, slice(3, 4)), _quantiles(self.fitted)
        require_same(alone, together[3:4], "for a row alone, the quantiles", 1e-6)

    @clause(
        "a study can fit it to one column, to repeated rows and to a constant column",
        "Keep the fit in the estimator's attributes. Add jitter to a kernel matrix, and do not "
        "divide by a deviation of 0.",
    )
    def takes_awkward_tables(self) -> None:
        table = samples.table()
        tables = {
            "one column": samples.table(features=1),
            "five distinct rows": replace(table, inputs=table.inputs[np.arange(60) % 5]),
            "a constant column": replace(table, inputs=table.inputs * [1, 1, 0]),
        }
        for description, awkward in tables.items():
            with case(description):
                fit_split(awkward, self.method, {self.entry.name: self.method}, split=1)

    @clause(
        "it can classify",
        "For that, write `as_classifier(n_classes)`, whose estimator predicts a Categorical.",
    )
    def classifies(self) -> None:
        for classes in (2, 3):
            table = samples.table(classes=classes)
            try:
                model = adapted_to(self.method(), table)
            except InputError:
                raise Remark("it is for regression alone") from None
            with case(f"{classes} classes"):
                model.fit(table.inputs, table.targets)
                prediction = model.predict_distribution(table.inputs[:7])
                require_type(prediction, Categorical)
                require_shape(prediction.log_probs, (7, classes))

    @clause(
        "it can be saved and loaded",
        "`calibrant gp --save` needs `get_params`, `state` and `restore`. A study does not.",
        optional=True,
    )
    def is_saved(self) -> None:
        loaded = reloaded(self.fitted)
        require_same(_quantiles(loaded), _quantiles(self.fitted), "once loaded, the quantiles")

    def _fit(self) -> Any:
        table = samples.table()
        return fitted_to(self.method(), table, np.arange(len(table.targets)))


def _quantiles(model: Any, rows: slice = slice(8)) -> Floats:
    """(N, 2), which show both the place and the spread of each prediction."""
    return model.predict_distribution(samples.table().inputs[rows]).quantiles([0.2, 0.8])

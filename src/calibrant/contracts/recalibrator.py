"""The contract of a recalibrator."""

from functools import cached_property
from typing import Any

import numpy as np

from calibrant.contracts.base import Contract, clause
from calibrant.contracts.checks import reloaded, require, require_same, require_shape
from calibrant.metrics import GaussianMixture

LEVELS, ROWS = [0.1, 0.5, 0.9], 200


class RecalibratorContract(Contract):
    @clause(
        "it gives finite quantiles that rise with their level",
        "Have `recalibrate` return (rows, levels), sorted along each row.",
        essential=True,
    )
    def gives_quantiles(self) -> None:
        quantiles = self._fit.quantiles(self._given, LEVELS)
        require_shape(quantiles, (ROWS, len(LEVELS)))
        require(np.isfinite(quantiles).all(), "some are NaN or inf")
        require((np.diff(quantiles) >= 0).all(), "some fall")

    @clause("it is the same once saved", "Keep only numbers, text and arrays in its attributes.")
    def survives_saving(self) -> None:
        first, second = (f.quantiles(self._given, LEVELS) for f in (self._fit, reloaded(self._fit)))
        require_same(first, second, "once loaded, a quantile")

    @cached_property
    def _given(self) -> GaussianMixture:
        return GaussianMixture(np.ones(1), np.linspace(-3, 3, ROWS)[:, None], np.ones(1))

    @cached_property
    def _fit(self) -> Any:
        targets = self._given.mean + 2 * np.random.default_rng(0).normal(size=ROWS)
        return self.method(levels=LEVELS).fit(self._given, targets)

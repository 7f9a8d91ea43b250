"""The contract of a metric."""

import pickle
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from calibrant.contracts.base import Contract, clause
from calibrant.contracts.checks import case, require, require_same
from calibrant.contracts.samples import overconfident
from calibrant.metrics import Categorical, GaussianMixture, Warped

Example = tuple[str, Categorical | GaussianMixture | Warped, NDArray]  # with its true values


class MetricContract(Contract):
    @property
    def method(self) -> Callable[..., Any]:
        """A study passes a metric its two arguments, and no settings."""
        return self.entry.load()

    @clause(
        "it gives one finite number for each prediction of its family",
        "Take (prediction, truth) and return a float. Use only what all those predictions have, "
        "or register it with a narrower `family`.",
        essential=True,
    )
    def gives_a_number(self) -> None:
        for description, prediction, truth in self._examples():
            with case(description):
                value = self._value(prediction, truth)
                require(np.isfinite(value), f"it gave {value}")

    @clause("it repeats", "Draw from a generator with a fixed seed, made anew in each call.")
    def repeats(self) -> None:
        first, second = ([self._value(*pair) for _, *pair in self._examples()] for _ in range(2))
        require_same(first, second, "on a second call, the value")

    @clause("its arguments stay unchanged", "Work on a copy, since the next metric gets them too.")
    def leaves_arguments(self) -> None:
        for description, prediction, truth in self._examples():
            # Its fields alone, since a prediction may cache what it has computed.
            arguments = [*vars(prediction).values(), truth]
            before = pickle.dumps(arguments)
            with case(description):
                self._value(prediction, truth)
                require(pickle.dumps(arguments) == before, "it changed them")

    @clause(
        "one row, and confident errors, give a number",
        "Allow for empty bins and for probabilities of 0. Infinity is a valid score; NaN is not.",
    )
    def takes_extremes(self) -> None:
        for manner, examples in (
            ("one row", self._examples(rows=1)),
            ("confident errors", self._examples(sharpness=1e4)),
        ):
            for description, prediction, truth in examples:
                with case(f"{manner} of {description}"):
                    require(not np.isnan(self._value(prediction, truth)), "it gave NaN")

    def _value(self, prediction: Any, truth: Any) -> float:
        value = self.method(prediction, truth)
        require(np.ndim(value) == 0, f"it gave the shape {np.shape(value)}, not one number")
        return float(value)

    def _examples(self, rows: int = 50, sharpness: float = 1) -> Iterator[Example]:
        family = self.entry.family
        for classes in {"binary": [2], "regression": []}.get(family, [2, 5]):
            z, y = overconfident(rows, classes)
            yield f"a Categorical of {classes} classes", Categorical.from_logits(sharpness * z), y
        if family in ("regression", "any"):
            random, knots = np.random.default_rng(0), np.linspace(-10, 10, 101)
            means, scales = random.normal(size=(rows, 2)), np.full((rows, 2), 1 / sharpness)
            targets = means[:, 0] + random.normal(size=rows)
            mixture = GaussianMixture(np.full((rows, 2), 0.5), means, scales)
            yield "a GaussianMixture", mixture, targets
            yield "a Warped", Warped(mixture, knots, np.sinh(knots)), np.sinh(targets)

"""The model that ignores its inputs, which every other must beat."""

from typing import ClassVar

import numpy as np

from calibrant.estimators import Classifier, Examples
from calibrant.metrics import Categorical, GaussianMixture
from calibrant.numerics import Floats
from calibrant.registry import register
from calibrant.regression.base import StandardisedRegressor


class ConstantClassifier(Classifier):
    """The classes' rates, by Laplace's rule."""

    regressor_name: ClassVar[str] = "constant"

    def _learn(self, examples: Examples) -> None:
        self.counts_ = np.bincount(examples.y, minlength=len(self.classes_)) + 1

    def _predict(self, X: Floats) -> Categorical:
        return Categorical.from_logits(np.tile(np.log(self.counts_), (len(X), 1)))

    def _takes_gaps(self) -> bool:
        return True


@register("gp", "constant", family="rival", title="The same prediction for every row")
class ConstantRegressor(StandardisedRegressor):
    """A Gaussian with the targets' mean and deviation."""

    _classifier = ConstantClassifier

    def _learn(self, examples: Examples) -> None:
        """Standardising the targets has done it."""

    def _predict(self, X: Floats) -> GaussianMixture:
        return GaussianMixture(np.ones((len(X), 1)), np.zeros(1), np.ones(1))

    def _takes_gaps(self) -> bool:
        return True

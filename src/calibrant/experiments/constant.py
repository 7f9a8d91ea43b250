"""The model that ignores its inputs, which every other must beat."""

from typing import Self

import numpy as np
from numpy.typing import NDArray

from calibrant.metrics import Categorical, GaussianMixture

CONSTANT = "constant"


class Constant:
    """A Gaussian with the targets' mean and deviation, or the classes' rates by Laplace's rule."""

    def __init__(self, n_classes: int = 0) -> None:
        self.n_classes = n_classes

    def as_classifier(self, n_classes: int) -> Self:
        return type(self)(n_classes)

    def fit(self, X: NDArray, y: NDArray) -> Self:
        self.targets_ = y
        return self

    def predict_distribution(self, X: NDArray) -> Categorical | GaussianMixture:
        y, each_row = self.targets_, np.ones((len(X), 1))
        if self.n_classes:
            counts = np.bincount(y, minlength=self.n_classes) + 1
            return Categorical.from_logits(each_row * np.log(counts))
        size = np.abs(y).max() or 1.0  # or squares could overflow
        deviation = size * ((y / size).std(ddof=1) or 1e-3)
        return GaussianMixture(each_row, each_row * size * (y / size).mean(), each_row * deviation)

"""Scores of predictive distributions, in float64. NumPy only.

Shapes throughout the package: N rows, K classes, D features, M inducing points, S samples,
Q quadrature nodes and C mixture components.
"""

from calibrant.metrics.distributions import Categorical, GaussianMixture
from calibrant.metrics.scores import accuracy, brier, ece, mce, nll, rmse

__all__ = ["Categorical", "GaussianMixture", "accuracy", "brier", "ece", "mce", "nll", "rmse"]

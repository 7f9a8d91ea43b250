"""Scores of predictive distributions, in float64. NumPy only.

Shapes throughout the package: N rows, K classes, D features, M inducing points, S samples,
Q quadrature nodes and C mixture components.
"""

from calibrant.metrics.calibration import (
    ece_classwise,
    ece_equal_mass,
    ece_floor,
    ece_positive,
    ece_smooth,
    mmce,
)
from calibrant.metrics.continuous import GaussianMixture, Warped
from calibrant.metrics.decomposition import (
    brier_calibration,
    brier_refinement,
    nll_calibration,
    nll_refinement,
)
from calibrant.metrics.distributions import Categorical
from calibrant.metrics.intervals import Estimate, bootstrap
from calibrant.metrics.published import brier_thesis, mce_thesis
from calibrant.metrics.quantiles import Quantiles, Samples
from calibrant.metrics.regression import (
    coverage,
    crps,
    interval_score,
    pinball,
    quantile_calibration,
    quantile_error,
    rmse,
    width,
)
from calibrant.metrics.scores import accuracy, brier, ece, expected_cost, mce, nll, unfamiliar_auroc

__all__ = [
    "Categorical", "Estimate", "GaussianMixture", "Quantiles", "Samples", "Warped", "accuracy",
    "bootstrap", "brier", "brier_calibration", "brier_refinement", "brier_thesis", "coverage",
    "crps", "ece", "ece_classwise", "ece_equal_mass", "ece_floor", "ece_positive", "ece_smooth",
    "expected_cost", "interval_score", "mce", "mce_thesis", "mmce", "nll", "nll_calibration",
    "nll_refinement", "pinball", "quantile_calibration", "quantile_error", "rmse",
    "unfamiliar_auroc", "width",
]  # fmt: skip

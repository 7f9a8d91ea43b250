"""Scores of predictive distributions, in float64.

Shapes throughout the package: N rows, K classes, D features, M inducing points, S samples,
Q quadrature nodes and C mixture components.

SciPy's submodules are slow to load, and scoring a classifier needs none. So they are reached
through `import scipy`, which loads each at its first use.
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
from calibrant.metrics.faults import calibration_p
from calibrant.metrics.intervals import Estimate, bootstrap
from calibrant.metrics.multilabel import MultiLabel
from calibrant.metrics.quantiles import Quantiles, Samples
from calibrant.metrics.ranged import Ranged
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
from calibrant.metrics.scores import (
    accuracy,
    auc,
    brier,
    brier_thesis,
    ece,
    expected_cost,
    mce,
    mce_thesis,
    nll,
    unfamiliar_auroc,
)
from calibrant.metrics.verdicts import Verdict, verdict

__all__ = [
    "Categorical", "Estimate", "GaussianMixture", "MultiLabel", "Quantiles", "Ranged", "Samples",
    "Verdict", "Warped", "accuracy", "auc", "bootstrap", "brier", "brier_calibration",
    "brier_refinement", "brier_thesis", "calibration_p", "coverage", "crps", "ece", "ece_classwise",
    "ece_equal_mass", "ece_floor", "ece_positive", "ece_smooth", "expected_cost", "interval_score",
    "mce", "mce_thesis", "mmce", "nll", "nll_calibration", "nll_refinement", "pinball",
    "quantile_calibration", "quantile_error", "rmse", "unfamiliar_auroc", "verdict", "width",
]  # fmt: skip

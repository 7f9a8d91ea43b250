"""A calibrator. Try it with `calibrant check examples/bias_corrected.py`."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from calibrant import register
from calibrant.calibrators import Calibrator, Rows


@register("calibrator", "bcts", family="scaling")
class BiasCorrectedTemperatureScaling(Calibrator):
    """softmax(z / T + b), with a bias for each class (Alexandari et al. 2020).

    The held-out NLL is convex in 1/T and b.
    """

    def learn(self, held_out: Rows, train: Rows | None) -> None:
        logits, labels = held_out  # (N, K) and (N,)
        rows, classes = logits.shape
        unit = logits.std(axis=1).mean() or 1.0  # so that their scale does not slow the search
        z, is_label = logits / unit, labels[:, None] == np.arange(classes)

        def nll_and_gradient(theta: np.ndarray) -> tuple[float, np.ndarray]:
            log_p = log_softmax(theta[0] * z + theta[1:], axis=1)
            error = (np.exp(log_p) - is_label) / rows
            return -log_p[is_label].mean(), np.r_[(error * z).sum(), error.sum(axis=0)]

        start, bounds = np.r_[1.0, np.zeros(classes)], [(1e-6, None)] + [(None, None)] * classes
        best = minimize(nll_and_gradient, start, jac=True, bounds=bounds, tol=1e-12)
        # Attributes that end in "_" are what is saved.
        self.temperature_, self.bias_ = unit / best.x[0], best.x[1:]

    def recalibrate(self, logits: np.ndarray) -> np.ndarray:
        return logits / self.temperature_ + self.bias_

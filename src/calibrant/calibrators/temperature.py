"""Temperature scaling."""

import warnings

import numpy as np
from scipy.optimize import brentq
from scipy.special import softmax

from calibrant.calibrators.base import Calibrator, Rows
from calibrant.metrics.distributions import Floats
from calibrant.registry import register

# The search for T spans this factor either side of the logits' own spread.
SEARCH_FACTOR = 1e4


@register("calibrator", "ts", family="scaling")
class TemperatureScaling(Calibrator):
    """softmax(z / T), with the T that minimises the held-out NLL (Guo et al. 2017).

    The NLL is convex in β = 1/T, so both recipes find the one root of its slope,
    (1/N) Σₙ (E_softmax(βzₙ)[zₙ] − zₙ,yₙ).
    """

    def learn(self, held_out: Rows, train: Rows | None) -> None:
        z, y = held_out
        margins = z - z[np.arange(len(y)), y, None]
        spread = float(np.ptp(z, axis=1).mean())
        if spread == 0:  # every T gives the same predictions
            self.temperature_, self.converged_ = 1.0, True
            return

        def slope(log_t: float) -> float:
            return float((softmax(margins / np.exp(log_t), axis=1) * margins).sum())

        # The range always holds T = 1, so that a fit never raises the NLL of its own rows.
        coldest = np.log(min(spread / SEARCH_FACTOR, 1))
        hottest = np.log(max(spread * SEARCH_FACTOR, 1))
        self.converged_ = slope(hottest) < 0 < slope(coldest)
        if self.converged_:
            self.temperature_ = float(np.exp(brentq(slope, coldest, hottest, xtol=1e-13)))
        elif margins.max() <= 0:
            self.temperature_ = 1.0
            warnings.warn(
                "No calibration row is misclassified, so the NLL has no minimum and T stays 1. "
                "Calibrate on more rows.",
                stacklevel=3,
            )
        else:
            self.temperature_ = float(np.exp(hottest if slope(hottest) >= 0 else coldest))
            warnings.warn(
                f"T reached its limit of {self.temperature_:.3g}. Are the logits no better than "
                "chance? Check that the labels follow the order of the columns.",
                stacklevel=3,
            )

    def recalibrate(self, logits: Floats) -> Floats:
        return logits / self.temperature_

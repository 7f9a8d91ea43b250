"""What the regressors beyond the GPs share: standardised targets, and a least scale."""

import numpy as np
from numpy.typing import NDArray

from calibrant.estimators import Regressor
from calibrant.metrics import GaussianMixture
from calibrant.numerics import Floats

TIED_WIDTH = 0.1  # of the targets' deviation: the least scale, were all of them tied at one value


class StandardisedRegressor(Regressor):
    """It sees standardised targets, and its `_predict` gives a `GaussianMixture` of those."""

    def _distribution(self, X: Floats) -> GaussianMixture:
        return self._in_units(super()._distribution(X))

    def _in_units(self, found: GaussianMixture) -> GaussianMixture:
        unit = self.target_unit_
        return GaussianMixture(
            found.weights, self.target_centre_ + unit * found.means, unit * found.scales
        )

    def _coded(self, y: NDArray) -> Floats:
        targets = super()._coded(y)
        size = np.abs(targets).max() or 1.0  # or squares could overflow
        self.target_centre_ = float(size * (targets / size).mean())
        self.target_unit_ = float(size * ((targets / size).std(ddof=1) or 1e-3))
        coded = (targets - self.target_centre_) / self.target_unit_
        self.least_scale_ = least_scale(coded)
        return coded


def least_scale(y: Floats) -> float:
    """For standardised targets. On ties a narrower Gaussian would lower the NLL without limit.

    It is half the usual gap between values, at which the densities on a grid sum to about 1 / gap.
    """
    values, counts = np.unique(y, return_counts=True)
    gap = np.median(np.diff(values)) if len(values) > 1 else 1.0
    return float(max(gap / 2, TIED_WIDTH * (counts.max() - 1) / len(y), 1e-4))

"""What `auto` saved until version 3 of the format: whole models, and how to mix them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import logsumexp

from calibrant.metrics import Categorical, GaussianMixture
from calibrant.numerics import Floats
from calibrant.regression.stack.models import unfitted
from calibrant.regression.stack.spread import pooled


@dataclass
class Former:
    auto: Any

    def __call__(self, X: Floats) -> Categorical | GaussianMixture:
        found = [fit.predict_distribution(X) for fit in self._fits]
        if isinstance(found[0], Categorical):
            shares = np.array([*self.auto.shares_.values()])[:, None, None]
            return Categorical.from_logits(logsumexp([f.log_probs for f in found], 0, shares))
        shares, stretches, apart = self.auto.pool_
        centre, floor = (shares @ [each.mean for each in found])[:, None], self.auto.least_scale_
        for number, (each, stretch) in enumerate(zip(found, stretches, strict=True)):
            own = each.mean[:, None]
            means = centre + apart * (own - centre) + stretch * (each.means - own)
            scales = np.maximum(stretch * each.scales, each.scales.clip(max=floor))
            found[number] = GaussianMixture(each.weights, means, scales)
        return pooled(found, shares)

    @cached_property
    def _fits(self) -> list[Any]:
        auto, classes = self.auto, len(getattr(self.auto, "classes_", ()))
        fits = [unfitted(member, auto.seed, classes) for member in auto.members_]
        for fit, state in zip(fits, auto.fits_, strict=True):
            fit.restore(state)
        return fits

"""How much evidence calibration rows hold, if those of a group are alike."""

import numpy as np
from numpy.typing import NDArray

from calibrant.numerics import Floats, Labels


def rows_per_evidence(x: Floats, errors: Floats, w: Floats, groups: NDArray) -> float:
    """How many of the rows are worth one independent row: a design effect (Rao and Scott 1981).

    It is the factor by which the groups raise the variance of the evidence for a bias or for a
    slope, given logits x and errors y − p (N, K). A few groups show that only roughly, so a group's
    rows that have equal logits are also taken together. Copies therefore add nothing.
    """
    names, units = np.unique(groups, return_inverse=True)
    if len(names) == len(groups):
        return 1.0
    ties = np.unique(np.c_[units, x], axis=0, return_inverse=True)[1]
    effects = [1.0]
    for slopes in (errors, np.vecdot(errors, x)[:, None]):
        terms = w[:, None] * (slopes - np.average(slopes, axis=0, weights=w))
        if (if_independent := _variance(terms, np.arange(len(w)))) > 1e-12:
            effects += [_variance(terms, each) / if_independent for each in (units, ties)]
    return max(effects)


def is_clearly_positive(values: Floats, w: Floats, groups: NDArray) -> bool:
    """Whether the mean of `values` (N,) is a standard error above 0, going by whole groups."""
    terms = w * (values - np.average(values, weights=w))
    units = np.unique(groups, return_inverse=True)[1]
    return bool(w @ values > np.sqrt(_variance(terms[:, None], units)))


def _variance(terms: Floats, units: Labels) -> float:
    """Of the sum of centred terms (N, K), over all K, if the units (N,) are independent."""
    totals = np.zeros((count := units.max() + 1, terms.shape[1]))
    np.add.at(totals, units, terms)
    return float((totals**2).sum() * count / max(count - 1, 1))

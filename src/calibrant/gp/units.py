"""The units in which a GP sees its data."""

import numpy as np
from numpy.typing import NDArray
from sklearn.preprocessing import StandardScaler


def centres_and_units(columns: NDArray[np.float64]) -> tuple[NDArray, NDArray]:
    """(D,) means and deviations of (N, D). A constant column's unit is about its own size."""
    # Dividing by a power of two is exact, and keeps the squares from overflowing or vanishing.
    sizes = np.ldexp(1.0, np.frexp(np.abs(columns).max(axis=0))[1] - 1)
    scaler = StandardScaler().fit(columns / sizes)
    return sizes * scaler.mean_, sizes * scaler.scale_

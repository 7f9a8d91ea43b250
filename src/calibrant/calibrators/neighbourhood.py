"""A Matérn Gaussian process over points, in a finite basis.

A process with kernel k and inducing points Z is φ(x) · w, for φ(x) = k(x, Z) k(Z, Z)^(−1/2) and
w ~ N(0, σ²I). Only the leading eigenvectors of k(Z, Z) are kept, which are its smoothest functions.
"""

from typing import NamedTuple, Self

import numpy as np

from calibrant.numerics import Floats


class Neighbourhood(NamedTuple):
    inducing: Floats  # (M, D)
    root: Floats  # (M, rank): k(Z, Z)^(−1/2)

    @classmethod
    def of(cls, inducing: Floats, rank: int) -> Self:
        values, vectors = leading(matern(distances(inducing, inducing)), rank)
        # In the layout in which they are saved, so that a reloaded fit rounds in the same way.
        return cls(*(np.array(a, order="C") for a in (inducing, vectors / np.sqrt(values))))

    def features(self, x: Floats) -> Floats:
        """φ (N, rank), of points (N, D)."""
        return matern(distances(x, self.inducing)) @ self.root


def matern(distance: Floats) -> Floats:
    """The Matérn 3/2 kernel."""
    scaled = np.sqrt(3) * distance
    return (1 + scaled) * np.exp(-scaled)


def distances(a: Floats, b: Floats) -> Floats:
    """(N, M), between the rows of (N, D) and (M, D)."""
    squared = (-2 * a) @ b.T
    squared += np.vecdot(a, a)[:, None]
    squared += np.vecdot(b, b)
    return np.sqrt(squared.clip(0) + 1e-8)  # rounding would show through the root's cusp at 0


def leading(gram: Floats, most: int) -> tuple[Floats, Floats]:
    """The largest eigenvalues that stand clear of rounding, and their vectors."""
    values, vectors = np.linalg.eigh(gram)
    kept = np.flatnonzero(values > 1e-6 * values[-1])[::-1][:most]
    return values[kept], vectors[:, kept]

"""Matrices over a softmax regression's weights, with a block for each class and one that is shared.

They stand for its Hessian and for the inverse, in `multinomial`.
"""

from dataclasses import dataclass

import numpy as np

from calibrant.numerics import Floats


@dataclass(frozen=True)
class Dense:
    """B symmetric matrices."""

    entries: Floats  # (B, size, size)

    def inverse(self, precision: Floats) -> "Dense":
        """(self + diag precision)⁻¹, for precisions (B, size)."""
        ridged, along = self.entries.copy(), np.arange(self.entries.shape[1])
        ridged[:, along, along] += _ridge(self.diagonal(), precision)
        return Dense(np.asarray(np.linalg.inv(ridged), float))

    def diagonal(self) -> Floats:
        return self.entries.diagonal(axis1=1, axis2=2)

    def log_determinant(self) -> float:
        return np.linalg.slogdet(self.entries)[1].sum()

    def __call__(self, vectors: Floats) -> Floats:
        return (self.entries @ vectors[..., None])[..., 0]


@dataclass(frozen=True)
class Spiked:
    """B matrices diag d ± uuᵀ, for blocks that are too large to hold or invert."""

    d: Floats  # (B, size)
    u: Floats  # (B, size)
    sign: int = 1

    def inverse(self, precision: Floats) -> "Spiked":
        """By Sherman and Morrison's formula."""
        d = self.d + _ridge(self.diagonal(), precision)
        return Spiked(1 / d, self.u / d / np.sqrt(self._stretch(d)), -self.sign)

    def diagonal(self) -> Floats:
        return self.d + self.sign * self.u**2

    def log_determinant(self) -> float:
        return np.log(self.d).sum() + np.log(self._stretch(self.d)).sum()

    def __call__(self, vectors: Floats) -> Floats:
        return self.d * vectors + self.sign * self.u * np.vecdot(self.u, vectors)[:, None]

    def _stretch(self, d: Floats) -> Floats:
        """(B, 1): det(diag d ± uuᵀ) / det(diag d)."""
        return 1 + self.sign * np.vecdot(self.u, self.u / d)[:, None]


@dataclass(frozen=True)
class Blocks:
    """A block-diagonal matrix."""

    shared: Dense  # one block, which may be empty
    classes: Dense | Spiked

    def covariance(self, precision: Floats) -> "Blocks":
        """(self + diag precision)⁻¹."""
        first, rest = self._split(precision)
        return Blocks(self.shared.inverse(first), self.classes.inverse(rest))

    def diagonal(self) -> Floats:
        return np.append(self.shared.diagonal(), self.classes.diagonal())

    def __call__(self, vector: Floats) -> Floats:
        first, rest = self._split(vector)
        return np.append(self.shared(first), self.classes(rest))

    def _split(self, vector: Floats) -> tuple[Floats, Floats]:
        P = self.shared.entries.shape[1]
        return vector[None, :P], vector[P:].reshape(self.classes.diagonal().shape)


def _ridge(diagonal: Floats, precision: Floats) -> Floats:
    # Without a prior a block may be singular, or nothing but zeros.
    return precision + 1e-8 * diagonal + 1e-8 * (precision == 0)

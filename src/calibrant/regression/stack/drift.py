"""How the target moves with time, beyond what the other inputs say of it."""

from dataclasses import dataclass
from itertools import product
from typing import Self

import numpy as np
from scipy.special import softmax

from calibrant.numerics import Floats
from calibrant.regression.stack.parts import Part

STRETCHES = 48  # of time, whose mean residuals are the data
DRAWS = 64  # of the sizes below, evenly through their posterior
AHEAD = np.geomspace(1e-3, 1e4, 100)  # spans of the training times, at which it is tabulated
# Each term's deviation over that span, as a share of the residuals'. All are equally likely.
SLOPES, WALKS = (0, 0.5, 3), (0.03, 0.1, 0.2, 0.4, 0.8, 1.6, 3.2)
TURNS, SPELLS = (0, 0.3, 2, 10), (0, 0.1, 0.2, 0.4, 0.8)


@dataclass
class Drift(Part):
    """A line, a random walk of its level, another of its slope, and spells that pass.

    It averages over their sizes, so that a trend is carried on only as far as it is sure.
    """

    times: Floats  # (J,)
    means: Floats
    deviations: Floats

    @classmethod
    def fitted(cls, times: Floats, residuals: Floats) -> Self:
        first, span, unit = times.min(), np.ptp(times), residuals.std() or 1.0
        stretch = stretches(times, int(np.clip(len(times) // 4, 2, STRETCHES)))
        counts = np.bincount(stretch)
        u, z = (
            np.bincount(stretch, v) / counts for v in ((times - first) / span, residuals / unit)
        )
        within = np.square(residuals / unit - z[stretch]).sum() / max(1, len(times) - len(z))
        at = np.r_[-AHEAD[::-1], np.linspace(0, 1, 4 * STRETCHES), 1 + AHEAD]
        sizes = np.square([*product([3], SLOPES, WALKS, TURNS, SPELLS)])  # (G, 5)
        noise = (within / counts + sizes[:, 4:] + 1e-6)[..., None] * np.eye(len(u))
        K = np.tensordot(sizes[:, :4], _covariances(u[:, None], u), 1) + noise
        alpha = np.linalg.solve(K, z)
        weights = softmax(-(alpha @ z + np.linalg.slogdet(K)[1]) / 2)
        likely = weights.cumsum().searchsorted((np.arange(DRAWS) + 0.5) / DRAWS)
        across = np.tensordot(sizes[likely, :4], _covariances(at[:, None], u), 1)  # (DRAWS, J, B)
        means = np.einsum("djb,db->dj", across, alpha[likely])
        known = (across @ np.linalg.inv(K[likely]) * across).sum(axis=2)
        left = (sizes[likely, :4] @ _covariances(at, at) - known).clip(0)
        mean, variance = means.mean(axis=0), left.mean(axis=0) + means.var(axis=0)
        return cls(first + span * at, unit * mean, unit * np.sqrt(variance))

    def __call__(self, times: Floats) -> tuple[Floats, Floats]:
        """Its mean and deviation."""
        mean, deviation = (np.interp(times, self.times, v) for v in (self.means, self.deviations))
        return mean, deviation


def stretches(times: Floats, count: int) -> np.ndarray:
    """(N,): the number of each row's stretch. They have about as many different times each."""
    moments, moment = np.unique(times, return_inverse=True)
    return moment * min(count, len(moments)) // len(moments)


def _covariances(a: Floats, b: Floats) -> Floats:
    """(4, …): of a constant, a line, and the two walks, which go both ways from the middle."""
    a, b = np.broadcast_arrays(a - 0.5, b - 0.5)
    near = np.minimum(abs(a), abs(b)) * (a * b > 0)
    return np.array(
        [np.ones_like(a), a * b, near, near**2 * (np.maximum(abs(a), abs(b)) - near / 3) / 2]
    )

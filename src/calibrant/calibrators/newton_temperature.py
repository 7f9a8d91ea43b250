"""A shortcut to the temperature of `ts`. A test holds it to the plain search."""

import numpy as np

from calibrant.numerics import Floats, Labels, row_parts

NEWTON_STEPS = 12


def newtons_temperature(z: Floats, y: Labels, w: Floats) -> float | None:
    """T in a few passes over the rows, or None if the steps do not settle.

    For gaps g = z − max z, the root has Σₙ E[gₙ] = Σₙ gₙ,yₙ. The left side is nearly a power of
    β, with the derivative Σₙ Var[gₙ], so Newton's method takes the logarithm of both.
    """
    top, beta = z.max(axis=1, keepdims=True), 1.0
    observed = (w * (z[np.arange(len(y)), y] - top[:, 0])).sum()
    with np.errstate(all="ignore"):
        for _ in range(NEWTON_STEPS):
            parts = [_moments(z[rows] - top[rows], w[rows], beta) for rows in row_parts(z)]
            expected, variance = np.sum(parts, axis=0)
            step = np.log(observed / expected) * expected / (beta * variance)
            if not np.isfinite(step):
                break
            beta *= np.exp(step.clip(-2, 2))
            if abs(step) < 1e-4:  # which leaves an error of about its square
                return float(1 / beta)
    return None


def _moments(gaps: Floats, w: Floats, beta: float) -> tuple[float, float]:
    """Σₙ E[gₙ] and Σₙ Var[gₙ] under softmax(βg), for gaps g (N, K) of weights w (N,)."""
    odds = beta * gaps
    totals = np.exp(odds, out=odds) @ np.ones(gaps.shape[1])
    means = np.vecdot(odds, gaps) / totals
    odds *= gaps
    return (w * means).sum(), (w * (np.vecdot(odds, gaps) / totals - means**2)).sum()

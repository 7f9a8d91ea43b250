"""Whether outcomes stray from their chances along one direction: a score test.

Row n has one of C outcomes, and scores aₙ (g_c − E g) for outcome c. If the chances are right, the
sum T of the scores has a mean of 0, and a known distribution. A few rare outcomes can decide T, so
its tail comes from a saddlepoint approximation and not from a Gaussian.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from calibrant.numerics import Floats, Labels

MOST_STEPS = 60


class Outcomes(NamedTuple):
    chances: Floats  # (N, C), all positive
    came: NDArray[np.bool_]  # (N, C). A target that lies on a quantile may be any of several.
    weights: Floats  # (N,)
    units: Labels  # (N,): the groups, counted from 0


def departure(outcomes: Outcomes, of_rows: Floats, of_outcomes: Floats) -> tuple[float, float]:
    """Along a (N,) and g (C,): the two-sided p-value, and the effect.

    That is the root mean square of the tilt that would explain T, with T's sign.
    """
    chances, came, w, units = outcomes
    centred = of_outcomes - (chances @ of_outcomes)[:, None]
    scores = of_rows[:, None] * centred
    low = high = np.vecdot(scores, came)
    if came.sum() > len(came):  # each tie gets the benefit of the doubt
        low = scores.min(axis=1, where=came, initial=np.inf)
        high = scores.max(axis=1, where=came, initial=-np.inf)
    if w @ low <= 0 <= w @ high:
        return 1.0, 0.0
    terms = low if w @ low > 0 else high
    total, spread = w @ terms, np.vecdot(chances, centred**2)
    effect = total / math.sqrt((w @ (of_rows**2 * spread)) * (w @ spread))
    counts = w / max(design_effect(terms, w, units), _expected_weight(outcomes, scores))
    return _tail(np.sign(total) * scores, chances, counts, abs(counts @ terms)), effect


def design_effect(terms: Floats, w: Floats, units: Labels) -> float:
    """How much weight it takes to be worth one independent row, for a sum of terms of mean 0.

    That is the ratio of Rao and Scott (1981). The terms are not centred on their own mean, so a
    group whose rows all go as expected shows no independence, and counts once.
    """
    totals = np.bincount(units, w * terms)
    return float(totals @ totals / (w @ terms**2))


def _expected_weight(outcomes: Outcomes, scores: Floats) -> float:
    """The design effect of the weights, had each outcome come as often as its chances say.

    Where one class was sampled sparsely, its few heavy surprises may be missing from these rows.
    """
    chances, came, w, _ = outcomes
    if not np.ptp(w):
        return float(w[0])
    squares = w[:, None] * scores**2
    seen, due = squares * came, (squares * chances).sum(axis=0)
    typical = np.divide(w @ seen, seen.sum(0), np.ones(len(due)), where=seen.any(axis=0))
    return float(typical @ due / due.sum())


def _tail(scores: Floats, chances: Floats, counts: Floats, total: float) -> float:
    """2 P(T ≥ total), by the r* of Barndorff-Nielsen (1986), for rows that occur `counts` times."""
    deviation = math.sqrt(counts @ np.vecdot(chances, scores**2))
    if total < deviation:  # where r* is singular, and nothing is at stake
        return math.erfc(total / deviation / math.sqrt(2))
    s, total = np.ascontiguousarray(scores.T) / deviation, total / deviation
    chances, top = np.ascontiguousarray(chances.T), s.max(axis=0)
    # Newton's method on K′(t) = total, for the cumulant function K, within a bracket.
    t, low, high = min(total, 1.0), 0.0, math.inf
    for _ in range(MOST_STEPS):
        tilted = chances * np.exp(t * (s - top))
        mass = tilted.sum(axis=0)
        means = (tilted * s).sum(axis=0) / mass
        curvature = counts @ ((tilted * (s - means) ** 2).sum(axis=0) / mass) + 1e-300
        gain, slope = t * total - counts @ (np.log(mass) + t * top), total - counts @ means
        u = t * math.sqrt(curvature)
        if abs(slope) < 1e-3 * math.sqrt(curvature):
            break
        low, high = (t, high) if slope > 0 else (low, t)
        t = min(t + slope / curvature, 4 * t)
        t = t if low < t < high else (low + high) / 2
    r = math.sqrt(2 * max(gain, 1e-12))
    # At the end of T's range r* fails, and Chernoff's bound is exact.
    return min(math.erfc((r + math.log(u / r) / r) / math.sqrt(2)), 2 * math.exp(-gain), 1.0)

"""`auto` for a number: a stack of the members' centres, and a pool of shapes around it."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import product
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.special import ndtri, stdtrit

from calibrant.metrics import GaussianMixture
from calibrant.numerics import Floats
from calibrant.regression.base import least_scale
from calibrant.regression.stack.members import Fits, weights_of_centres
from calibrant.regression.stack.parts import Guess, Part, Rows
from calibrant.regression.stack.scales import Warp
from calibrant.regression.stack.spread import (
    BELL,
    BELL_ROWS,
    LEAST_SCALE,
    Histogram,
    Scale,
    gaps_at,
    pooled,
    shares_of,
)

LEAST_SHARE = 0.02  # below which a shape is not worth its components
MOST_WEIGHED = 6000  # rows, on which the pool is fitted
# A member's own distribution is moved that share of the way to the stack's centre, and stretched.
PULLS, STRETCHES = (0, 0.5, 1), (0.8, 1, 1.3, 1.8)
ODDS = np.geomspace(1, 10, 40)[:, None]  # shapes around a mean give 0 too little chance
ZERO_DEPTH = 0.5  # deviations below 0 at which a mass at 0 lies, so that a small doubt keeps it


class Target(NamedTuple):
    """The standardised targets, and what is known of their range."""

    y: Floats  # (N,)
    is_zero: Any  # (N,), if none is negative
    step: float  # between whole numbers, or 0
    log_likelihood: Callable[[GaussianMixture, Any], Floats]  # of the targets at some rows


@dataclass
class NumberStack(Part):
    """t = centre(x) + drift + scale(x) r, in the units of `warp`.

    r is a bell, or a histogram of the held-out rows, or one of those like x. Two more shapes are
    not centred: a histogram of the targets themselves, and any member's own distribution.
    """

    warp: Warp
    members: dict[str, Any]
    weights: Floats  # (M,)
    scale: Scale
    errors: Histogram
    targets: Histogram
    widening: float  # for having few rows or groups to learn the errors from
    moves: dict[str, Any]  # the pull and the stretch of each member's own distribution
    shares: dict[str, float]  # of the shapes
    zero_edge: float = 0.0  # up to which a standardised value is a target of 0
    zero_odds: float = 1.0  # by which the shapes' odds of that are multiplied

    @classmethod
    def fitted(
        cls, fits: Fits, rows: Rows, warp: Warp, drift: Floats, target: Target, units: int
    ) -> tuple[Self, Floats, GaussianMixture]:
        """Y is t less the `drift` (N,). `units` of its rows are independent.

        Also gives the held-out centres (N,), and the distribution of `rows.sample(MOST_WEIGHED)`.
        """
        N, t = len(rows.x), rows.Y[:, 0]
        weights = weights_of_centres(np.hstack([guess.centre for _, guess in fits.values()]), t)
        is_kept = (weights > 0) | [guess.doubt is not None for _, guess in fits.values()]
        guesses = {n: fits[n][1] for n, kept in zip(fits, is_kept, strict=True) if kept}
        centre, doubts = _stacked(guesses, weights[is_kept], drift)
        scale = Scale.fitted(doubts, rows.x, t + drift - centre, units)
        scales = scale(doubts, rows.x)

        seen = rows._replace(x=_seen(rows.x, centre, scales))
        r = (t + drift - centre) / scales
        bins = int(np.clip(N**0.5 * 0.7, 5, 20))
        errors, by_errors = Histogram.fitted(seen._replace(Y=r[:, None]), bins, max(20, N // 300))
        targets, by_targets = Histogram.fitted(
            seen._replace(Y=target.y[:, None]), 3 * bins, max(6, N // 1000), target.is_zero
        )
        _keep_range(targets.overall, target)
        widening = stdtrit(max(units - 4, 3), 0.975) / ndtri(0.975) * (1 + 1 / units) ** 0.5
        members = {name: fits[name][0] for name in guesses}
        fit = cls(warp, members, weights[is_kept], scale, errors, targets, widening, {}, {})

        some = rows.sample(MOST_WEIGHED)
        shapes = fit._shapes(centre[some], scales[some], by_errors[some], by_targets[some])
        likelihoods = {name: target.log_likelihood(each, some) for name, each in shapes.items()}
        for name, guess in guesses.items():
            if guess.mixture:
                own, rival = guess.mixture.take(some), likelihoods["errors nearby"]
                moved = {
                    move: fit._moved(own, centre[some], drift[some], *move)
                    for move in product(PULLS, STRETCHES)
                }
                found = {move: target.log_likelihood(each, some) for move, each in moved.items()}
                best = max(found, key=lambda move: np.logaddexp(found[move], rival).sum())
                fit.moves[name], shapes[name], likelihoods[name] = best, moved[best], found[best]
        prior_rows = np.array([BELL_ROWS if name == "bell" else 2 for name in shapes]) * N / units
        shares = shares_of(np.column_stack([*likelihoods.values()]), prior_rows)
        kept = {n: s for n, s in zip(shapes, shares, strict=True) if s > LEAST_SHARE or n == "bell"}
        fit.shares = {name: float(share / sum(kept.values())) for name, share in kept.items()}
        if target.is_zero.any():
            fit.zero_edge = float(target.y.min() + target.step / 2)
            chances = fit._pooled(shapes, centre[some]).cdf(np.full(len(some), fit.zero_edge))
            totals = (ODDS * chances / (1 + (ODDS - 1) * chances)).sum(axis=1)
            fit.zero_odds = ODDS[np.abs(totals - target.is_zero[some].sum()).argmin()].item()
        return fit, centre, fit._pooled(shapes, centre[some])

    def __call__(self, x: Floats, drift: Floats) -> tuple[Floats, GaussianMixture]:
        """The centres (N,), in the units of `warp`, and the distribution."""
        guesses = {name: member(x) for name, member in self.members.items()}
        centre, doubts = _stacked(guesses, self.weights, drift)
        seen = _seen(x, centre, scales := self.scale(doubts, x))
        by_forests = (each.forest(seen).centre for each in (self.errors, self.targets))
        shapes = self._shapes(centre, scales, *by_forests)
        for name, move in self.moves.items():
            shapes[name] = self._moved(guesses[name].mixture, centre, drift, *move)
        return centre, self._pooled(shapes, centre)

    @property
    def credits(self) -> Floats:
        """(M,): each member's share of the centre."""
        return self.weights / (self.weights.sum() or 1)

    def _shapes(
        self, centre: Floats, scales: Floats, by_errors: Floats, by_targets: Floats
    ) -> dict[str, GaussianMixture]:
        def around(weights: Floats, means: Floats, widths: Floats) -> GaussianMixture:
            s = scales[:, None]
            return self._unwarped(weights, centre[:, None] + s * means, s * widths)

        return {
            "bell": around(*BELL),
            "errors": around(*self.errors.overall),
            "errors nearby": around(by_errors, *self.errors.overall[1:]),
            "targets nearby": GaussianMixture(by_targets, *self.targets.overall[1:]),
        }

    def _moved(
        self, own: Any, centre: Floats, drift: Floats, pull: float, stretch: float
    ) -> GaussianMixture:
        means = own.means + (drift + pull * (centre - drift - own.mean))[:, None]
        return self._unwarped(own.weights, means, stretch * own.scales)

    def _unwarped(self, weights: Floats, means: Floats, scales: Floats) -> GaussianMixture:
        means, scales = self.warp.gaussians(means, scales)
        return GaussianMixture(weights, means, scales.clip(LEAST_SCALE))

    def _pooled(self, shapes: dict[str, GaussianMixture], centre: Floats) -> GaussianMixture:
        middle, w = self.warp.inverse(centre)[:, None], self.widening
        widened = [
            GaussianMixture(each.weights, middle + w * (each.means - middle), w * each.scales)
            if name != "targets nearby"  # which must keep its values
            else each
            for name in self.shares
            for each in [shapes[name]]
        ]
        found = pooled(widened, np.array([*self.shares.values()]))
        if self.zero_odds == 1:
            return found
        more = (self.zero_odds - 1) * found.cdf(np.full(len(found), self.zero_edge))[:, None]
        zeros = GaussianMixture(np.ones_like(more), *self.targets.overall[1:, 0])
        return pooled([found, zeros], np.array([np.ones_like(more), more]) / (1 + more))


def _stacked(guesses: dict[str, Guess], weights: Floats, drift: Floats) -> tuple[Floats, Floats]:
    """The centres (N,), and (N, F) signs of how far each may err."""
    centres = np.hstack([guess.centre for guess in guesses.values()])
    centre = centres @ weights
    discord = np.square(centres - centre[:, None]) @ (weights + 0.02)
    doubts = [guess.doubt for guess in guesses.values() if guess.doubt is not None]
    logs = np.log(np.column_stack([discord**0.5, *doubts]) + 1e-3)
    return centre + drift, np.c_[logs, centre + drift, np.abs(centre + drift)]


def _seen(x: Floats, centre: Floats, scales: Floats) -> Floats:
    """What the histograms' forests split on. The centre comes often, to be tried often."""
    return np.column_stack([x, np.log(scales), *[centre] * (2 + x.shape[1] // 10)])


def _keep_range(overall: Floats, target: Target) -> None:
    """Narrow the runs that hold a single whole number or the zeros. No other may be a spike."""
    _, means, scales = overall
    others = target.y[~target.is_zero]
    scales[:] = scales.clip(target.step / 2 or (least_scale(others) if others.size else 1))
    if target.step:
        steps = (means - target.y[0]) / target.step
        is_single = np.isclose(steps, steps.round(), 0, 1e-6) & (gaps_at(means) < 1.6 * target.step)
        scales[is_single] = target.step / 6
    if target.is_zero.any():
        means[0], scales[0] = means[0] - ZERO_DEPTH, ZERO_DEPTH / 10

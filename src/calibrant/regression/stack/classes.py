"""`auto` for classes: a weighted product of the members' probabilities, mixed with their own."""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import logsumexp

from calibrant.numerics import Floats, log_softmax
from calibrant.regression.stack.members import Fits, weights_of_logits
from calibrant.regression.stack.parts import Part
from calibrant.regression.stack.spread import shares_of

SMOOTHING = 0.02  # what a forest's vote of 0 is taken for, over all the classes
# Of evidence that the product and the linear member start with. Where classes barely overlap, few
# held-out rows are wrong, and the product alone would be too sure.
PRIOR_ROWS = 3
LEAST_SHARE = 1e-3


@dataclass
class ClassStack(Part):
    """p = (1 − Σ sₘ) softmax(Σ wₘ log pₘ + b) + Σ sₘ pₘ, over the members m."""

    members: dict[str, Any]
    weights: Floats  # w (M,)
    biases: Floats  # b (K,)
    sharpness: float  # of the GP's scores, as logits
    shares: dict[str, float] = field(default_factory=dict)  # s, where it is not 0

    @classmethod
    def fitted(cls, fits: Fits, Y: Floats) -> tuple[Self, Floats]:
        """Also gives the held-out log-probabilities (N, K)."""
        sharpness = _sharpness(fits["GP"][1].centre, Y) if "GP" in fits else 1.0
        own = np.array([_log_probs(n, guess.centre, sharpness) for n, (_, guess) in fits.items()])
        weights, biases = weights_of_logits(own, Y)
        likelihoods = (_with_product(own, weights, biases) * Y).sum(axis=2).T
        prior_rows = PRIOR_ROWS * np.array([True, *(name == "linear" for name in fits)])
        _, *found = shares_of(likelihoods, prior_rows).tolist()
        shares = {name: s for name, s in zip(fits, found, strict=True) if s > LEAST_SHARE}
        is_kept = (weights > 0) | (weights == weights.max()) | [name in shares for name in fits]
        members = {name: fits[name][0] for name, kept in zip(fits, is_kept, strict=True) if kept}
        fit = cls(members, weights[is_kept], biases, sharpness, shares)
        return fit, fit._mixed(own[is_kept])

    def __call__(self, x: Floats) -> Floats:
        own = [
            _log_probs(n, member(x).centre, self.sharpness) for n, member in self.members.items()
        ]
        return self._mixed(np.array(own))

    @property
    def credits(self) -> Floats:
        """(M,): each member's own share, and its part of the product's."""
        shares = self._every_share()
        return shares[1:] + shares[0] * self.weights / (self.weights.sum() or 1)

    def _mixed(self, own: Floats) -> Floats:
        every = _with_product(own, self.weights, self.biases)
        return logsumexp(every, axis=0, b=self._every_share()[:, None, None])

    def _every_share(self) -> Floats:
        """(1 + M,), the product's first."""
        own = [self.shares.get(name, 0.0) for name in self.members]
        return np.array([1 - sum(own), *own])


def _with_product(own: Floats, weights: Floats, biases: Floats) -> Floats:
    """(1 + M, N, K) log-probabilities, from the members' own (M, N, K)."""
    return np.array([log_softmax(np.tensordot(weights, own, 1) + biases), *own])


def _log_probs(member: str, scores: Floats, sharpness: float) -> Floats:
    if member == "forest":
        scores = np.log(scores + SMOOTHING / scores.shape[1])
    return log_softmax(scores * (sharpness if member == "GP" else 1))


def _sharpness(scores: Floats, Y: Floats) -> float:
    return minimize_scalar(lambda s: -np.vdot(log_softmax(s * scores), Y), bounds=(0, 20)).x

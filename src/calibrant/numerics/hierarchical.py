"""L logistic regressions that share some weights, under priors whose variances the rows choose.

The curvature is an arrow: the shared weights meet all others, and each regression's own meet only
those. So a Newton step, and Laplace's covariance, take L small solves and one Schur complement.
"""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from calibrant.numerics import Floats, Labels
from calibrant.numerics.laplace import WEIGHTS_SEEN
from calibrant.runtime import progress

MOST_ROUNDS, MOST_HALVINGS = 25, 40
SETTLED = 0.01  # nats, gained by a round

Terms = Sequence[Sequence[Floats]]  # each a list of features (L, N), whose weights share a variance


class Features(NamedTuple):
    offset: Floats  # (L, N)
    values: Floats  # (L, P + D, N): first those of the P shared weights
    terms: Labels  # (P + D,)
    shared: int  # P

    @classmethod
    def of(cls, offset: Floats, shared: Terms, own: Terms) -> Self:
        terms = [*shared, *own]
        values = np.stack([feature for term in terms for feature in term], axis=1)
        numbers = np.repeat(range(len(terms)), list(map(len, terms)))
        return cls(offset, values, numbers, sum(map(len, shared)))

    def logits(self, shared: Floats, own: Floats) -> Floats:
        """(L, N), for weights (P,) and (L, D)."""
        weights = np.c_[np.tile(shared, (len(own), 1)), own]
        return self.offset + (weights[:, None] @ self.values)[:, 0]


class Fit(NamedTuple):
    shared: Floats  # (P,), at the posterior's mode
    own: Floats  # (L, D)
    log_evidence: float


def hierarchical_fit(phi: Features, y: Labels, w: Floats, scale: float) -> Fit:
    """For labels y (L, N) and rows that count w (N,) times.

    As in `empirical_bayes`, Newton steps alternate with MacKay's update of each term's variance.
    `scale` is the typical size of a weight.
    """
    (L, F, _), P, sign = phi.values.shape, phi.shared, 1 - 2 * y
    a, b, variances = np.zeros(P), np.zeros((L, F - P)), np.full(phi.terms[-1] + 1, scale**2)

    def loss(a: Floats, b: Floats) -> float:
        penalty = precision @ np.r_[a**2, (b**2).sum(axis=0)] / 2
        return float((np.logaddexp(0, sign * phi.logits(a, b)) @ w).sum() + penalty)

    for _ in progress.count(MOST_ROUNDS, "round"):
        precision, p = 1 / variances[phi.terms], (1 + np.tanh(phi.logits(a, b) / 2)) / 2
        slopes = (phi.values @ (w * (y - p))[..., None])[..., 0]
        H = np.array([f * v @ f.T for f, v in zip(phi.values, w * p * (1 - p), strict=True)])
        of_b = np.linalg.inv(H[:, P:, P:] + np.diag(precision[P:]))  # (L, D, D), given a
        pull = of_b @ H[:, P:, :P]  # (L, D, P): how b makes way for a
        of_a = np.linalg.inv((H[:, :P, :P] - H[:, :P, P:] @ pull).sum(0) + np.diag(precision[:P]))
        on_a, on_b = slopes[:, :P].sum(0) - precision[:P] * a, slopes[:, P:] - precision[P:] * b
        da = of_a @ (on_a - np.einsum("ld,ldp->p", on_b, pull))
        db = np.vecdot(of_b, on_b[:, None]) - pull @ da
        before = loss(a, b)
        for _ in range(MOST_HALVINGS):
            if (after := loss(a + da, b + db)) <= before:
                a, b = a + da, b + db
                break
            da, db = da / 2, db / 2
        if before - after < SETTLED:
            break
        doubt_of_b = of_b.diagonal(0, 1, 2) + np.vecdot(pull @ of_a, pull)  # (L, D)
        doubt = np.r_[of_a.diagonal(), doubt_of_b.sum(0)]
        counts = np.r_[np.ones(P), np.full(F - P, L)]  # of the weights on each feature
        determined = np.bincount(phi.terms, counts - precision * doubt)
        squares = np.bincount(phi.terms, np.r_[a**2, (b**2).sum(axis=0)])
        variances = (squares + WEIGHTS_SEEN * scale**2) / (determined + WEIGHTS_SEEN)
    occam = np.linalg.slogdet(of_a * precision[:P]).logabsdet
    occam += np.linalg.slogdet(of_b * precision[P:]).logabsdet.sum()
    return Fit(a, b, float(occam / 2 - loss(a, b)))

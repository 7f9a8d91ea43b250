"""Softmax regression under a Gaussian prior, by Newton's method. NumPy only.

It fits every calibrator whose logits are linear in its weights, `gpcal` among them.
"""

from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from calibrant.numerics import AT_ONCE, Floats, Labels, in_parts, row_parts
from calibrant.numerics.blocks import Blocks, Dense, Spiked

TOLERANCE = 1e-9  # nats per row that another step is predicted to gain
MOST_STEPS = 50
MOST_CONJUGATE_STEPS = 50
LEFT_BY_A_SOLVE = 1e-3  # of a step's gain, since conjugate gradients stop early
SKETCH = 100_000  # logits. Of more than this, the blocks of the Hessian are taken from a sample.
LARGEST_BLOCKS = 3e7  # entries. Beyond it the blocks are rough.
WIDEST_UNDER_A_PRIOR = 32  # weights of a class. Beyond it, rough blocks reach the mode sooner.


class Design:
    """Logits sₙₖ = offsetₙₖ + sharedₙₖ · w + (commonₙ, ownₙₖ) · Wₖ, for row n and class k.

    Args:
        offset: (N, K).
        shared: (N, K, P) features whose weights w serve every class.
        common: (N, D) features of the row, for which each class has its own weights.
        own: (N, K, E) features of the row and class, likewise.
        counts: (N,) how much each row's NLL counts, if not 1.

    Weights travel as one vector: w (P,), then W (K, D + E) row by row.
    """

    def __init__(
        self,
        offset: Floats,
        *,
        common: Floats,
        shared: Floats | None = None,
        own: Floats | None = None,
        counts: Floats | None = None,
    ) -> None:
        none = np.empty((*offset.shape, 0))
        self.offset, self.common, self.counts = offset, common, counts
        self.shared = none if shared is None else shared
        self.own = none if own is None else own
        self.classes = offset.shape[1]
        self.width = common.shape[1] + self.own.shape[2]

    @cached_property
    def parts(self) -> list[tuple[slice, "Design"]]:
        """Runs of rows with their designs. Each has more logits than W has weights."""
        features = self._features.items()
        return [
            (rows, Design(self.offset[rows], **{name: f[rows] for name, f in features}))
            for rows in row_parts(self.offset, max(AT_ONCE, 2 * self.classes * self.width))
        ]

    @property
    def _features(self) -> dict[str, Floats]:
        found = {name: vars(self)[name] for name in ("common", "shared", "own", "counts")}
        return {name: each for name, each in found.items() if each is not None}

    def in_single_precision(self) -> "Design":
        features: Any = {name: f.astype(np.float32) for name, f in self._features.items()}
        return Design(self.offset, **features)

    def counting(self, counts: Floats) -> "Design":
        if (counts == 1).all():
            return self
        return Design(self.offset, **self._features | {"counts": counts})

    def counted(self, values: Floats) -> Floats:
        """(N, ·), with each row times its count."""
        return values if self.counts is None else values * self.counts[:, None]

    def join(self, shared: NDArray | float, per_class: NDArray | float) -> NDArray:
        """One vector, from values that broadcast to the shapes of w and W."""
        w = np.broadcast_to(shared, self.shared.shape[2:])
        return np.r_[w, np.broadcast_to(per_class, (self.classes, self.width)).ravel()]

    def split(self, weights: Floats) -> tuple[Floats, Floats]:
        P = self.shared.shape[2]
        return weights[:P], weights[P:].reshape(self.classes, self.width)

    def logits(self, weights: Floats) -> Floats:
        return self.offset + self.push(weights)

    def push(self, weights: Floats) -> Floats:
        """(N, K): what the weights add to the offset."""
        w, W = self.split(weights.astype(self.common.dtype, copy=False))
        D = self.common.shape[1]
        total = np.dot(self.common, W[:, :D].T)
        if w.size:
            total += (self.shared.reshape(total.size, -1) @ w).reshape(total.shape)
        for e, of_own in enumerate(W.T[D:]):
            total += self.own[..., e] * of_own
        return total

    def pull(self, slopes: Floats) -> Floats:
        """The transpose of `push`: from slopes in the logits (N, K) to slopes in the weights."""
        slopes = slopes.astype(self.common.dtype, copy=False)
        shared = slopes.ravel() @ self.shared.reshape(slopes.size, -1)
        per_class = np.hstack([slopes.T @ self.common, np.einsum("nk,nke->ke", slopes, self.own)])
        return np.concatenate([shared, per_class.ravel()])

    def curvature(self, p: Floats, is_rough: bool = False) -> Blocks:
        """The blocks of w and of each Wₖ in the summed NLL's Hessian, at probabilities p (N, K)."""
        h = self.counted(in_parts(lambda p: p * (1 - p), p))
        shared = self._shared_block(p, h) if self.shared.size else np.empty((0, 0))
        # A softmax has K − 1 free logits. With this factor the K blocks have the eigenvalues of
        # the whole Hessian when there are two classes, or when all are equally likely.
        h *= self.classes / (self.classes - 1)
        is_rough |= self.classes * self.width**2 > LARGEST_BLOCKS
        is_rough |= self.width == 1  # where they are exact, and quicker
        return Blocks(Dense(shared[None]), self._rough_blocks(h) if is_rough else self._blocks(h))

    def _shared_block(self, p: Floats, h: Floats) -> Floats:
        # The likeliest class has most of p and little of the curvature, so sample by p (1 − p).
        kept, factors = _thinned(h.ravel(), SKETCH)
        row, k = np.divmod(kept, self.classes)
        means = np.einsum("nk,nkp->pn", p.astype(self.shared.dtype, copy=False), self.shared)
        centred = self.shared.reshape(p.size, -1).T.take(kept, axis=1) - means.take(row, axis=1)
        centred *= np.sqrt(factors * self.counted(p)[row, k])
        return np.asarray(centred @ centred.T, float)

    def _blocks(self, h: Floats) -> Dense:
        """Σₙ hₙₖ ffᵀ for each class k, over its features f."""
        blocks = np.empty((self.classes, self.width, self.width))
        for k, weights in enumerate(h.T):
            rows, factors = _thinned(weights, max(SKETCH // self.classes, 5 * self.width))
            features = np.hstack([self.common[rows], self.own[rows, k]])
            features *= np.sqrt(factors * weights[rows])[:, None]
            blocks[k] = features.T @ features
        return Dense(blocks)

    def _rough_blocks(self, h: Floats) -> Spiked:
        """The same, as if the features varied independently about their means."""
        sums = np.c_[h.T @ self.common, np.einsum("nk,nke->ke", h, self.own)]
        squares = np.c_[h.T @ self.common**2, np.einsum("nk,nke,nke->ke", h, self.own, self.own)]
        spike = sums / np.sqrt(h.sum(axis=0)[:, None] + 1e-300)
        return Spiked((squares - spike**2).clip(0), spike)


class Step(NamedTuple):
    weights: Floats
    p: Floats  # (N, K) probabilities at those weights
    nll: float  # summed over the rows
    slope: Floats  # of that NLL in the weights
    gain: float  # the fall in the objective that the quadratic model predicted


def step_to(weights: Floats, design: Design, labels: Labels, gain: float = np.inf) -> Step:
    p, nll, slope = np.empty(design.offset.shape), 0.0, np.zeros_like(weights)
    for rows, part in design.parts:
        scores = part.logits(weights)
        scores -= scores.max(axis=1, keepdims=True)
        at_label = np.arange(len(scores)), labels[rows]
        nll -= part.counted(scores[at_label][:, None]).sum()
        totals = np.exp(scores, out=scores).sum(axis=1, keepdims=True)
        nll += part.counted(np.log(totals)).sum()
        p[rows] = errors = np.divide(scores, totals, out=scores)
        errors[at_label] -= 1
        slope += part.pull(part.counted(errors))
    return Step(weights, p, nll, slope, gain)


def minimise(design: Design, labels: Labels, precision: Floats) -> tuple[Floats, bool]:
    """Weights that minimise Σₙ NLLₙ + ½ Σᵢ precisionᵢ wᵢ², from zero; and whether it converged."""
    step = step_to(np.zeros(len(precision)), design, labels)
    has_prior = bool(precision.all())
    is_rough = has_prior and design.width > WIDEST_UNDER_A_PRIOR
    # The Hessian only steers. The slope says where the minimum is, and that stays in float64.
    steering = design.in_single_precision() if is_rough else design
    for _ in range(MOST_STEPS):
        if step.gain > len(labels) / 100:  # nearer than this, the curvature hardly changes
            covariance = design.curvature(step.p, is_rough).covariance(precision)
        step = newton_step(design, labels, precision, covariance, step, steering)
        # Under a prior the end is nearly quadratic. Without one, weights may be running away.
        if step.gain * (LEFT_BY_A_SOLVE if has_prior else 1) < TOLERANCE * len(labels):
            return step.weights, True
    return step.weights, False


def newton_step(
    design: Design,
    labels: Labels,
    precision: Floats,
    covariance: Blocks,
    start: Step,
    steering: Design | None = None,
    left: float = LEFT_BY_A_SOLVE,
) -> Step:
    """One step, which never raises the objective. `covariance` only speeds up the solve.

    `steering` stands in for `design` in products with the Hessian. The solve may leave the share
    `left` of the step's gain.
    """
    steering = steering or design
    gradient = start.slope + precision * start.weights
    damped = precision + 1e-10 / covariance.diagonal()  # for directions that no row bears on

    def hessian(v: Floats) -> Floats:
        image, dtype = damped * v, steering.common.dtype
        for rows, part in steering.parts:
            change, p = part.push(v), start.p[rows].astype(dtype, copy=False)
            change -= np.einsum("nk,nk->n", p, change)[:, None]
            image += part.pull(part.counted(np.multiply(p, change, out=change)))
        return image

    def objective(step: Step) -> float:
        return step.nll + float(precision @ step.weights**2) / 2

    direction = _conjugate_gradients(hessian, -gradient, covariance, left)
    gain = -float(gradient @ direction) / 2
    for size in 0.5 ** np.arange(50):
        step = step_to(start.weights + size * direction, design, labels, gain)
        if objective(step) <= objective(start) - size * gain / 10:
            return step
    return start._replace(gain=0.0)  # what is left to gain is below the rounding error


def _conjugate_gradients(
    matrix: Callable[[Floats], Floats], b: Floats, guide: Blocks, left: float
) -> Floats:
    """Roughly, the x with matrix(x) = b. `guide` approximates the matrix's inverse."""
    x, residual = np.zeros_like(b), b.copy()
    direction = guide(residual)
    size = first_size = residual @ direction
    for _ in range(MOST_CONJUGATE_STEPS):
        if size <= left * first_size or direction @ (image := matrix(direction)) <= 0:
            break
        length = size / (direction @ image)
        x += length * direction
        residual -= length * image
        guided = guide(residual)
        size, last_size = residual @ guided, size
        direction = guided + size / last_size * direction
    return x


def _thinned(sizes: Floats, most: int) -> tuple[Labels, Floats]:
    """At most `most` terms of a sum, sampled systematically by size, and what each stands for."""
    if len(sizes) <= most:
        return np.arange(len(sizes)), np.ones(len(sizes))
    if not sizes.any():
        return np.arange(0), np.ones(0)
    total = sizes.sum()
    marks = np.zeros(len(sizes) + 1)  # worked on in place, as there may be one for every logit
    np.divide(sizes, total / most, out=marks[1:])
    marks.clip(max=1, out=marks).cumsum(out=marks).round(out=marks)
    kept = np.flatnonzero(marks[1:] > marks[:-1])
    return kept, 1 / (sizes[kept] / total * most).clip(max=1)

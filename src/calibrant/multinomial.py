"""Softmax regression under a Gaussian prior, by Newton's method. NumPy only.

It fits every calibrator whose logits are linear in its weights, `gpcal` among them.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Labels = NDArray[np.int64]

TOLERANCE = 1e-9  # nats per row that another step is predicted to gain
MOST_STEPS = 50
MOST_CONJUGATE_STEPS = 50
SKETCH = 100_000  # logits. Of more than this, the blocks of the Hessian are taken from a sample.
LARGEST_BLOCKS = 3e7  # entries. Beyond it only their diagonals are kept.


def log_softmax(scores: Floats) -> Floats:
    """Over the last axis. It stays exact where a probability is nearly 1."""
    top = scores.argmax(axis=-1, keepdims=True)
    shifted = scores - np.take_along_axis(scores, top, axis=-1)
    others = np.exp(shifted)
    np.put_along_axis(others, top, 0, axis=-1)
    return shifted - np.log1p(others.sum(axis=-1, keepdims=True))


class Design:
    """Logits sₙₖ = offsetₙₖ + sharedₙₖ · w + (commonₙ, ownₙₖ) · Wₖ, for row n and class k.

    Args:
        offset: (N, K).
        shared: (N, K, P) features whose weights w serve every class.
        common: (N, D) features of the row, for which each class has its own weights.
        own: (N, K, E) features of the row and class, likewise.

    Weights travel as one vector: w (P,), then W (K, D + E) row by row.
    """

    def __init__(
        self,
        offset: Floats,
        *,
        common: Floats,
        shared: Floats | None = None,
        own: Floats | None = None,
    ) -> None:
        none = np.empty((*offset.shape, 0))
        self.offset, self.common = offset, common
        self.shared = none if shared is None else shared
        self.own = none if own is None else own
        self.classes = offset.shape[1]
        self.width = common.shape[1] + self.own.shape[2]

    def join(self, shared: NDArray | float, per_class: NDArray | float) -> NDArray:
        """One vector, from values that broadcast to the shapes of w and W."""
        w = np.broadcast_to(shared, self.shared.shape[2:])
        return np.r_[w, np.broadcast_to(per_class, (self.classes, self.width)).ravel()]

    def split(self, weights: Floats) -> tuple[Floats, Floats]:
        w, W = np.split(weights, self.shared.shape[2:])
        return w, W.reshape(self.classes, self.width)

    def logits(self, weights: Floats) -> Floats:
        return self.offset + self.push(weights)

    def push(self, weights: Floats) -> Floats:
        """(N, K): what the weights add to the offset."""
        w, W = self.split(weights)
        of_common, of_own = np.split(W, self.common.shape[1:], axis=1)
        total = self.common @ of_common.T
        if w.size:
            total += np.tensordot(self.shared, w, 1)
        if of_own.size:
            total += np.einsum("nke,ke->nk", self.own, of_own)
        return total

    def pull(self, slopes: Floats) -> Floats:
        """The transpose of `push`: from slopes in the logits (N, K) to slopes in the weights."""
        per_class = np.c_[slopes.T @ self.common, np.einsum("nk,nke->ke", slopes, self.own)]
        return self.join(np.tensordot(slopes, self.shared, 2), per_class)

    def curvature(self, p: Floats) -> "Blocks":
        """The blocks of w and of each Wₖ in the summed NLL's Hessian, at probabilities p (N, K)."""
        # The likeliest class has most of p and little of the curvature, so sample by p (1 − p).
        kept, factors = _thinned((p * (1 - p)).ravel(), SKETCH)
        row, k = np.divmod(kept, self.classes)
        centred = self.shared[row, k] - (p[:, None] @ self.shared)[row, 0]
        centred *= np.sqrt(factors * p[row, k])[:, None]
        # A softmax has K − 1 free logits. With this factor the K blocks have the eigenvalues of
        # the whole Hessian when there are two classes, or when all are equally likely.
        h = p * (1 - p) * self.classes / (self.classes - 1)
        if self.classes * self.width**2 > LARGEST_BLOCKS:
            diagonals = np.c_[h.T @ self.common**2, np.einsum("nk,nke->ke", h, self.own**2)]
            return Blocks(centred.T @ centred, diagonals.reshape(-1, 1, 1))
        per_class = np.empty((self.classes, self.width, self.width))
        for c, weights in enumerate(h.T):
            rows, factors = _thinned(weights, max(SKETCH // self.classes, 5 * self.width))
            features = np.hstack([self.common[rows], self.own[rows, c]])
            features *= np.sqrt(factors * weights[rows])[:, None]
            per_class[c] = features.T @ features
        return Blocks(centred.T @ centred, per_class)


@dataclass(frozen=True)
class Blocks:
    """A block-diagonal matrix over the weights."""

    shared: Floats  # (P, P)
    rest: Floats  # (blocks, size, size)

    def covariance(self, precision: Floats) -> "Blocks":
        """(self + diag precision)⁻¹."""
        first, rest = self._split(precision)
        return Blocks(_inverse(self.shared[None], first[None])[0], _inverse(self.rest, rest))

    def diagonal(self) -> Floats:
        return np.r_[self.shared.diagonal(), self.rest.diagonal(axis1=1, axis2=2).ravel()]

    def log_determinants(self) -> tuple[float, float]:
        """Of the shared block, and of the rest."""
        return np.linalg.slogdet(self.shared)[1], np.linalg.slogdet(self.rest)[1].sum()

    def __call__(self, vector: Floats) -> Floats:
        first, rest = self._split(vector)
        return np.r_[self.shared @ first, (self.rest @ rest[..., None]).ravel()]

    def _split(self, vector: Floats) -> tuple[Floats, Floats]:
        first, rest = np.split(vector, [len(self.shared)])
        return first, rest.reshape(self.rest.shape[:2])


class Step(NamedTuple):
    weights: Floats
    logits: Floats  # (N, K), at those weights
    gain: float  # the fall in the objective that the quadratic model predicted


def minimise(design: Design, labels: Labels, precision: Floats) -> tuple[Floats, bool]:
    """Weights that minimise Σₙ NLLₙ + ½ Σᵢ precisionᵢ wᵢ², from zero; and whether it converged."""
    step = Step(np.zeros(len(precision)), design.offset, np.inf)
    for _ in range(MOST_STEPS):
        if step.gain > len(labels) / 100:  # nearer than this, the curvature hardly changes
            covariance = design.curvature(np.exp(log_softmax(step.logits))).covariance(precision)
        step = newton_step(design, labels, precision, covariance, step)
        if step.gain < TOLERANCE * len(labels):
            return step.weights, True
    return step.weights, False


def newton_step(
    design: Design, labels: Labels, precision: Floats, covariance: Blocks, start: Step
) -> Step:
    """One step, which never raises the objective. `covariance` only speeds up the solve."""
    rows = np.arange(len(labels))
    log_p = log_softmax(start.logits)
    p = np.exp(log_p)
    errors = p.copy()
    errors[rows, labels] -= 1
    gradient = design.pull(errors) + precision * start.weights
    damped = precision + 1e-10 / covariance.diagonal()  # for directions that no row bears on

    def hessian(v: Floats) -> Floats:
        change = design.push(v)
        change -= np.einsum("nk,nk->n", p, change)[:, None]
        return design.pull(p * change) + damped * v

    def objective(log_probs: Floats, weights: Floats) -> float:
        return precision @ weights**2 / 2 - log_probs[rows, labels].sum()

    direction = _conjugate_gradients(hessian, -gradient, covariance)
    change, gain = design.push(direction), -float(gradient @ direction) / 2
    before = objective(log_p, start.weights)
    for size in 0.5 ** np.arange(50):
        step = Step(start.weights + size * direction, start.logits + size * change, gain)
        if objective(log_softmax(step.logits), step.weights) <= before - size * gain / 10:
            return step
    return start._replace(gain=0.0)  # what is left to gain is below the rounding error


def _conjugate_gradients(matrix: Callable[[Floats], Floats], b: Floats, guide: Blocks) -> Floats:
    """Roughly, the x with matrix(x) = b. `guide` approximates the matrix's inverse."""
    x, residual = np.zeros_like(b), b.copy()
    direction = guide(residual)
    size = first_size = residual @ direction
    for _ in range(MOST_CONJUGATE_STEPS):
        if size <= 1e-3 * first_size or direction @ (image := matrix(direction)) <= 0:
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
    if len(sizes) <= most or not sizes.any():
        return np.arange(len(sizes)), np.ones(len(sizes))
    chances = (sizes / sizes.sum() * most).clip(max=1)
    kept = np.flatnonzero(np.diff(np.round(chances.cumsum()), prepend=0))
    return kept, 1 / chances[kept]


def _inverse(blocks: Floats, precision: Floats) -> Floats:
    """(blocks + diag precision)⁻¹, for (B, size, size) and (B, size)."""
    diagonal = blocks.diagonal(axis1=1, axis2=2)
    # Without a prior a block may be singular, or nothing but zeros.
    ridge = precision + 1e-8 * diagonal + 1e-8 * (precision == 0)
    return np.linalg.inv(blocks + ridge[..., None] * np.eye(blocks.shape[1]))

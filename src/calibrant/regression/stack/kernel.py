"""A Gaussian process whose kernel is learned on a sample, and whose folds have a closed form."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import cho_solve, cholesky, lapack, solve_triangular
from scipy.optimize import minimize

from calibrant.numerics import Floats, row_parts
from calibrant.regression.stack.parts import Guess, Part, Rows, in_order

MOST_INPUTS, MOST_CENTRES, ITERATIONS = 48, 1000, 30
SAMPLE, LARGE_SAMPLE, LARGE = 600, 1000, 5000  # rows that choose the kernel, and from where on
SCALE_PRIOR = 1.5  # the deviation of each log length scale about its start
JITTER = 1e-11  # of the kernel's variance


@dataclass
class Process(Part):
    """k = a (1 + r) exp(−r) + b exp(−r² / 6): a rough term and a smooth one, of one distance r.

    It is exact up to `MOST_CENTRES` rows. Beyond, it is FITC (Snelson and Ghahramani 2006).
    """

    columns: NDArray  # (D,), the inputs that it uses
    scales: Floats  # (D,)
    variances: Floats  # a, b and the noise
    centres: Floats  # (M, D)
    offset: Floats  # (K,)
    weights: Floats  # (M, K), of the kernel at each centre
    root: Floats  # (M, M), of the precision of the whitened weights

    @classmethod
    def fitted(cls, rows: Rows, importances: Floats) -> tuple[Self, Guess]:
        columns = np.argsort(-importances, kind="stable")[:MOST_INPUTS]
        x, offset, unit = rows.x[:, columns], rows.Y.mean(axis=0), rows.Y.var(axis=0).mean() ** 0.5
        Y, sample = rows.Y - offset, rows.sample(SAMPLE if len(x) < LARGE else LARGE_SAMPLE)
        shares = importances[columns] + 0.1 / len(columns)
        start = 1.5 * (shares / shares.sum()) ** -0.5
        learned = _learned(x[sample], Y[sample] / (unit or 1), start, rows.at_most(ITERATIONS))
        centres = np.unique(x[rows.sample(MOST_CENTRES)], axis=0)
        fit = cls(columns, *learned, centres, offset, np.empty(0), np.empty(0))

        parts, identity = rows.folds(10), np.eye(len(centres))
        whitened = [fit._whitened(x[part]) for part in parts]
        grams = [(a := A / noise**0.5) @ a.T for A, noise in whitened]
        moments = [A / noise @ Y[p] for (A, noise), p in zip(whitened, parts, strict=True)]
        precision, moment, means, doubts = identity + sum(grams), sum(moments), [], []
        for (A, noise), gram, own in zip(whitened, grams, moments, strict=True):
            root = cholesky(precision - gram, lower=True)
            means.append(offset + A.T @ cho_solve((root, True), moment - own))
            doubts.append(_doubt(root, A, noise))
        root = cholesky(precision, lower=True)
        fit.weights = solve_triangular(fit._prior_root.T, cho_solve((root, True), moment))
        fit.root = root.astype(np.float32)
        return fit, Guess(in_order(parts, means), in_order(parts, doubts))

    def __call__(self, x: Floats) -> Guess:
        x = x[:, self.columns]
        centre = self.offset + self._covariances(x).T @ self.weights
        is_of_classes = len(self.offset) > 1
        return Guess(centre, None if is_of_classes else _doubt(self.root, *self._whitened(x)))

    def _covariances(self, x: Floats) -> Floats:
        """(M, N)."""
        z, (a, b, _) = self.centres / self.scales, self.variances
        terms = (_terms(x[rows] / self.scales, z) for rows in row_parts(x, 128 * x.shape[1]))
        return np.vstack([a * rough + b * smooth for rough, smooth, _ in terms]).T

    @cached_property
    def _prior_root(self) -> Floats:
        jitter = JITTER * self.variances.sum() * np.eye(len(self.centres))
        return cholesky(self._covariances(self.centres) + jitter, lower=True)

    def _whitened(self, x: Floats) -> tuple[Floats, Floats]:
        """A = L⁻¹ K_zx (M, N), and the variance (N,) that the centres leave unexplained."""
        A = solve_triangular(self._prior_root, self._covariances(x), lower=True)
        left = self.variances[:2].sum() - np.square(A).sum(axis=0)
        return A, self.variances[2] + left.clip(0)


def _doubt(root: Floats, A: Floats, noise: Floats) -> Floats:
    return np.sqrt(noise + np.square(solve_triangular(root, A, lower=True)).sum(axis=0))


def _terms(x: Floats, z: Floats) -> tuple[Floats, Floats, Floats]:
    """The rough and the smooth term, and exp(−r). Each is (N, M)."""
    squares = (np.square(x).sum(axis=1)[:, None] + np.square(z).sum(axis=1) - 2 * x @ z.T).clip(0)
    decay = np.exp(-(r := np.sqrt(squares)).clip(max=50))  # denormal numbers are slow
    return (1 + r) * decay, np.exp(squares.clip(max=300) / -6), decay


def _learned(x: Floats, Y: Floats, start: Floats, iterations: int) -> tuple[Floats, Floats]:
    """The length scales and the variances of greatest marginal likelihood, under a weak prior."""
    N, K = Y.shape

    def loss(logs: Floats) -> tuple[float, Floats]:
        (a, b, noise), u = np.exp(logs[:3]), x / np.exp(logs[3:])
        rough, smooth, decay = _terms(u, u)
        root = cholesky(a * rough + b * smooth + noise * np.eye(N), lower=True)
        alpha, half = cho_solve((root, True), Y), lapack.dpotri(root, lower=True)[0]
        W = (K * (half + np.tril(half, -1).T) - alpha @ alpha.T) / 2  # ∂ loss / ∂ kernel
        G, apart = W * (a * decay + b / 3 * smooth), (logs[3:] - np.log(start)) / SCALE_PRIOR
        of_scales = 2 * (G.sum(axis=1) @ u**2 - (u * (G @ u)).sum(axis=0)) + apart / SCALE_PRIOR
        of_variances = a * np.vdot(W, rough), b * np.vdot(W, smooth), noise * W.trace()
        value = np.vdot(alpha, Y) / 2 + K * np.log(root.diagonal()).sum() + apart @ apart / 2
        return value / (N * K), np.r_[of_variances, of_scales] / (N * K)

    bounds = np.log([(1e-6, 1e3), (1e-6, 1e3), (1e-6, 10), *[(0.02, 1e3)] * len(start)])
    options = {"maxiter": iterations, "maxfun": 2 * iterations, "ftol": 1e-4}
    logs = np.log([0.5, 0.5, 0.2, *start])
    found = np.exp(minimize(loss, logs, jac=True, bounds=bounds, options=options).x)
    return found[3:], found[:3]

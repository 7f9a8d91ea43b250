"""Ridge and logistic regression, on the inputs themselves or on a broken line of each."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize

from calibrant.numerics import Floats, log_softmax
from calibrant.regression.stack.parts import Guess, Part, Rows, in_order

BENDS, MOST_BENDS = (0.15, 0.4, 0.6, 0.85), 240  # quantiles of an input, and a limit over all
RIDGES = np.geomspace(1e-3, 1e4, 15)
PENALTIES = (1000, 200, 40, 8, 1.5, 0.3, 0.05)  # of the logistic regression, in the order tried


@dataclass
class Linear(Part):
    columns: NDArray  # (B,), at whose `knots` the line bends
    knots: Floats
    weights: Floats  # (1 + D + B, K)

    @classmethod
    def fitted(cls, rows: Rows, bends: bool = False) -> tuple[Self, Guess]:
        found = [
            (column, knot)
            for column, values in enumerate(rows.x.T if bends else [])
            for knot in np.unique(np.quantile(values, BENDS, method="nearest"))
            if values.min() < knot < values.max()
        ]
        columns, knots = np.reshape(found[:: 1 + len(found) // MOST_BENDS], (-1, 2)).T
        fit = cls(columns.astype(int), knots, np.empty(0))
        solve = _ridge if rows.Y.shape[1] == 1 else _logistic
        fit.weights, held_out = solve(rows._replace(x=fit._features(rows.x)))
        return fit, Guess(held_out)

    def __call__(self, x: Floats) -> Guess:
        return Guess(self._features(x) @ self.weights)

    def _features(self, x: Floats) -> Floats:
        bends = np.abs(x[:, self.columns] - self.knots) - np.hypot(self.knots, 0.8)
        return np.c_[np.full(len(x), 100.0), x, bends / 2]  # so large a constant is not penalised


def _ridge(rows: Rows) -> tuple[Floats, Floats]:
    """The weights (D, 1) whose penalty has the least error out of fold, and those predictions."""
    x, y, parts = rows.x, rows.Y[:, 0], rows.folds(10)

    def path(gram: Floats, moment: Floats) -> Floats:
        values, vectors = np.linalg.eigh(gram)
        return vectors @ ((moment @ vectors)[:, None] / (values.clip(0)[:, None] + RIDGES))

    gram, moment = x.T @ x, y @ x
    paths = [x[p] @ path(gram - x[p].T @ x[p], moment - y[p] @ x[p]) for p in parts]
    held_out = in_order(parts, paths)
    best = [np.square(held_out - rows.Y).sum(axis=0).argmin()]
    return path(gram, moment)[:, best], held_out[:, best]


def _logistic(rows: Rows) -> tuple[Floats, Floats]:
    """The same for (D, K), as the mean of the folds' fits. The penalty falls while that pays."""
    (N, D), K, parts = rows.x.shape, rows.Y.shape[1], rows.folds()
    fold = in_order(parts, [np.full(len(part), f) for f, part in enumerate(parts)])
    trains = (fold[:, None] != np.arange(len(parts)))[..., None]
    # L-BFGS works on whitened weights, so that it needs few iterations.
    values, vectors = np.linalg.eigh(rows.x.T @ rows.x)
    x, marks = (rows.x @ vectors).astype(np.float32), rows.Y[:, None].astype(np.float32)
    weights, least, labels = np.zeros((D, len(parts) * K)), np.inf, rows.Y.argmax(axis=1)

    def logits(W: Floats) -> Floats:
        return (x @ W.astype(np.float32)).reshape(N, -1, K)

    def loss(free: Floats, units: Floats, penalty: float) -> tuple[float, Floats]:
        W = free.reshape(D, -1) * units
        z = np.ascontiguousarray(logits(W).transpose(2, 0, 1))  # so that sums are of long rows
        z -= z.max(axis=0)
        total = (p := np.exp(z)).sum(axis=0)
        errors = ((p / total).transpose(1, 2, 0) - marks) * trains
        nll = (np.log(total) - z[labels, np.arange(N)]) * trains[..., 0]
        gradient = (x.T @ errors.reshape(N, -1) + penalty * W) * units
        return nll.sum(dtype=float) + penalty * np.square(W).sum() / 2, gradient.ravel()

    options = {"maxiter": rows.at_most(25), "ftol": 1e-5}
    for penalty in PENALTIES:
        units = (values.clip(0)[:, None] / (4 * K) + penalty) ** -0.5
        start = (weights / units).ravel()
        free = minimize(loss, start, (units, penalty), "L-BFGS-B", jac=True, options=options).x
        weights = free.reshape(D, -1) * units
        held_out = logits(weights)[np.arange(N), fold].astype(float)
        if (nll := -(log_softmax(held_out) * rows.Y).sum()) > least:
            break
        least, best = nll, (vectors @ weights.reshape(D, -1, K).mean(axis=1), held_out)
    return best

"""The prior of `gpcal`: a sum of Gaussian processes, each in a finite basis.

A process with kernel k and inducing points Z is φ(x) · w, for φ(x) = k(x, Z) k(Z, Z)^(−1/2) and
w ~ N(0, σ²I). So each term of the sum is a block of features, with a variance σ² of its own.
Saved fits are weights on these features: changing one, or a constant here, needs a migration.
"""

from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import ClassVar, Self

import numpy as np
from scipy.special import logsumexp

from calibrant.numerics import Floats, Labels, row_parts
from calibrant.numerics.multinomial import Design

LOG_ODDS_GRID = np.linspace(-16, 16, 65)
LOG_ODDS_LENGTH = 6.0
CURVE_RANK, MODULATED_RANK = 10, 6
SLOPE_IN_CURVE = 0.3
INDUCING = 128
RIDGES = (0.1, 1.0, 10.0)  # in units of the mean variance of a logit
AT_ONCE = 2**18  # logits whose features are made together


@dataclass(frozen=True)
class Prior:
    """The correction f to the logit of class k in a row, as the sum of six terms.

    The same function serves every class in three of them, so they cost few rows to learn:
      curve: of the class's log-odds (after Wenger et al. 2020).
      modulation: such a curve times the row's entropy, and another times its spread.
      typicality: linear in how well the row fits the class, given how logits vary together.
    Each class has its own in the rest:
      bias: a constant.
      neighbourhood: a function of the whole row.
      slope: linear in the class's logit.

    The fields say where the calibration rows lie. No label goes into them.
    """

    TERMS: ClassVar = ("curve", "modulation", "typicality", "bias", "neighbourhood", "slope")

    mean: Floats  # (K,) of the centred logits
    variances: Floats  # (K,), along their principal axes
    axes: Floats  # (K, K)
    centroids: Floats  # (K, K): the mean row of each class, weighted by its probability
    whitener: Floats  # (K, K), for the scatter about those centroids
    inducing: Floats  # (M, K)
    root: Floats  # (M, rank): k(Z, Z)^(−1/2)
    summary_moments: Floats  # (2, 2): means, then standard deviations
    typicality_scales: Floats  # (5,)

    @classmethod
    def around(cls, log_p: Floats) -> Self:
        """For log-probabilities (N, K) in random order, whose first rows become inducing points."""
        p, mean = np.exp(log_p), _centred(log_p).mean(axis=0)
        x = _centred(log_p) - mean
        variances, axes = np.linalg.eigh(x.T @ x / len(x))
        variances = variances.clip(0) + 1e-6
        x /= np.sqrt(variances.sum())
        centroids = p.T @ x / (p.sum(axis=0)[:, None] + 1)
        scatter = x - p @ centroids
        within, directions = np.linalg.eigh(scatter.T @ scatter / len(x))
        whitener = directions / np.sqrt(within + 0.1 * within.mean() + 1e-9)
        inducing = x[:INDUCING]
        values, vectors = _leading(matern(distances(inducing, inducing)), INDUCING)
        summaries = _summaries(log_p)
        moments = np.array([summaries.mean(axis=0), summaries.std(axis=0) + 1e-3])
        arrays = [mean, variances, axes, centroids, whitener, inducing, vectors / np.sqrt(values)]
        # In the layout in which they are saved, so that a reloaded fit rounds in the same way.
        unscaled = cls(*(np.array(a, order="C") for a in [*arrays, moments, np.ones(5)]))
        return replace(unscaled, typicality_scales=unscaled._typicality(x).std(axis=(0, 1)) + 1e-6)

    def design(self, log_p: Floats, offset: Floats) -> tuple[Design, Labels]:
        """The features of rows (N, K), and for each weight the position of its term in TERMS."""
        widths = [1 + CURVE_RANK, 2 * MODULATED_RANK, len(RIDGES) + 2, 1, self.root.shape[1], 1]
        shared, own = np.empty((*log_p.shape, sum(widths[:3]))), np.empty((*log_p.shape, 1))
        common = np.ones((len(log_p), sum(widths[3:5])))
        for rows in row_parts(log_p, AT_ONCE):
            of_all_classes, common[rows, 1:], own[rows] = self._features(log_p[rows])
            np.concatenate(of_all_classes, axis=2, out=shared[rows])
        design = Design(offset, shared=shared, common=common, own=own)
        terms = np.repeat(range(len(self.TERMS)), widths)
        return design, design.join(*np.split(terms, shared.shape[2:]))

    def _features(self, log_p: Floats) -> tuple[list[Floats], Floats, Floats]:
        """Of the three shared terms (N, K, ·), the neighbourhood (N, ·) and the slope (N, K, 1)."""
        logits = _centred(log_p)
        x = (logits - self.mean) / np.sqrt(self.variances.sum())  # of mean squared length 1
        slope = logits[..., None] / np.sqrt((self.variances + self.mean**2).mean())
        curve = np.concatenate([SLOPE_IN_CURVE * slope, _curve(log_odds(log_p))], axis=2)
        centre, spread = self.summary_moments
        summaries = 3 * np.tanh((_summaries(log_p) - centre) / spread / 3)  # tame outliers
        modulation = curve[..., :MODULATED_RANK, None] * summaries[:, None, None]
        shared = [curve, modulation.reshape(*log_p.shape, -1), self._typicality(x)]
        return shared, matern(distances(x, self.inducing)) @ self.root, slope

    @cached_property
    def _whitened_centroids(self) -> Floats:
        return self.centroids @ self.whitener

    def _typicality(self, x: Floats) -> Floats:
        """(N, K, 5): three surprises, and two distances from the class's centroid."""
        relative, rotated = self.variances / self.variances.mean(), x @ self.axes
        # What is left of each logit once the others have predicted it, by ridge regression.
        surprises = [(rotated * ridge / (relative + ridge)) @ self.axes.T for ridge in RIDGES]
        plain = np.log(distances(x, self.centroids) + 1e-3)
        whitened = distances(x @ self.whitener, self._whitened_centroids)
        return (
            np.dstack(list(map(_centred, [*surprises, plain, whitened]))) / self.typicality_scales
        )


def log_odds(log_p: Floats) -> Floats:
    """log(p / (1 − p)), without forming 1 − p for the likeliest class, where it may round to 0."""
    is_top = np.arange(log_p.shape[1]) == log_p.argmax(axis=1, keepdims=True)
    others = np.where(is_top, -np.inf, log_p)
    rest = np.where(is_top, logsumexp(others, axis=1, keepdims=True), np.log1p(-np.exp(others)))
    return log_p - rest


def matern(distance: Floats) -> Floats:
    """The Matérn 3/2 kernel."""
    return (1 + np.sqrt(3) * distance) * np.exp(-np.sqrt(3) * distance)


def distances(a: Floats, b: Floats) -> Floats:
    """(N, M), between the rows of (N, K) and (M, K)."""
    squared = (a**2).sum(axis=1)[:, None] + (b**2).sum(axis=1) - 2 * a @ b.T
    return np.sqrt(squared.clip(0) + 1e-8)  # rounding would show through the root's cusp at 0


def _summaries(log_p: Floats) -> Floats:
    """(N, 2): each row's entropy, and the log of the spread of its logits."""
    entropy = -(np.exp(log_p) * log_p).sum(axis=1)
    return np.c_[entropy, np.log(log_p.std(axis=1) + 1e-3)]


def _curve(u: Floats) -> Floats:
    """(N, K, rank): the features of log-odds u (N, K), linear between the grid's points."""
    last = len(LOG_ODDS_GRID) - 1
    position = np.interp(u, LOG_ODDS_GRID[[0, last]], [0, last])
    left, basis = np.minimum(position.astype(int), last - 1), _curve_basis()
    return basis[left] + (position - left)[..., None] * np.diff(basis, axis=0)[left]


@cache
def _curve_basis() -> Floats:
    """(grid, rank): the leading eigenfunctions of a Matérn process, smoothest first."""
    gaps = np.abs(LOG_ODDS_GRID[:, None] - LOG_ODDS_GRID)
    values, vectors = _leading(matern(gaps / LOG_ODDS_LENGTH), CURVE_RANK)
    # A saved model must meet the same basis, whichever signs this machine's LAPACK prefers.
    return vectors * np.sign(vectors[0]) * np.sqrt(values)


def _leading(gram: Floats, most: int) -> tuple[Floats, Floats]:
    """The largest eigenvalues that stand clear of rounding, and their vectors."""
    values, vectors = np.linalg.eigh(gram)
    kept = np.flatnonzero(values > 1e-6 * values[-1])[::-1][:most]
    return values[kept], vectors[:, kept]


def _centred(values: Floats) -> Floats:
    """Less the mean over classes, which a softmax ignores."""
    return values - values.mean(axis=1, keepdims=True)

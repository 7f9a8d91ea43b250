"""The prior of `gpcal`: a sum of Gaussian processes, each in a finite basis.

Each term of the sum is a block of features, whose weights have a variance σ² of their own.
Saved fits are weights on these features: changing one, or a constant here, needs a migration.
"""

from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any, ClassVar, Self

import numpy as np
from scipy.special import logsumexp

from calibrant.calibrators.neighbourhood import Neighbourhood, distances, leading, matern
from calibrant.numerics import AT_ONCE, Floats, Labels, row_parts
from calibrant.numerics.multinomial import Design

LOG_ODDS_GRID = np.linspace(-16, 16, 65)
LOG_ODDS_LENGTH = 6.0
CURVE_RANK, MODULATED_RANK, INTERACTING_RANK = 10, 6, 3
SLOPE_IN_CURVE = 0.3
RIDGES = (0.1, 1.0, 10.0)  # in units of the mean variance of a logit
TYPICALITIES = len(RIDGES) + 2
ROOT, ROOT_LENGTH = 4, 0.4  # `by_probabilities` sees p^(1 / ROOT), with that length scale
INDUCING_PER_RANK = 3
LEAST_ROWS = 256  # whose features are made together. With fewer, products by K × K are slow.


@dataclass(frozen=True)
class Prior:
    """The correction f to the logit of class k in a row, as the sum of eight terms.

    The same function serves every class in four of them, so they cost few rows to learn:
      curve: of the class's log-odds (after Wenger et al. 2020).
      modulation: such a curve times the row's entropy, and another times its spread.
      typicality: linear in how well the row fits the class, given how logits vary together.
      interaction: typicality times a curve.
    Each class has its own in the rest:
      bias: a constant.
      neighbourhood: a function of the row's logits.
      simplex: a function of the row's probabilities.
      slope: linear in the class's logit.

    The fields say where the calibration rows lie. No label goes into them.
    """

    TERMS: ClassVar = (
        "curve", "modulation", "typicality", "interaction",
        "bias", "neighbourhood", "simplex", "slope",
    )  # fmt: skip

    mean: Floats  # (K,) of the centred logits
    variances: Floats  # (K,), along their principal axes
    axes: Floats  # (K, K)
    centroids: Floats  # (K, K): the mean row of each class, weighted by its probability
    whitener: Floats  # (K, K), for the scatter about those centroids
    summary_moments: Floats  # (2, 2): means, then standard deviations
    typicality_scales: Floats  # (TYPICALITIES,)
    metric: Floats  # (K, K): in which `by_logits` measures distances
    by_logits: Neighbourhood
    by_probabilities: Neighbourhood

    @classmethod
    def around(cls, log_p: Floats, rank: int, random: np.random.RandomState) -> Self:
        """For log-probabilities (N, K), with up to `rank` functions in each neighbourhood."""
        p, mean = np.exp(log_p), _centred(log_p).mean(axis=0)
        x = _centred(log_p) - mean
        variances, axes = np.linalg.eigh(x.T @ x / len(x))
        variances = variances.clip(0) + 1e-6
        x /= np.sqrt(variances.sum())
        centroids = p.T @ x / (p.sum(axis=0)[:, None] + 1)
        scatter = x - p @ centroids
        within, directions = np.linalg.eigh(scatter.T @ scatter / len(x))
        whitener = directions / np.sqrt(within + 0.1 * within.mean() + 1e-9)
        metric = whitener / np.sqrt(len(mean))
        summaries = _summaries(log_p)
        inducing = _doubtful_rows(p, INDUCING_PER_RANK * rank, random)
        # Matrices are laid out as they are saved, so that a reloaded fit rounds in the same way.
        unscaled = cls(
            mean=mean,
            variances=variances,
            axes=np.ascontiguousarray(axes),
            centroids=np.ascontiguousarray(centroids),
            whitener=np.ascontiguousarray(whitener),
            summary_moments=np.array([summaries.mean(axis=0), summaries.std(axis=0) + 1e-3]),
            typicality_scales=np.ones(TYPICALITIES),
            metric=np.ascontiguousarray(metric),
            by_logits=Neighbourhood.of(x[inducing] @ metric, rank),
            by_probabilities=Neighbourhood.of(_on_simplex(log_p[inducing]), rank),
        )
        scales = unscaled._typicality(x[: 20 * AT_ONCE // len(mean)]).std(axis=(1, 2)) + 1e-6
        return replace(unscaled, typicality_scales=scales)

    @property
    def widths(self) -> dict[str, int]:
        """The number of features in each term."""
        shared = 1 + CURVE_RANK, 2 * MODULATED_RANK, TYPICALITIES, TYPICALITIES * INTERACTING_RANK
        ranks = self.by_logits.root.shape[1], self.by_probabilities.root.shape[1]
        return dict(zip(self.TERMS, (*shared, 1, *ranks, 1), strict=True))

    def design(self, log_p: Floats, offset: Floats, dtype: Any = float) -> tuple[Design, Labels]:
        """The features of rows (N, K), and for each weight the position of its term in TERMS."""
        widths = list(self.widths.values())
        P, D = sum(widths[:4]), sum(widths[4:7])
        # A feature's values lie together, since it is by features that they are made.
        shared, own = np.empty((P, *log_p.shape), dtype), np.empty((*log_p.shape, 1), dtype)
        common = np.ones((len(log_p), D), dtype)
        for rows in row_parts(log_p, max(AT_ONCE, LEAST_ROWS * log_p.shape[1])):
            common[rows, 1:], own[rows, :, 0] = self._features(log_p[rows], shared[:, rows])
        design = Design(offset, shared=np.moveaxis(shared, 0, 2), common=common, own=own)
        terms = np.repeat(range(len(widths)), widths)
        return design, design.join(terms[:P], terms[P:])

    def _features(self, log_p: Floats, shared: Floats) -> tuple[Floats, Floats]:
        """Fills in `shared` (P, N, K). Returns the neighbourhoods' and the slope's features."""
        logits = _centred(log_p)
        x = (logits - self.mean) / np.sqrt(self.variances.sum())  # of mean squared length 1
        slope = logits / np.sqrt((self.variances + self.mean**2).mean())
        centre, spread = self.summary_moments
        summaries = 3 * np.tanh((_summaries(log_p) - centre) / spread / 3)  # tame outliers

        ends = np.cumsum(list(self.widths.values())[:3])
        curve, modulation, typicality, interaction = np.split(shared, ends)
        curve[0], curve[1:] = SLOPE_IN_CURVE * slope, _curve(log_odds(log_p))
        typicality[:] = self._typicality(x)
        _products(curve[:MODULATED_RANK], summaries.T[..., None].astype(shared.dtype), modulation)
        _products(curve[1 : 1 + INTERACTING_RANK], typicality, interaction)
        near = self.by_logits.features(x @ self.metric)
        return np.hstack([near, self.by_probabilities.features(_on_simplex(log_p))]), slope

    @cached_property
    def _whitened_centroids(self) -> Floats:
        return self.centroids @ self.whitener

    def _typicality(self, x: Floats) -> Floats:
        """(TYPICALITIES, N, K): three surprises, and two distances from the class's centroid."""
        relative, rotated = self.variances / self.variances.mean(), x @ self.axes
        # What is left of each logit once the others have predicted it, by ridge regression.
        surprises = [(rotated * ridge / (relative + ridge)) @ self.axes.T for ridge in RIDGES]
        plain = np.log(distances(x, self.centroids) + 1e-3)
        whitened = distances(x @ self.whitener, self._whitened_centroids)
        features = _centred(np.array([*surprises, plain, whitened]))
        return features / self.typicality_scales[:, None, None]


def log_odds(log_p: Floats) -> Floats:
    """log(p / (1 − p)), without forming 1 − p for the likeliest class, where it may round to 0."""
    is_top = np.arange(log_p.shape[1]) == log_p.argmax(axis=1, keepdims=True)
    others = np.where(is_top, -np.inf, log_p)
    rest = np.where(is_top, logsumexp(others, axis=1, keepdims=True), np.log1p(-np.exp(others)))
    return log_p - rest


def _doubtful_rows(p: Floats, count: int, random: np.random.RandomState) -> Labels:
    """Drawn by how much their labels are in doubt, since that is where a correction counts."""
    doubt = 1 - (p**2).sum(axis=1) + 1e-9
    return (random.exponential(size=len(p)) / (doubt + 0.02 * doubt.mean())).argsort()[:count]


def _on_simplex(log_p: Floats) -> Floats:
    return np.exp(log_p / ROOT) / ROOT_LENGTH


def _products(first: Floats, second: Floats, out: Floats) -> None:
    """Of each of the first features with each of the second."""
    for feature, products in zip(first, np.split(out, len(first)), strict=True):
        np.multiply(feature, second, out=products)


def _summaries(log_p: Floats) -> Floats:
    """(N, 2): each row's entropy, and the log of the spread of its logits."""
    entropy = -(np.exp(log_p) * log_p).sum(axis=1)
    return np.c_[entropy, np.log(log_p.std(axis=1) + 1e-3)]


def _curve(u: Floats) -> Floats:
    """(rank, N, K): the features of log-odds u (N, K), linear between the grid's points."""
    last = len(LOG_ODDS_GRID) - 1
    position = np.interp(u, LOG_ODDS_GRID[[0, last]], [0, last])
    left, basis = np.minimum(position.astype(int), last - 1), curve_basis()
    return basis.take(left, axis=1) + (position - left) * np.diff(basis).take(left, axis=1)


@cache
def curve_basis() -> Floats:
    """(rank, grid): the leading eigenfunctions of a Matérn process, smoothest first."""
    gaps = np.abs(LOG_ODDS_GRID[:, None] - LOG_ODDS_GRID)
    values, vectors = leading(matern(gaps / LOG_ODDS_LENGTH), CURVE_RANK)
    # A saved model must meet the same basis, whichever signs this machine's LAPACK prefers.
    return np.ascontiguousarray((vectors * np.sign(vectors[0]) * np.sqrt(values)).T)


def _centred(values: Floats) -> Floats:
    """Less the mean over classes, which a softmax ignores."""
    return values - values.mean(axis=-1, keepdims=True)

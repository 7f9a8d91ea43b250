"""From the stack's centre to a distribution: a pool of shapes, weighted on held-out rows."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import ndtr, softmax

from calibrant.metrics import GaussianMixture
from calibrant.numerics import Floats
from calibrant.regression.stack.forest import Forest
from calibrant.regression.stack.parts import Part, Rows

LEAST_SCALE = 1e-5  # of the standardised targets
DOUBT_PRIOR, INPUT_PRIOR = 0.3, 0.03  # the deviations of the weights on a log scale
# Weights, means and scales of a bell with heavy tails, whose mean absolute value is about 1.
BELL = np.array([[0.55, 0.42, 0.03], [0, 0, 0], [0.85, 1.55, 4.0]])
BELL_ROWS = 12  # of evidence that it starts with, in a pool
CUTS = (0.04, 0.15, 0.35, 0.5, 0.65, 0.85, 0.96)  # the quantiles by which a forest splits


@dataclass
class Scale(Part):
    """The mean absolute error, log-linear in the members' doubts and, a little, in the inputs."""

    low: Floats  # (F,), as are the next two
    high: Floats
    weights: Floats
    constant: float

    @classmethod
    def fitted(cls, doubts: Floats, x: Floats, errors: Floats, groups: int) -> Self:
        """By the Laplace likelihood of `errors` (N,), of which `groups` are independent."""
        f, unit = np.c_[doubts, x], max(np.abs(errors).mean(), LEAST_SCALE)
        low, high = np.quantile(f, [0.002, 0.998], axis=0)
        f = f.clip(low, high)
        priors = np.repeat([DOUBT_PRIOR, INPUT_PRIOR], [doubts.shape[1], x.shape[1]])
        priors = priors * (groups / len(f)) ** 0.5
        centred, sizes = np.c_[(f - f.mean(axis=0)) * priors, np.ones(len(f))], abs(errors) / unit

        def loss(w: Floats) -> tuple[float, Floats]:
            logs = (centred @ w).clip(-30, 30)
            ratios = (sizes + 1e-3) * np.exp(-logs)
            return (logs + ratios).sum() + w @ w / 2, (1 - ratios) @ centred + w

        w = minimize(loss, np.zeros(centred.shape[1]), jac=True, method="L-BFGS-B").x
        weights = w[:-1] * priors
        return cls(low, high, weights, float(w[-1] + np.log(unit) - f.mean(axis=0) @ weights))

    def __call__(self, doubts: Floats, x: Floats) -> Floats:
        logs = np.c_[doubts, x].clip(self.low, self.high) @ self.weights + self.constant
        return np.exp(logs).clip(LEAST_SCALE)


@dataclass
class Histogram(Part):
    """A Gaussian for each run of the sorted values, with weights that a forest gives each row."""

    overall: Floats  # (3, B): weights, means and scales
    forest: Forest

    @classmethod
    def fitted(
        cls, rows: Rows, bins: int, leaf: int, alone: NDArray[np.bool_] | bool = False
    ) -> tuple[Self, Floats]:
        """Of Y (N, 1). Also gives the held-out weights (N, B). The lowest values may be `alone`."""
        values = rows.Y[:, 0]
        edges = np.quantile(values, ndtr(np.linspace(-2.7, 2.7, bins - 1)), method="lower")
        if len(distinct := np.unique(values)) <= bins:
            edges = distinct
        run = np.unique_inverse(np.where(alone, -1, edges.searchsorted(values)))[1]
        counts = np.bincount(run)
        means = np.bincount(run, values) / counts
        spreads = np.sqrt(np.bincount(run, (values - means[run]) ** 2) / counts)
        overall = np.array([counts / len(run), means, np.maximum(spreads, 0.6 * gaps_at(means))])
        marks = rows._replace(Y=np.eye(len(counts))[run])
        split_on = (np.unique(np.quantile(values, CUTS, method="lower")) < rows.Y).astype(float)
        forest, held_out = Forest.fitted(marks, 60, leaf, 0.5, split_on)
        return cls(overall, forest), held_out.centre


def gaps_at(values: Floats) -> Floats:
    """(B,): from each of some rising values to its nearer neighbour, or 0 if it has none."""
    steps = np.r_[np.inf, np.diff(values), np.inf]
    return np.nan_to_num(np.minimum(steps[1:], steps[:-1]), posinf=0)


def shares_of(log_likelihoods: Floats, prior_rows: Floats) -> Floats:
    """(M,): the likeliest mixture, by EM, from each model's log-likelihoods (N, M)."""
    likelihoods = softmax(log_likelihoods.clip(-1e6), axis=1)
    shares = np.full(len(prior_rows), 1 / len(prior_rows))
    for _ in range(100):
        counts = shares * (1 / (likelihoods @ shares) @ likelihoods) + prior_rows
        shares = counts / counts.sum()
    return shares


def pooled(mixtures: list[GaussianMixture], shares: Floats) -> GaussianMixture:
    weights = [share * each.weights for share, each in zip(shares, mixtures, strict=True)]
    means, scales = [each.means for each in mixtures], [each.scales for each in mixtures]
    return GaussianMixture(*map(np.hstack, (weights, means, scales)))

"""Inputs that have gaps.

A model learns what a gap means from the training rows that have one. Where those are few or none,
it averages over the values that the gap might hold.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import logsumexp, ndtr, ndtri

from calibrant.errors import InputError
from calibrant.metrics import Categorical, GaussianMixture, Warped
from calibrant.numerics import Floats

LEVELS = 64  # of each column's table of quantiles
DRAWS = 32
ENOUGH_GAPS = 40  # in a column, for a model to go only by what it learned of them
MOST_ROWS = 20_000  # from which a copula is estimated
RIDGE = 0.01  # since columns may be collinear
BANDWIDTH = 0.3  # of the draws' spread, so that their mixture is no comb of spikes


class Copula(NamedTuple):
    """A Gaussian copula of the inputs. Unlike a list of donors, it holds no training row."""

    quantiles: Floats  # (LEVELS, D)
    correlations: Floats  # (D, D), of the columns' normal scores

    @classmethod
    def of(cls, X: Floats) -> Self:
        if (is_empty := np.isnan(X).all(axis=0)).any():
            X = np.where(is_empty, 0, X)
        quantiles = np.nanquantile(X, _midpoints(LEVELS), axis=0, method="inverted_cdf")
        X = X[:: 1 + len(X) // MOST_ROWS]
        is_known, u = (~np.isnan(X)).astype(float), np.nan_to_num(_normal_scores(X, quantiles))
        values, vectors = np.linalg.eigh(u.T @ u / (is_known.T @ is_known).clip(1))
        covariance = vectors * values.clip(RIDGE) @ vectors.T
        deviations = np.sqrt(covariance.diagonal())
        return cls(quantiles, covariance / np.outer(deviations, deviations))

    def completions(self, X: Floats, draws: int = DRAWS) -> Floats:
        """(draws, N, D): the rows, with their gaps drawn given their other values.

        The noise is stratified, and the same for every row. So a single draw is the median.
        """
        strata = np.tile(ndtri(_midpoints(draws)), (X.shape[1], 1))
        noise = np.random.default_rng(0).permuted(strata, axis=1).T  # (draws, D)
        u, C = _normal_scores(X, self.quantiles), self.correlations
        completed = np.repeat(X[None], draws, axis=0)
        patterns, which = np.unique(np.isnan(X), axis=0, return_inverse=True)
        for number, gap in enumerate(patterns):
            rows, columns = np.flatnonzero(which == number), np.flatnonzero(gap)
            slopes = np.linalg.solve(C[~gap][:, ~gap], C[~gap][:, gap])
            root = np.linalg.cholesky(C[gap][:, gap] - C[gap][:, ~gap] @ slopes)
            drawn = u[rows][:, ~gap] @ slopes + (noise[:, gap] @ root.T)[:, None]
            level = (LEVELS * ndtr(drawn)).astype(int).clip(max=LEVELS - 1)
            completed[:, rows[:, None], columns] = self.quantiles[level, columns]
        return completed


def learned_gaps(X: Floats) -> Floats:
    """(D,): how far, from 0 to 1, a fit to X (N, D) can tell what a gap in each column means."""
    return np.sqrt(np.isnan(X).sum(axis=0) / ENOUGH_GAPS).clip(max=1)


def gap_marks(X: Floats) -> NDArray[np.bool_]:
    """(D, G): G sets of columns that have their gaps in the same rows, as a category's do."""
    columns = np.flatnonzero(np.isnan(X).any(axis=0))
    patterns = [np.isnan(X[:, column]).tobytes() for column in columns]
    marks = np.zeros((X.shape[1], len(distinct := list(dict.fromkeys(patterns)))), bool)
    marks[columns, [distinct.index(pattern) for pattern in patterns]] = True
    return marks


def require_no_gaps(model: Any, X: Floats) -> None:
    """Unless the model's scikit-learn tags say that it takes them. A plug-in's may not."""
    takes_them = (
        hasattr(model, "__sklearn_tags__") and model.__sklearn_tags__().input_tags.allow_nan
    )
    if not takes_them and np.isnan(X).any():
        raise InputError(
            f"{type(model).__name__} takes no missing inputs. Drop those rows with --drop-missing."
        )


def despite_gaps(
    predict: Callable[[Floats], Any], X: Floats, copula: Copula | None, learned: Any = False
) -> Any:
    """The distribution that `predict` gives, averaged over completions where a row has gaps.

    `learned` (D,) is the share of the completions that leave a column's gaps to `predict`.
    """
    has_gaps = (np.isnan(X) > learned).any(axis=1)
    if not has_gaps.any():
        return predict(X)
    if copula is None:
        raise InputError(
            "some inputs are missing, and this model is from before those were handled. Fit it "
            "again, or drop those rows with --drop-missing."
        )
    is_left = _midpoints(DRAWS)[:, None, None] < learned
    drawn = np.where(is_left, X[has_gaps], copula.completions(X[has_gaps])).reshape(-1, X.shape[1])
    found, complete = predict(np.r_[X[~has_gaps], drawn]), (~has_gaps).sum()
    if isinstance(found, Categorical):
        log_p = np.empty((len(X), found.log_probs.shape[1]))
        log_p[~has_gaps] = found.log_probs[:complete]
        log_p[has_gaps] = logsumexp(np.split(found.log_probs[complete:], DRAWS), axis=0)
        return Categorical.from_logits(log_p)
    if isinstance(found, Warped):
        return replace(found, latent=_averaged(found.latent, has_gaps))
    return _averaged(found, has_gaps)


def _averaged(found: GaussianMixture, has_gaps: np.ndarray) -> GaussianMixture:
    """`found` has the complete rows, then each draw of the others. A draw becomes one Gaussian."""
    complete, own = (~has_gaps).sum(), found.weights.shape[1]
    mean, std = (values[complete:].reshape(DRAWS, -1).T for values in (found.mean, found.std))
    std = np.hypot(std, BANDWIDTH * mean.std(axis=1, keepdims=True))
    arrays = np.zeros((3, len(has_gaps), max(own, DRAWS)))
    arrays[:, ~has_gaps, :own] = [a[:complete] for a in (found.weights, found.means, found.scales)]
    arrays[:, has_gaps, :DRAWS] = np.broadcast_arrays(1 / DRAWS, mean, std)
    # A component of no weight must still lie among the others, for the search for a quantile.
    is_spare = arrays[0] == 0
    return GaussianMixture(arrays[0], *np.where(is_spare, arrays[1:, :, :1], arrays[1:]))


def _midpoints(count: int) -> Floats:
    return (np.arange(count) + 0.5) / count


def _normal_scores(X: Floats, quantiles: Floats) -> Floats:
    """(N, D). Equal values share the middle of their ranks."""
    sides = [
        [table.searchsorted(x, side) for table, x in zip(quantiles.T, X.T, strict=True)]
        for side in ("left", "right")
    ]
    return np.where(np.isnan(X), np.nan, ndtri((np.mean(sides, axis=0).T + 0.5) / (LEVELS + 1)))

"""Label shift: the classes' shares change, while each class's inputs stay as they were."""

import numpy as np
from numpy.typing import ArrayLike

from calibrant.errors import InputError
from calibrant.metrics import Categorical
from calibrant.metrics.arguments import Forecast, as_forecast
from calibrant.numerics import Floats

MOST_STEPS, TOLERANCE = 2000, 1e-8
ROUNDING = 0.015  # by which shares as people type them may miss 1


def with_prior(probs: Forecast, *, old: ArrayLike, new: ArrayLike) -> Floats:
    """(N, K): pₖ newₖ / oldₖ, normalised, for probabilities that suit the shares `old` (K,)."""
    log_p = as_forecast(probs).log_probs
    K = log_p.shape[1]
    return Categorical.from_logits(log_p + np.log(as_prior(new, K) / as_prior(old, K))).probs


def estimate_prior(probs: Forecast, *, old: ArrayLike) -> Floats:
    """(K,): the classes' shares among unlabelled rows, by EM (Saerens et al. 2002).

    K imagined rows have the shares `old`, so that a few real ones cannot rule a class out.
    """
    p = as_forecast(probs).probs
    N, K = p.shape
    shares = start = as_prior(old, K)
    likelihoods = p / start
    for _ in range(MOST_STEPS):
        counts = shares * ((1 / (likelihoods @ shares)) @ likelihoods)
        shares, before = (counts + K * start) / (N + K), shares
        if np.abs(shares - before).max() < TOLERANCE:
            break
    return shares


def as_prior(shares: ArrayLike, classes: int) -> Floats:
    """(K,). A share of 0 becomes a tiny one, so that no row is left without a class."""
    prior = np.asarray(shares, np.float64)
    if prior.shape != (classes,) or not ((prior >= 0).all() and abs(prior.sum() - 1) < ROUNDING):
        raise InputError(
            f"there are {prior.size} shares, which sum to {prior.sum():g}. Give one for each of "
            f"the {classes} classes, none negative, so that they sum to 1."
        )
    return np.maximum(prior / prior.sum(), 1e-100)

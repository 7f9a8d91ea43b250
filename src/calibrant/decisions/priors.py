"""Label shift: the classes' shares change, while each class's inputs stay as they were."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import chdtri

from calibrant.errors import InputError
from calibrant.metrics import Categorical
from calibrant.metrics.arguments import Forecast, as_forecast
from calibrant.numerics import Floats

MOST_STEPS, TOLERANCE = 2000, 1e-8
ROUNDING = 0.015  # by which shares as people type them may miss 1
FALSE_ALARMS = 0.01  # the chance that rows without a shift are taken to have one


class PriorEstimate(NamedTuple):
    """Each is (K,)."""

    shares: Floats  # to correct for: the old ones, but as far as the rows show a shift
    low: Floats  # the ends of each class's 95% interval
    high: Floats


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


def cautious_prior(probs: Forecast, old: Floats, old_rows: float) -> PriorEstimate:
    """EM's estimate, drawn back to shares `old` (K,) that are known from `old_rows` others.

    A weak classifier turns the noise of either sample into a large shift.
    """
    p, old = as_forecast(probs).probs, as_prior(old, len(old))
    (N, K), found = p.shape, estimate_prior(probs, old=old)
    # Pearson's χ² of the mean probabilities, scaled by how far single rows stray from `old`.
    shift, stray = ((p.mean(axis=0) - old) ** 2 / old).sum(), ((p - old) ** 2 / old).sum() / N
    noise = chdtri(K - 1, FALSE_ALARMS) * stray / (K - 1) * (1 / N + 1 / old_rows)
    trust = 1 - (noise / shift) ** 2 if shift > noise else 0.0
    # The inverse of Fisher's information, among shares that sum to 1, for both samples.
    slopes = p / old / (p / old @ found)[:, None]
    inverse = np.linalg.inv(slopes.T @ slopes / N + 1e-9 * np.eye(K))
    variance = (inverse.diagonal() - inverse.sum(axis=1) ** 2 / inverse.sum()).clip(0)
    half = 1.96 * np.sqrt(variance * (1 / N + (found**2 / old).sum() / old_rows))
    return PriorEstimate(old + trust * (found - old), *np.clip([found - half, found + half], 0, 1))


def as_prior(shares: ArrayLike, classes: int) -> Floats:
    """(K,). A share of 0 becomes a tiny one, so that no row is left without a class."""
    prior = np.asarray(shares, np.float64)
    if prior.shape != (classes,) or not ((prior >= 0).all() and abs(prior.sum() - 1) < ROUNDING):
        raise InputError(
            f"there are {prior.size} shares, which sum to {prior.sum():g}. Give one for each of "
            f"the {classes} classes, none negative, so that they sum to 1."
        )
    return np.maximum(prior / prior.sum(), 1e-100)

"""The Gaussian process of `gpcal` in torch. `calibrators/gp_prior.py` explains its terms."""

import math
from typing import Any

import torch
from torch import Tensor

from calibrant.calibrators import gp_prior as constants


def gp_correction(fit: Any, log_p: Tensor) -> Tensor:
    """f (N, K), at the tempered log-probabilities (N, K)."""
    prior, logits = fit.prior_, _centred(log_p)
    x = (logits - prior.mean) / prior.variances.sum().sqrt()
    slope = logits / (prior.variances + prior.mean**2).mean().sqrt()
    entropy, spread = -(log_p.exp() * log_p).sum(1), (logits**2).mean(1).sqrt()
    summaries = torch.stack([entropy, (spread + 1e-3).log()], 1)
    summaries = 3 * ((summaries - prior.summary_moments[0]) / prior.summary_moments[1] / 3).tanh()

    curve = torch.cat([constants.SLOPE_IN_CURVE * slope[..., None], _curve(fit, log_p)], 2)
    typicality = _typicality(prior, x)
    modulation = _products(curve[..., : constants.MODULATED_RANK], summaries[:, None])
    interaction = _products(curve[..., 1 : 1 + constants.INTERACTING_RANK], typicality)
    shared = torch.cat([curve, modulation, typicality, interaction], 2)  # (N, K, P)

    on_simplex = (log_p / constants.ROOT).exp() / constants.ROOT_LENGTH
    points = [(prior.by_logits, x @ prior.metric), (prior.by_probabilities, on_simplex)]
    near = torch.cat([_features(each, at) for each, at in points if len(each.inducing)], 1)
    w, W = fit.weights_[: shared.shape[2]], fit.weights_[shared.shape[2] :].reshape(x.shape[1], -1)
    return (shared * w).sum(2) + W[:, 0] + near @ W[:, 1:-1].T + W[:, -1] * slope


def log_odds(log_p: Tensor) -> Tensor:
    is_top = torch.arange(log_p.shape[1], device=log_p.device) == log_p.argmax(1, keepdim=True)
    others = log_p.masked_fill(is_top, -math.inf)
    return log_p - torch.where(is_top, others.logsumexp(1, keepdim=True), (1 - others.exp()).log())


def _centred(values: Tensor) -> Tensor:
    return values - values.mean(1, keepdim=True)


def _curve(fit: Any, log_p: Tensor) -> Tensor:
    """(N, K, rank)."""
    low, high = constants.LOG_ODDS_GRID[[0, -1]].tolist()
    last = len(fit.curve) - 1
    position = (log_odds(log_p).clamp(low, high) - low) * (last / (high - low))
    left = position.long().clamp_max(last - 1)
    return fit.curve[left] + (position - left)[..., None] * (fit.curve[left + 1] - fit.curve[left])


def _typicality(prior: Any, x: Tensor) -> Tensor:
    """(N, K, TYPICALITIES)."""
    relative, rotated = prior.variances / prior.variances.mean(), x @ prior.axes
    surprises = [(rotated * r / (relative + r)) @ prior.axes.T for r in constants.RIDGES]
    plain = (_distances(x, prior.centroids) + 1e-3).log()
    whitened = _distances(x @ prior.whitener, prior.centroids @ prior.whitener)
    return _centred(torch.stack([*surprises, plain, whitened], 2)) / prior.typicality_scales


def _features(neighbourhood: Any, points: Tensor) -> Tensor:
    scaled = math.sqrt(3) * _distances(points, neighbourhood.inducing)
    features: Tensor = ((1 + scaled) * (-scaled).exp()) @ neighbourhood.root
    return features


def _distances(a: Tensor, b: Tensor) -> Tensor:
    squared = (a * a).sum(1, keepdim=True) - 2 * a @ b.T + (b * b).sum(1)
    return (squared.clamp_min(0) + 1e-8).sqrt()


def _products(first: Tensor, second: Tensor) -> Tensor:
    return (first[..., None] * second[..., None, :]).flatten(2)

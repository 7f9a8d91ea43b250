"""Predictive distributions (eq. 5.32), in standardised units."""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from calibrant.gp.likelihoods import Discrete, Gaussian, Probit
from calibrant.gp.models import Model

NODES = 100
ROWS_AT_ONCE = 500  # since BATGP has 10 000 values for each
LEAST_WEIGHT = 1e-16  # the lighter nodes reach 19 deviations, where a flow may overflow
BINS, BIN_WIDTH = 256, 0.05  # of asinh(distance from the row's median / 2σ)


class Mixture(NamedTuple):
    """Gaussian components, each array (C, N)."""

    weights: Tensor
    means: Tensor
    variances: Tensor

    def log_density(self, z: Tensor) -> Tensor:
        squares = (z - self.means).square() / self.variances
        log_normal = -(squares + torch.log(2 * math.pi * self.variances)) / 2
        return (self.weights.log() + log_normal).logsumexp(0)


def mixture(model: Model, x: Tensor, draws: int, nodes: int = NODES) -> Mixture:
    """The distribution of T(y) at x (N, D): (1/S) Σₛ Σₖ wₖ N(Gₛ(fₖ), σ²).

    Without a flow the sum over nodes has the closed form N(μ, v + σ²).
    """
    assert isinstance(model.likelihood, Gaussian)
    noise, parts = model.likelihood.noise_at(x), []
    for mean, variance in model.draws(x, draws):
        if model.flows:
            (g,), weights = _transformed_nodes(model, x, mean, variance, nodes)
            # Nodes more than 2σ apart would give a comb of spikes, not a density.
            gaps = torch.gradient(g, dim=0)[0] if model.guards else torch.zeros_like(g)
            parts.append((weights[:, None].expand_as(g), g, noise.maximum(gaps.square() / 4)))
        else:
            parts.append((torch.ones_like(mean), mean, variance + noise))
    weights, means, variances = map(torch.cat, zip(*parts, strict=True))
    return Mixture(weights / len(parts), means, variances)


def merged(many: Mixture) -> Mixture:
    """The same distribution in `BINS` components, where BATGP's would have 10 000.

    Components that all but coincide become one, with their weight, mean and variance.
    """
    weights, means, variances = many
    centre, least = means.median(0).values, variances.min(0).values
    offsets = means - centre
    position = torch.asinh(offsets / (2 * least.sqrt())) / BIN_WIDTH + BINS / 2
    bins = position.nan_to_num().clamp(0, BINS - 1).long()

    def total(values: Tensor) -> Tensor:
        return values.new_zeros(BINS, len(centre)).scatter_add_(0, bins, values)

    mass = total(weights)
    shares = weights / mass.gather(0, bins)
    offset = total(shares * offsets)
    variance = total(shares * (variances + (offsets - offset.gather(0, bins)).square()))
    return Mixture(mass, centre + offset, variance.maximum(least))


def log_probs(model: Model, x: Tensor, draws: int, nodes: int = NODES) -> Tensor:
    """(classes, N), averaged in the log domain, so that no class is rounded to impossible."""
    likelihood, parts = model.likelihood, []
    assert isinstance(likelihood, Discrete)
    for mean, variance in model.draws(x, draws):
        if isinstance(likelihood, Probit) and not model.flows:
            parts.append(likelihood.log_probs(mean / (1 + variance).sqrt()))
        else:
            g, weights = _transformed_nodes(model, x, mean, variance, nodes)
            parts.append((weights.log()[:, None] + likelihood.log_probs(g)).logsumexp(1))
    return torch.stack(parts).logsumexp(0) - math.log(len(parts))


def log_density(model: Model, x: Tensor, y: Tensor, draws: int, nodes: int = NODES) -> Tensor:
    """(N,): log p(yₙ | xₙ)."""
    if isinstance(model.likelihood, Gaussian):
        z, log_slope = model.likelihood.unwarped(y)
        return mixture(model, x, draws, nodes).log_density(z) + log_slope
    return log_probs(model, x, draws, nodes).gather(0, y[None])[0]


def _transformed_nodes(
    model: Model, x: Tensor, mean: Tensor, variance: Tensor, count: int
) -> tuple[Tensor, Tensor]:
    """G(f) (K, Q, N), and the weights (Q,)."""
    f, weights = model.likelihood.nodes(mean, variance, count)
    is_kept = weights > (LEAST_WEIGHT if model.guards else 0)
    return model.transform(f[:, is_kept], x), weights[is_kept]

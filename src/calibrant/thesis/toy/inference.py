"""Three ways to fit one model. Each takes points x (N, 2), labels y (N,) and a number of steps."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import partial, reduce

import torch
from torch import Tensor

from calibrant.nn import hmc
from calibrant.nn.mean_field import Noise, objective, posteriors, published_network
from calibrant.nn.tensors import descend, require_finite, seeded
from calibrant.runtime import progress
from calibrant.thesis.toy.problem import Architecture

CHAINS = 4
DRAWS = 200  # of the weights, in a prediction
WATCHED_ROWS = 200  # whose predictions R-hat is taken of
EPOCHS_WITHOUT_KL = 11


@dataclass(frozen=True)
class Predictor:
    log_probs: Callable[[Tensor], Tensor]  # from points (N, 2) to (N, K)
    diagnostics: dict[str, float] = field(default_factory=dict)


def by_hmc(model: Architecture, x: Tensor, y: Tensor, steps: int) -> Predictor:
    """The posterior predictive. The first half of the steps warm up."""
    start = torch.randn(CHAINS, sum(model.sizes))
    chains = hmc.sample(partial(model.potential, x=x, y=y), start, steps // 2, steps - steps // 2)
    # Many sets of weights give one function, so chains may agree on that and on nothing else.
    watched = torch.stack([model.log_probs(w, x[:WATCHED_ROWS]) for w in chains.draws])
    of_predictions = hmc.r_hat(
        watched.gather(2, y[:WATCHED_ROWS].expand(*watched.shape[:2], 1, -1))
    )
    diagnostics = {
        "acceptance": chains.acceptance,
        "r_hat_predictions": of_predictions.nan_to_num(1).max().item(),
        "r_hat_weights": hmc.r_hat(chains.draws).max().item(),
    }
    thinned = chains.draws[:: math.ceil(len(chains.draws) * CHAINS / DRAWS)].flatten(0, 1)
    return Predictor(
        lambda at: _mean(model.log_probs(w[None], at)[0].T for w in thinned), diagnostics
    )


def by_map(model: Architecture, x: Tensor, y: Tensor, steps: int) -> Predictor:
    """The posterior's mode, by SGD with momentum."""
    weights = torch.randn(1, sum(model.sizes), requires_grad=True)
    optimiser = torch.optim.SGD([weights], lr=0.1 / len(y), momentum=0.9)
    _descend(optimiser, lambda _: model.potential(weights, x, y).sum(), steps)
    return Predictor(lambda at: model.log_probs(weights.detach(), at)[0].T)


def by_mfvilr(model: Architecture, x: Tensor, y: Tensor, steps: int) -> Predictor:
    """The mean-field posterior that maximises the untempered bound."""
    network, noise = published_network(model.widths, random_bias=True), Noise(10, local=True)
    for q in posteriors(network):
        q.prior_log_variance = torch.tensor(model.prior_variance).log()

    def loss_at(epoch: int) -> Tensor:
        return objective(network, x, y, noise, beta=(epoch > EPOCHS_WITHOUT_KL) / len(y))

    _descend(torch.optim.Adam(network.parameters(), lr=0.1), loss_at, steps)
    network.requires_grad_(False)
    seed = int(torch.randint(2**31, ()))

    def log_probs(at: Tensor) -> Tensor:
        with seeded(seed):
            return _mean(network(at, None).log_softmax(-1) for _ in range(DRAWS))

    return Predictor(log_probs)


METHODS = {"hmc": by_hmc, "map": by_map, "mfvilr": by_mfvilr}


def _descend(
    optimiser: torch.optim.Optimizer, loss_at: Callable[[int], Tensor], steps: int
) -> None:
    """Full batches, with a tenth of the rate in the second half."""
    for epoch in progress.count(steps, "epoch"):
        require_finite(descend(optimiser, loss_at(epoch)), epoch)
        if epoch == steps // 2:
            optimiser.param_groups[0]["lr"] /= 10


def _mean(log_probs: Iterable[Tensor]) -> Tensor:
    return reduce(torch.logaddexp, log_probs).log_softmax(-1)

"""Ascent of the bound by Adam."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import torch
from numpy.typing import NDArray
from torch import Tensor

from calibrant import progress
from calibrant.gp.collapsed import fit_collapsed
from calibrant.gp.latent import LatentGP
from calibrant.gp.models import Model
from calibrant.gp.networks import MeanFieldNetworks, Networks
from calibrant.gp.recipes import Protocol
from calibrant.tensors import descend, require_finite, shuffled_batches

WEIGHT_DECAY = 1e-5  # which stands for the prior p(W) of dropout networks


class Held(NamedTuple):
    """Parameters that stay as they are for the first `share` of a fixed schedule."""

    parameters: list[Tensor]
    share: float


def fit_model(
    model: Model, x: Tensor, y: Tensor, protocol: Protocol, held: Held, is_held_out: NDArray
) -> tuple[float, int]:
    """Fit to x (N, D) and y (N,). Returns the last bound per row, and the number of epochs."""
    if protocol.collapses and model.is_conjugate and isinstance(model.latent, LatentGP):
        return fit_collapsed(model.latent, model.likelihood, x, y, min(300, protocol.epochs)), 0
    ascent = Ascent(model, protocol)
    learned = [tensor for tensor in held.parameters if tensor.requires_grad]
    for epoch in progress.count(
        protocol.epochs if not protocol.stops else min(protocol.epochs, 300), "epoch"
    ):
        for tensor in learned:
            tensor.requires_grad_(epoch > held.share * protocol.epochs)
        bounds = [
            ascent.step(x[rows], y[rows], len(y))
            for rows in shuffled_batches(len(y), protocol.batch, y.device)
        ]
    return sum(bounds) / len(bounds), protocol.epochs


class Ascent:
    def __init__(self, model: Model, protocol: Protocol) -> None:
        self.model, self.nodes, self.steps = model, protocol.nodes, 0
        self.optimiser = _adam(model, protocol)
        self.rates = [group["lr"] for group in self.optimiser.param_groups]

    def step(self, x: Tensor, y: Tensor, rows: int, rate: float = 1.0) -> float:
        """On a batch out of `rows`, at `rate` times the full rates. Returns the bound per row."""
        for group, full in zip(self.optimiser.param_groups, self.rates, strict=True):
            group["lr"] = rate * full
        if not self.model.training:
            self.model.train()
        loss = descend(self.optimiser, -self.model.elbo(x, y, rows, self.nodes))
        self.steps += 1
        require_finite(loss, math.ceil(self.steps * len(y) / rows))
        return -loss.item() / rows


def batches(x: Tensor, y: Tensor, size: int) -> Iterator[tuple[Tensor, Tensor]]:
    while True:
        for rows in shuffled_batches(len(y), size, y.device):
            yield x[rows], y[rows]


def _adam(model: Model, protocol: Protocol) -> torch.optim.Adam:
    weights = [tensor for part in model.parts(Networks) for tensor in part.parameters()]
    scalars = [t for G in model.flows for t in G.get_submodule("elements").parameters()]
    others = {id(tensor) for tensor in weights + scalars}
    decay = 0 if model.parts(MeanFieldNetworks) else WEIGHT_DECAY
    groups: list[dict[str, Any]] = [
        {"params": [tensor for tensor in model.parameters() if id(tensor) not in others]},
        {"params": scalars, "lr": protocol.flow_rate},
        {"params": weights, "lr": protocol.network_rate, "weight_decay": decay},
    ]
    return torch.optim.Adam(groups, protocol.rate, (0.9, protocol.gradient_memory), fused=True)

"""The two recipes, and the ascent of the bound that they share."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from calibrant import progress
from calibrant.gp.models import SparseGP
from calibrant.tensors import descend, require_finite, shuffled_batches

BATCH_SIZE = 10_000
NETWORK_WEIGHT_DECAY = 1e-5


@dataclass(frozen=True, kw_only=True)
class Protocol:
    epochs: int
    learning_rate: float
    flow_rate: float  # for the flow's scalars, whose steps compound along the chain
    gradient_memory: float  # Adam's β₂
    annealed: float  # the last share of the epochs, over which the rate falls linearly to zero
    nodes: int  # of the quadrature in the bound
    noise_floor: float  # added to σ², in standardised units
    identity_points: int  # the grid on which a flow is fitted to the identity
    identity_steps: int
    network_steps: int  # fitting each network to a constant; 0 sets the constant directly

    def rate_factor(self, epochs_done: int) -> float:
        remaining = 1 - epochs_done / self.epochs
        return remaining / self.annealed if remaining < self.annealed else 1.0


RECIPES = {
    "thesis": Protocol(
        epochs=15_000,
        learning_rate=0.01,
        flow_rate=0.01,
        gradient_memory=0.999,
        annealed=0.0,
        nodes=100,
        noise_floor=0.0,
        identity_points=5000,
        identity_steps=2000,
        network_steps=2000,
    ),
    "tuned": Protocol(
        epochs=1000,
        learning_rate=0.03,
        flow_rate=0.003,
        gradient_memory=0.95,
        annealed=0.5,
        nodes=20,
        noise_floor=1e-6,
        identity_points=200,
        identity_steps=300,
        network_steps=0,
    ),
}


def maximise_elbo(model: SparseGP, x: Tensor, y: Tensor, protocol: Protocol) -> float:
    """Fit `model` to x (N, D) and y (N,) with Adam. Returns the last epoch's bound per row."""
    optimiser = _adam(model, protocol)
    schedule = torch.optim.lr_scheduler.LambdaLR(optimiser, protocol.rate_factor)
    model.train()
    for epoch in progress.count(protocol.epochs, "epoch"):
        losses = [
            descend(optimiser, -model.elbo(x[rows], y[rows], len(y)))
            for rows in shuffled_batches(len(y), BATCH_SIZE, y.device)
        ]
        schedule.step()
        loss = torch.stack(losses).mean()
        require_finite(loss, epoch)
    return -loss.item() / len(y)


def _adam(model: SparseGP, protocol: Protocol) -> torch.optim.Adam:
    """Weight decay, which stands for the prior p(W), falls on the flow's networks alone."""

    def under(*prefixes: str) -> list[Tensor]:
        return [tensor for name, tensor in model.named_parameters() if name.startswith(prefixes)]

    groups: list[dict[str, Any]] = [
        {"params": under("latent.", "log_noise")},
        {"params": under("flow.elements."), "lr": protocol.flow_rate},
        {"params": under("flow.networks."), "weight_decay": NETWORK_WEIGHT_DECAY},
    ]
    betas = (0.9, protocol.gradient_memory)
    return torch.optim.Adam(groups, lr=protocol.learning_rate, betas=betas, fused=True)

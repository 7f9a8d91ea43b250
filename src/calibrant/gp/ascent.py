"""Adam on a model's bound, one minibatch at a time."""

import math
from collections.abc import Iterator
from statistics import fmean
from typing import Any

import torch
from torch import Tensor

from calibrant.gp.latent import LatentGP
from calibrant.gp.models import Model
from calibrant.gp.networks import MeanFieldNetworks, Networks
from calibrant.gp.recipes import FitSettings
from calibrant.nn.tensors import descend, require_finite, shuffled_batches

MOST_UNREAD = 100  # losses left on a GPU, since to read one is to wait for it


class Ascent:
    def __init__(self, model: Model, protocol: FitSettings) -> None:
        self.model, self.protocol, self.steps = model.train(), protocol, 0
        self.optimiser = _adam(model, protocol)
        self.rates = [group["lr"] for group in self.optimiser.param_groups]
        self._losses: list[float] = []
        self._unread: list[Tensor] = []

    def use(self, x: Tensor, y: Tensor) -> None:
        """Draw the batches from x (N, D) and y (N,) from now on."""
        self.rows, self.batches = len(y), _batches(x, y, self.protocol)
        self.steps_an_epoch = math.ceil(len(y) / self.protocol.batch)

    def step(self, rate: float = 1.0) -> None:
        """At `rate` times the full rates."""
        for group, full in zip(self.optimiser.param_groups, self.rates, strict=True):
            group["lr"] = rate * full
        bound = self.model.elbo(*next(self.batches), self.rows, self.protocol.nodes)
        self.steps += 1
        self._unread.append(descend(self.optimiser, -bound) / self.rows)
        if not bound.is_cuda or len(self._unread) == MOST_UNREAD:
            self._read()

    def mean_bound(self, steps: int) -> float:
        """Per row, as the batches of the last so many steps estimate it."""
        self._read()
        return -fmean(self._losses[-steps:])

    def _read(self) -> None:
        losses = torch.stack(self._unread).cpu() if self._unread else torch.empty(0)
        for step, loss in enumerate(losses, self.steps - len(losses) + 1):
            require_finite(loss, math.ceil(step / self.steps_an_epoch))
        self._losses += losses.tolist()
        self._unread.clear()


def _batches(x: Tensor, y: Tensor, protocol: FitSettings) -> Iterator[tuple[Tensor, Tensor]]:
    size = protocol.batch
    while len(y) <= size:
        yield x, y
    if protocol.searches:  # all alike, since a small last one would count as much as the others
        size = math.ceil(len(y) / math.ceil(len(y) / size))
    while True:
        for rows in shuffled_batches(len(y), size, y.device):
            yield x[rows], y[rows]


def _adam(model: Model, protocol: FitSettings) -> torch.optim.Adam:
    latents = model.parts(LatentGP)
    variational = [tensor for gp in latents for tensor in (gp.z, *gp.q_u)]
    scalars = [t for G in model.flows for t in G.get_submodule("elements").parameters()]
    weights = [tensor for part in model.parts(Networks) for tensor in part.parameters()]
    grouped = {id(tensor) for tensor in variational + scalars + weights}
    decay = 0 if model.parts(MeanFieldNetworks) else protocol.weight_decay
    groups: list[dict[str, Any]] = [
        {"params": [tensor for tensor in model.parameters() if id(tensor) not in grouped]},
        {"params": variational, "lr": protocol.variational_rate(len(latents[0].z))},
        {"params": scalars, "lr": protocol.flow_rate},
        {"params": weights, "lr": protocol.network_rate, "weight_decay": decay},
    ]
    groups = [group for group in groups if group["params"]]
    return torch.optim.Adam(groups, protocol.rate, (0.9, protocol.gradient_memory), fused=True)

"""An ensemble of mixture-density networks (Bishop 1994), trained as one stack."""

import math
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import silu, softplus

from calibrant.estimators import Examples, centres_and_units
from calibrant.metrics import GaussianMixture
from calibrant.nn.resuming import arrays, tensors
from calibrant.nn.tensors import require_finite, seeded
from calibrant.numerics import Floats
from calibrant.registry import register
from calibrant.regression.base import StandardisedRegressor
from calibrant.runtime import progress
from calibrant.settings import Count, Whole

WIDTH, FREQUENCY_SCALE = 128, 1.5
MOST_WAVES = 256  # over all the inputs
STEPS, BATCH = 32, 256  # it takes STEPS × √N steps
RATE, DECAY, LARGEST_GRADIENT = 5e-3, 0.05, 5.0
FARTHEST = 6.0  # deviations. An input is held within this, so that no prediction runs away.


class MixtureNetworks(nn.Module):
    """E networks from x (E, N, D) to a mixture of C Gaussians.

    Each input comes with sines and cosines of learned frequencies (Gorishniy et al. 2022).
    """

    def __init__(self, members: int, inputs: int, waves: int, components: int) -> None:
        super().__init__()
        self.frequencies = nn.Parameter(FREQUENCY_SCALE * torch.randn(members, 1, inputs, waves))
        self.weights, self.biases = nn.ParameterList(), nn.ParameterList()
        for n, m in pairwise([inputs * (1 + 2 * waves), WIDTH, WIDTH, 3 * components]):
            self.weights.append(torch.empty(members, n, m).uniform_(-1, 1) / n**0.5)
            self.biases.append(torch.empty(members, 1, m).uniform_(-1, 1) / n**0.5)

    def forward(self, x: Tensor, least_scale: float) -> tuple[Tensor, Tensor, Tensor]:
        """Log-weights, means and scales, each (E, N, C)."""
        phases = (x[..., None] * self.frequencies).flatten(2)
        h = torch.cat([x, phases.sin(), phases.cos()], dim=2)
        for layer, (W, b) in enumerate(zip(self.weights, self.biases, strict=True)):
            h = torch.baddbmm(b, silu(h) if layer else h, W)
        logits, means, scales = h.chunk(3, dim=2)
        return logits.log_softmax(2), means, least_scale + softplus(scales)


@register("gp", "mdn", family="rival", title="Ensemble of mixture-density networks")
@dataclass(eq=False, repr=False, kw_only=True)
class MDNRegressor(StandardisedRegressor):
    """The mean density of several networks, each of which predicts a mixture of Gaussians.

    Args:
        waves: Frequencies for each input. They let a network follow quick variation, and 0 suits
            a smooth target.
        epochs: The most passes over the rows.
    """

    members: Count = 4
    components: Count = 5
    waves: Whole = 8
    epochs: Count | None = None

    def state(self) -> dict[str, Any]:
        return super().state() | {"networks_": arrays(self.networks_.state_dict())}

    def restore(self, state: dict[str, Any]) -> None:
        super().restore(state)
        with seeded(0):
            self.networks_: nn.Module = self._untrained().double()
        self.networks_.load_state_dict(tensors(state["networks_"]))

    def _learn(self, examples: Examples) -> None:
        X, N = examples.X, len(examples.y)
        medians = np.nan_to_num(np.ma.median(np.ma.masked_invalid(X), axis=0).filled(0))
        self.input_centres_, self.input_units_ = centres_and_units(
            np.where(np.isnan(X), medians, X)
        )
        x, y = self._features(X).float(), torch.tensor(examples.y).float()
        batch = min(BATCH, max(16, N // 8))
        steps = math.ceil(min(STEPS * N**0.5, (self.epochs or math.inf) * N / batch))
        with seeded(self.seed):
            self.networks_ = networks = self._untrained()
            adam = torch.optim.AdamW(networks.parameters(), weight_decay=DECAY, fused=True)
            for step in progress.count(steps, "step"):
                adam.param_groups[0]["lr"] = RATE * _one_cycle(step / (steps + 1))
                rows = self._batches(N, batch)
                log_w, means, scales = networks(x[rows], self.least_scale_)
                log_p = log_w - ((y[rows, None] - means) / scales) ** 2 / 2 - scales.log()
                loss = -log_p.logsumexp(2).mean(1).sum()
                adam.zero_grad()
                loss.backward()
                nn.utils.clip_grad_norm_(networks.parameters(), LARGEST_GRADIENT, foreach=True)
                adam.step()
        require_finite(loss, math.ceil(steps * batch / N))
        networks.double()  # so that a row's prediction does not depend on which rows come with it

    @torch.no_grad()
    def _predict(self, X: Floats) -> GaussianMixture:
        x = self._features(X).expand(self.members, -1, -1)
        parts = zip(
            *(self.networks_(each, self.least_scale_) for each in x.split(4096, 1)), strict=True
        )
        log_w, means, scales = (torch.cat(p, 1).transpose(0, 1).flatten(1).numpy() for p in parts)
        return GaussianMixture(np.exp(log_w) / self.members, means, scales)

    def _batches(self, rows: int, size: int) -> Tensor:
        """(E, size): each network's next rows."""
        return torch.randint(rows, (self.members, size))

    def _features(self, X: Floats) -> Tensor:
        """Standardised inputs with 0 in their gaps, then a mark of each gap."""
        x = np.nan_to_num((X - self.input_centres_) / self.input_units_).clip(-FARTHEST, FARTHEST)
        return torch.tensor(np.c_[x, np.isnan(X[:, self.learned_gaps_ > 0])])

    def _untrained(self) -> MixtureNetworks:
        inputs = len(self.input_units_) + int(np.count_nonzero(self.learned_gaps_))
        waves = min(self.waves, MOST_WAVES // inputs)
        return MixtureNetworks(self.members, inputs, waves, self.components)


def _one_cycle(share: float) -> float:
    """Of the peak rate, at that share of the steps."""
    return min(share / 0.2, (1 + math.cos(math.pi * max(0, share - 0.2) / 0.8)) / 2)

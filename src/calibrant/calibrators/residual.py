"""The network of the tuned Bayesian calibrators, which starts as temperature scaling."""

import math
from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn

from calibrant.nn.mean_field import Gaussian, MeanFieldLinear, MeanFieldNetwork, Noise


class TemperatureResidual(nn.Module):
    """exp(g) z + s₁ h₁(z / r) + s₂ h₂(z / r): the logits z of `ts`, plus Bayesian corrections.

    h₁ is linear, h₂ has the hidden layers, if any, and g is a scalar with the prior N(0, 0.5²).
    Each s is a point estimate that maximises the bound. As it is the scale of the prior over its
    correction, rows that give no evidence for one shrink it, and temperature scaling remains.
    """

    START_SCALE = 0.3
    START_LOG_VARIANCE = -3.0

    def __init__(self, widths: Sequence[int], spread: float) -> None:
        super().__init__()
        shapes = dict.fromkeys([(widths[0], widths[-1]), tuple(widths)])
        self.corrections = nn.ModuleList(map(self._correction, shapes))
        self.log_scales = nn.Parameter(torch.full((len(shapes),), math.log(self.START_SCALE)))
        self.gain = Gaussian(torch.zeros(1, 1), torch.full((1, 1), 2 * self.START_LOG_VARIANCE))
        self.spread = spread

    def forward(self, z: Tensor, noise: Noise | None) -> Tensor:
        gain = self.gain.sample(noise.samples) if noise else self.gain.sample()
        x, logits = z / self.spread, (gain / 2).exp() * z
        scales = self.log_scales.exp().split(1, dim=-1)
        for scale, correction in zip(scales, self.corrections, strict=True):
            logits = logits + scale * correction(x, noise)
        return logits

    def _correction(self, widths: Sequence[int]) -> MeanFieldNetwork:
        layers = [
            MeanFieldLinear(
                Gaussian(torch.randn(n, m), torch.full((n, m), self.START_LOG_VARIANCE)),
                Gaussian(torch.zeros(m), torch.full((m,), self.START_LOG_VARIANCE)),
                scale=n**-0.5,
            )
            for n, m in pairwise(widths)
        ]
        nn.init.zeros_(layers[-1].weight.mean)
        return MeanFieldNetwork(layers)

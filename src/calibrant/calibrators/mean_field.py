"""ReLU networks with an independent Gaussian posterior over each weight and bias.

Each is called as `network(x, samples)` on x (N, inputs). With `samples=None` all rows share one
draw of the weights, giving (N, outputs). With S samples the local reparameterisation (Kingma et
al. 2015) draws each row's pre-activations separately, giving (S, N, outputs).
"""

import math
from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn


class Gaussian(nn.Module):
    """q = N(μ, σ²) for each element of a tensor, under the prior N(0, 1)."""

    def __init__(self, mean: Tensor, log_variance: Tensor) -> None:
        super().__init__()
        self.mean = nn.Parameter(mean)
        self.log_variance = nn.Parameter(log_variance)

    @property
    def variance(self) -> Tensor:
        return self.log_variance.exp()

    def sample(self) -> Tensor:
        return self.mean + self.variance.sqrt() * torch.randn_like(self.mean)

    def kl(self) -> Tensor:
        """KL[q ‖ p], summed over the elements."""
        return (self.variance + self.mean**2 - 1 - self.log_variance).sum() / 2


class MeanFieldLinear(nn.Module):
    """s (xW + b). The fixed scale s turns the unit prior of W and b into N(0, s²)."""

    def __init__(self, weight: Gaussian, bias: Gaussian, scale: float = 1.0) -> None:
        super().__init__()
        self.weight, self.bias, self.scale = weight, bias, scale

    def forward(self, x: Tensor, samples: int | None) -> Tensor:
        if samples is None:
            return self.scale * (x @ self.weight.sample() + self.bias.sample())
        mean = x @ self.weight.mean + self.bias.mean
        variance = x**2 @ self.weight.variance + self.bias.variance
        noise = torch.randn(samples, *mean.shape[-2:], dtype=x.dtype, device=x.device)
        return self.scale * (mean + variance.sqrt() * noise)


class MeanFieldNetwork(nn.Module):
    def __init__(self, layers: Sequence[MeanFieldLinear]) -> None:
        super().__init__()
        self.layers = nn.ModuleList(layers)

    def forward(self, x: Tensor, samples: int | None) -> Tensor:
        *hidden, last = self.layers
        for layer in hidden:
            x = layer(x, samples).relu()
        return last(x, samples)


class TemperatureResidual(nn.Module):
    """z / T + s h(z / r): temperature scaling, plus a Bayesian correction h.

    T and s are point estimates that maximise the bound. As s is the scale of the prior over the
    correction, rows that give no evidence for one shrink it, and temperature scaling remains.
    """

    START_SCALE = 0.3
    START_LOG_VARIANCE = -3.0

    def __init__(self, widths: Sequence[int], temperature: float, spread: float) -> None:
        super().__init__()
        self.log_temperature = nn.Parameter(torch.tensor(math.log(temperature)))
        self.log_scale = nn.Parameter(torch.tensor(math.log(self.START_SCALE)))
        self.spread = spread
        layers = [
            MeanFieldLinear(
                Gaussian(torch.randn(n, m), torch.full((n, m), self.START_LOG_VARIANCE)),
                Gaussian(torch.zeros(m), torch.full((m,), self.START_LOG_VARIANCE)),
                scale=n**-0.5,
            )
            for n, m in pairwise(widths)
        ]
        nn.init.zeros_(layers[-1].weight.mean)
        self.correction = MeanFieldNetwork(layers)

    def forward(self, z: Tensor, samples: int | None) -> Tensor:
        z = z - z.mean(-1, keepdim=True)  # a constant added to a row's logits means nothing
        correction = self.correction(z / self.spread, samples)
        return z / self.log_temperature.exp() + self.log_scale.exp() * correction


def published_network(widths: Sequence[int]) -> MeanFieldNetwork:
    """The thesis's start for MFVILR: as wide as the prior, and with no fan-in scaling."""
    return MeanFieldNetwork(
        [
            MeanFieldLinear(
                Gaussian(torch.randn(n, m), torch.randn(n, m)),
                Gaussian(torch.zeros(m), torch.zeros(m)),
            )
            for n, m in pairwise(widths)
        ]
    )


def total_kl(network: nn.Module) -> Tensor:
    return torch.stack([q.kl() for q in network.modules() if isinstance(q, Gaussian)]).sum()

"""ReLU networks with an independent Gaussian posterior over each weight and bias.

Each is called as `network(x, noise)` on x (N, inputs). Without `noise` all rows share one draw of
the weights, giving (N, outputs). With it there are S draws, giving (S, N, outputs).
A stack of C networks (`calibrators.variational`) shares its draws, and gives (C, S, N, outputs).
"""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import NamedTuple

import torch
from torch import Tensor, nn

Divergence = Callable[[Tensor, Tensor], Tensor]  # from N(0, 1), given means and log-variances


class Noise(NamedTuple):
    samples: int  # S
    # Whether to draw each row's pre-activations separately (Kingma et al. 2015), and not weights.
    local: bool


class Gaussian(nn.Module):
    """q = N(μ, σ²) for each element of a tensor, under a prior that starts as N(0, 1)."""

    def __init__(self, mean: Tensor, log_variance: Tensor) -> None:
        super().__init__()
        self.shape = mean.shape  # of a draw, even once the parameters have been stacked
        self.mean = nn.Parameter(mean)
        self.log_variance = nn.Parameter(log_variance)
        self.prior_mean: Tensor | float = 0.0
        self.prior_log_variance: Tensor | None = None

    @property
    def variance(self) -> Tensor:
        return self.log_variance.exp()

    def sample(self, *shape: int) -> Tensor:
        # A prediction's single draw is made on the CPU, so that a saved fit repeats on any device.
        device = self.mean.device if shape else "cpu"
        noise = torch.randn(*shape, *self.shape, dtype=self.mean.dtype, device=device)
        return self.mean + self.variance.sqrt() * noise.to(self.mean.device)

    def standardised(self) -> tuple[Tensor, Tensor]:
        """q's mean and log-variance, in units in which the prior is N(0, 1)."""
        if self.prior_log_variance is None:
            return self.mean, self.log_variance
        mean = (self.mean - self.prior_mean) / (self.prior_log_variance / 2).exp()
        return mean, self.log_variance - self.prior_log_variance


class MeanFieldLinear(nn.Module):
    """s (xW + b). The fixed scale s turns the unit prior of W and b into N(0, s²)."""

    def __init__(self, weight: Gaussian, bias: Gaussian, scale: float = 1.0) -> None:
        super().__init__()
        self.weight, self.bias, self.scale = weight, bias, scale

    def learn_prior(self) -> None:
        """Give each output unit one prior for its weights and its bias, which the bound chooses."""
        mean, log_variance = (nn.Parameter(torch.zeros_like(self.bias.mean)) for _ in range(2))
        for q in (self.weight, self.bias):
            q.prior_mean, q.prior_log_variance = mean, log_variance

    def forward(self, x: Tensor, noise: Noise | None) -> Tensor:
        W, b = self.weight, self.bias
        if noise is None:
            y = x @ W.sample() + b.sample()
        elif noise.local:
            mean, variance = x @ W.mean + b.mean, x.square() @ W.variance + b.variance
            epsilon = torch.randn(noise.samples, *mean.shape[-2:], dtype=x.dtype, device=x.device)
            y = mean + variance.sqrt() * epsilon
        else:
            y = x @ W.sample(noise.samples) + b.sample(noise.samples, 1)
        return y if self.scale == 1 else self.scale * y


class MeanFieldNetwork(nn.Module):
    def __init__(self, layers: Sequence[MeanFieldLinear]) -> None:
        super().__init__()
        self.layers = nn.ModuleList(layers)

    def forward(self, x: Tensor, noise: Noise | None) -> Tensor:
        *hidden, last = self.layers
        for layer in hidden:
            x = layer(x, noise).relu_()
        return last(x, noise)


def published_network(widths: Sequence[int], random_bias: bool = False) -> MeanFieldNetwork:
    """The thesis's start: as wide as the prior, and with no fan-in scaling."""
    start = torch.randn if random_bias else torch.zeros
    return MeanFieldNetwork(
        [
            MeanFieldLinear(
                Gaussian(torch.randn(n, m), torch.randn(n, m)), Gaussian(start(m), start(m))
            )
            for n, m in pairwise(widths)
        ]
    )


def posteriors(network: nn.Module) -> list[Gaussian]:
    return [q for q in network.modules() if isinstance(q, Gaussian)]


def kl(mean: Tensor, log_variance: Tensor) -> Tensor:
    """KL[N(μ, σ²) ‖ N(0, 1)], element by element."""
    return (log_variance.exp() - 1 - log_variance).addcmul(mean, mean) / 2


def renyi(mean: Tensor, log_variance: Tensor, alpha: float) -> Tensor:
    """Rényi's divergence of order α between the same two. It tends to the KL as α tends to 1."""
    s = alpha + (1 - alpha) * log_variance.exp()
    return (alpha * mean**2 / s - log_variance + s.log() / (1 - alpha)) / 2


def total_kl(network: nn.Module, stack: Sequence[int] = (), divergence: Divergence = kl) -> Tensor:
    """From q to p, summed over all the weights and biases. Its shape is `stack`: () or (C,)."""
    moments = zip(*(q.standardised() for q in posteriors(network)), strict=True)
    mean, log_variance = (torch.cat([p.view(*stack, -1) for p in parts], -1) for parts in moments)
    return divergence(mean, log_variance).sum(-1)


def objective(
    network: nn.Module,
    z: Tensor,
    y: Tensor,
    noise: Noise,
    beta: Tensor | float,
    w: Tensor | float = 1.0,
    divergence: Divergence = kl,
) -> Tensor:
    """(1/B) Σᵢ wᵢ (1/S) Σₛ −log p(yᵢ | zᵢ, θₛ) + β KL, for inputs z (B, K) and labels y (B,).

    For a stack, β and the result are (C,).
    """
    log_p = network(z, noise).mT.log_softmax(-2)  # with few classes, the last axis would be slow
    stack = log_p.shape[:-3]
    log_likelihoods = w * log_p.gather(-2, y.expand(*log_p.shape[:-2], 1, -1))
    return beta * total_kl(network, stack, divergence) - log_likelihoods.view(*stack, -1).mean(-1)

"""The networks θ(x, W) that give a flow's input-dependent parameters (eq. 5.12).

Each of the P parameters has a network of its own, and the P are computed as one stack. In training
every row has its own noise. In prediction a draw serves every row: a row's distribution is the
same, and its estimate does not depend on which other rows are predicted with it.
"""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn

from calibrant.nn.mean_field import Gaussian, MeanFieldLinear, Noise, total_kl

ACTIVATIONS = {"relu": torch.relu_, "tanh": torch.tanh_}
ROWS_FOR_LIMITS = 20_000
START_LOG_VARIANCE = -10.0  # of a mean-field weight


class Networks(nn.Module):
    """From inputs x (N, D) to θ (P, N), with dropout after each hidden layer."""

    is_sampled = False  # in prediction; if not, W is at its point estimate
    limits: Tensor  # (2, P, 1): of θ in prediction

    def __init__(self, count: int, widths: Sequence[int], activation: str, dropout: float) -> None:
        super().__init__()
        self.activation, self.dropout = ACTIVATIONS[activation], dropout
        self.register_buffer(
            "limits", torch.tensor([-torch.inf, torch.inf])[:, None, None].repeat(1, count, 1)
        )
        self.weights, self.biases = nn.ParameterList(), nn.ParameterList()
        for inputs, outputs in pairwise([*widths, 1]):
            bound = inputs**-0.5  # as in nn.Linear
            self.weights.append(torch.empty(count, inputs, outputs).uniform_(-bound, bound))
            self.biases.append(torch.empty(count, 1, outputs).uniform_(-bound, bound))

    def forward(self, x: Tensor) -> Tensor:
        # (P, width, N): with the rows last, the narrow first and last products are quicker.
        h = x.T.to(self.weights[0].dtype).expand(len(self.weights[0]), -1, -1)
        *hidden, last = range(len(self.weights))
        for layer in hidden:
            h = self.perturb(self.activation(self.linear(layer, h)))
        theta = self.linear(last, h).squeeze(1)
        return (theta if self.training else theta.clamp(*self.limits)).to(x.dtype)

    @torch.no_grad()
    def limit_to(self, x: Tensor) -> None:
        """Keep θ within its range on these inputs. It is an exponent, so must not run away."""
        rows = torch.randint(len(x), (ROWS_FOR_LIMITS,), device=x.device)
        self.limits.copy_(torch.stack(self.train()(x[rows]).aminmax(dim=1, keepdim=True)))

    def linear(self, layer: int, h: Tensor) -> Tensor:
        return torch.baddbmm(self.biases[layer].mT, self.weights[layer].mT, h)

    def perturb(self, h: Tensor) -> Tensor:
        if self.training:
            return h * _mask(h, self.dropout)
        if self.is_sampled:  # drawn on the CPU, so that a saved fit repeats on any device
            return h * _mask(h[..., :1].cpu(), self.dropout).to(h)
        return h

    def kl(self) -> Tensor | float:
        """KL[q(W) ‖ p(W)]. With dropout, the optimiser's weight decay stands for it."""
        return 0.0


class MeanFieldNetworks(Networks):
    """An independent Gaussian q for each weight and bias, under a N(0, 1) prior, and no dropout."""

    def __init__(self, count: int, widths: Sequence[int], activation: str, dropout: float) -> None:
        super().__init__(count, widths, activation, dropout)
        self.layers = nn.ModuleList(
            MeanFieldLinear(_around(weight), _around(bias))
            for weight, bias in zip(self.weights, self.biases, strict=True)
        )

    def linear(self, layer: int, h: Tensor) -> Tensor:
        if self.training:
            return self.layers[layer](h.mT, Noise(len(h), local=True)).mT
        return self.layers[layer](h.mT, None).mT if self.is_sampled else super().linear(layer, h)

    def perturb(self, h: Tensor) -> Tensor:
        return h

    def kl(self) -> Tensor | float:
        return total_kl(self)


def _around(mean: nn.Parameter) -> Gaussian:
    q = Gaussian(mean.data, torch.full_like(mean, START_LOG_VARIANCE))
    q.mean = mean
    return q


def _mask(like: Tensor, rate: float) -> Tensor:
    """0 with probability `rate`, else 1 / (1 − rate).

    Each 64 random bits serve four units. A saved model's predictions rest on these very draws.
    """
    words = torch.empty(like.numel() // 4 + 1, dtype=torch.int64, device=like.device)
    draws = words.random_(-(2**63), None).view(torch.int16)[: like.numel()].view(like.shape)
    is_kept = draws >= int(rate * 2**16) - 2**15
    return is_kept.view(torch.uint8).to(like.dtype).div_(1 - rate)

"""The doubly stochastic deep GP of Salimbeni and Deisenroth (2017)."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from calibrant.gp.flows import scalar
from calibrant.gp.latent import LatentGP

START_WHITE_NOISE = 1e-6


class HiddenLayer(nn.Module):
    """h = x P + f(x) + ε, for a fixed P (D, W), W latent GPs f, and white noise ε."""

    projection: Tensor

    def __init__(self, latent: LatentGP, projection: Tensor) -> None:
        super().__init__()
        self.latent = latent
        self.register_buffer("projection", projection)
        self.log_white_noise = scalar(math.log(START_WHITE_NOISE))

    def forward(self, x: Tensor) -> Tensor:
        """One draw (N, W). In prediction all rows share its noise, as they do a dropout mask."""
        mean, variance = self.latent.marginals(x)
        noise = torch.randn_like(mean) if self.training else torch.randn(len(mean), 1).to(x)
        return (
            x @ self.projection + (mean + (variance + self.log_white_noise.exp()).sqrt() * noise).T
        )


class DeepGP(nn.Module):
    """Stands in for a `LatentGP`, with marginals that are conditional on a draw of its layers."""

    def __init__(self, hidden: Sequence[HiddenLayer], last: LatentGP) -> None:
        super().__init__()
        self.hidden, self.last = nn.Sequential(*hidden), last

    def marginals(self, x: Tensor) -> tuple[Tensor, Tensor]:
        return self.last.marginals(self.hidden(x))

    def kl(self) -> Tensor:
        return torch.stack([gp.kl() for gp in self.modules() if isinstance(gp, LatentGP)]).sum()


def linear_mean(x: Tensor, width: int) -> Tensor:
    """P (D, W): the identity at equal width, and else the leading principal directions of x."""
    if width == x.shape[1]:
        return torch.eye(width).to(x)
    return torch.linalg.eigh(x.T @ x).eigenvectors[:, -width:].flip(1)

"""p(y | g), where g (K, Q, N) holds the transformed latent values at Q nodes."""

import math
from functools import cache

import numpy as np
import torch
from torch import Tensor, nn

from calibrant.gp.flows import scalar
from calibrant.gp.transform import Transform


class Likelihood(nn.Module):
    outputs = 1  # K, the number of latent GPs

    def nodes(self, mean: Tensor, variance: Tensor, count: int) -> tuple[Tensor, Tensor]:
        """f (K, Q, N) and w (Q,), with E[h(f)] ≈ Σₖ wₖ h(fₖ) under N(mean, variance) (K, N)."""
        points, weights = _gauss_hermite(count, mean.device)
        return mean[:, None].addcmul(variance.sqrt()[:, None], points[:, None]), weights

    def log_density(self, y: Tensor, g: Tensor, x: Tensor | None = None) -> Tensor:
        """(Q, N), for y (N,) at inputs x (N, D)."""
        raise NotImplementedError


class Gaussian(Likelihood):
    """T(y) = g + ε with ε ~ N(0, σ²), where T is the inverse of the `warp`, if any (eq. 5.30).

    Each of the last inputs, the `marks`, is 1 for a row with some gap, and adds a variance to σ².
    Otherwise what the gaps hide would widen the intervals of the complete rows.
    """

    def __init__(
        self, noise: float, floor: float, warp: Transform | None = None, marks: int = 0
    ) -> None:
        super().__init__()
        self.log_noise, self.floor, self.warp = scalar(math.log(noise)), floor, warp
        self.log_gap_noise = scalar(torch.full((marks,), math.log(noise))) if marks else None

    @property
    def noise(self) -> Tensor:
        """σ²."""
        return self.log_noise.exp() + self.floor

    def noise_at(self, x: Tensor | None) -> Tensor:
        """The variance of ε at inputs x (N, D), which broadcasts to (N,)."""
        if self.log_gap_noise is None or x is None:
            return self.noise
        return self.noise + x[:, -len(self.log_gap_noise) :] @ self.log_gap_noise.exp()

    def unwarped(self, y: Tensor) -> tuple[Tensor, Tensor]:
        """T(y) and log T′(y)."""
        return self.warp.invert(y) if self.warp else (y, torch.zeros_like(y))

    def log_density(self, y: Tensor, g: Tensor, x: Tensor | None = None) -> Tensor:
        (z, log_slope), noise = self.unwarped(y), self.noise_at(x)
        normaliser = log_slope - torch.log(2 * math.pi * noise) / 2
        return normaliser + (z - g[0]).square() * (-0.5 / noise)

    def mean_expected_log_density(
        self, y: Tensor, mean: Tensor, variance: Tensor, x: Tensor | None = None
    ) -> Tensor:
        """Over the rows, of E[log p(y | g)] under g ~ N(mean, variance). Each is (N,)."""
        (z, log_slope), noise = self.unwarped(y), self.noise_at(x)
        squared_error = (z - mean).square() + variance
        return (log_slope - (torch.log(2 * math.pi * noise) + squared_error / noise) / 2).mean()


class Discrete(Likelihood):
    def log_probs(self, g: Tensor) -> Tensor:
        """(classes, Q, N)."""
        raise NotImplementedError

    def log_density(self, y: Tensor, g: Tensor, x: Tensor | None = None) -> Tensor:
        return self.log_probs(g).gather(0, y.expand(1, *g.shape[1:]))[0]


class Probit(Discrete):
    """p(y = 1 | g) = Φ(g)."""

    def log_probs(self, g: Tensor) -> Tensor:
        return torch.special.log_ndtr(torch.cat([-g, g]))

    def log_density(self, y: Tensor, g: Tensor, x: Tensor | None = None) -> Tensor:
        return torch.special.log_ndtr((2 * y - 1) * g[0])


class Softmax(Discrete):
    """One latent GP for each class. Its K-dimensional expectations are by Monte Carlo."""

    def __init__(self, classes: int) -> None:
        super().__init__()
        self.outputs = classes

    def nodes(self, mean: Tensor, variance: Tensor, count: int) -> tuple[Tensor, Tensor]:
        classes, rows = mean.shape
        if self.training:
            noise = torch.randn(classes, count, rows, device=mean.device)
        else:  # shared by the rows, so that none depends on its neighbours
            noise = torch.randn(classes, count, 1).to(mean)
        return mean[:, None] + variance.sqrt()[:, None] * noise, mean.new_full((count,), 1 / count)

    def log_probs(self, g: Tensor) -> Tensor:
        return g.log_softmax(0)


@cache
def _gauss_hermite(count: int, device: torch.device) -> tuple[Tensor, Tensor]:
    points, weights = np.polynomial.hermite_e.hermegauss(count)
    return torch.tensor(points, device=device), torch.tensor(weights / weights.sum(), device=device)

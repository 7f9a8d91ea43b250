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

    def log_density(self, y: Tensor, g: Tensor) -> Tensor:
        """(Q, N), for y (N,)."""
        raise NotImplementedError


class Gaussian(Likelihood):
    """T(y) = g + ε with ε ~ N(0, σ²), where T is the inverse of the `warp`, if any (eq. 5.30)."""

    def __init__(self, noise: float, floor: float, warp: Transform | None = None) -> None:
        super().__init__()
        self.log_noise, self.floor, self.warp = scalar(math.log(noise)), floor, warp

    @property
    def noise(self) -> Tensor:
        """σ²."""
        return self.log_noise.exp() + self.floor

    def unwarped(self, y: Tensor) -> tuple[Tensor, Tensor]:
        """T(y) and log T′(y)."""
        return self.warp.invert(y) if self.warp else (y, torch.zeros_like(y))

    def log_density(self, y: Tensor, g: Tensor) -> Tensor:
        (z, log_slope), noise = self.unwarped(y), self.noise
        normaliser = log_slope - torch.log(2 * math.pi * noise) / 2
        return normaliser + (z - g[0]).square() * (-0.5 / noise)

    def mean_expected_log_density(self, y: Tensor, mean: Tensor, variance: Tensor) -> Tensor:
        """Over the rows, of E[log p(y | g)] under g ~ N(mean, variance). Each is (N,)."""
        (z, log_slope), noise = self.unwarped(y), self.noise
        squared_error = ((z - mean).square() + variance).mean()
        return log_slope.mean() - (torch.log(2 * math.pi * noise) + squared_error / noise) / 2


class Discrete(Likelihood):
    def log_probs(self, g: Tensor) -> Tensor:
        """(classes, Q, N)."""
        raise NotImplementedError

    def log_density(self, y: Tensor, g: Tensor) -> Tensor:
        return self.log_probs(g).gather(0, y.expand(1, *g.shape[1:]))[0]


class Probit(Discrete):
    """p(y = 1 | g) = Φ(g)."""

    def log_probs(self, g: Tensor) -> Tensor:
        return torch.special.log_ndtr(torch.cat([-g, g]))

    def log_density(self, y: Tensor, g: Tensor) -> Tensor:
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

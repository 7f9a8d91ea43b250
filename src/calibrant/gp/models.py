"""The bound and the predictive distribution of each model, on standardised data."""

import math
from functools import cache

import numpy as np
import torch
from torch import Tensor, nn

from calibrant.gp.latent import LatentGP
from calibrant.gp.transform import Transform

START_NOISE_VARIANCE = 0.05
PREDICTION_NODES = 100

Mixture = tuple[Tensor, Tensor, Tensor]  # weights, means and scales that broadcast to (N, C)


class SparseGP(nn.Module):
    """y = f₀(x) + ε, with ε ~ N(0, σ²)."""

    def __init__(self, latent: LatentGP, noise_floor: float) -> None:
        super().__init__()
        self.latent = latent
        self.noise_floor = noise_floor
        self.log_noise = nn.Parameter(
            torch.tensor(math.log(START_NOISE_VARIANCE), dtype=torch.float64)
        )

    @property
    def noise(self) -> Tensor:
        """σ²."""
        return self.log_noise.exp() + self.noise_floor

    def elbo(self, x: Tensor, y: Tensor, rows: int) -> Tensor:
        """Σₙ E_q[log p(yₙ | f)] − KL (eqs. 5.9, 5.29), from a batch (B, D), (B,) out of `rows`."""
        squared_error = self.expected_squared_error(x, y).mean()
        log_likelihood = -(squared_error / self.noise + torch.log(2 * math.pi * self.noise)) / 2
        return rows * log_likelihood - self.latent.kl()

    def expected_squared_error(self, x: Tensor, y: Tensor) -> Tensor:
        """(N,): E_q[(y − f)²]."""
        mean, variance = self.latent.marginals(x)
        return (y - mean) ** 2 + variance

    def predict(self, x: Tensor, draws: int) -> Mixture:
        """N(μ, v + σ²) for each row. Nothing here is random, so `draws` has no effect."""
        mean, variance = self.eval().latent.marginals(x)
        return mean.new_ones(1), mean[:, None], (variance + self.noise).sqrt()[:, None]


class TransformedGP(SparseGP):
    """y = G(f₀(x)) + ε, with expectations over q(f₀) by Gauss–Hermite quadrature."""

    def __init__(self, latent: LatentGP, noise_floor: float, flow: Transform, nodes: int) -> None:
        super().__init__(latent, noise_floor)
        self.flow = flow
        self.nodes = nodes

    def expected_squared_error(self, x: Tensor, y: Tensor) -> Tensor:
        f, weights = quadrature(*self.latent.marginals(x), self.nodes)
        return weights @ (y - self.flow(f, x)) ** 2

    def predict(self, x: Tensor, draws: int) -> Mixture:
        """(1/S) Σₛ Σₖ wₖ N(Gₛ(fₖ), σ²) over S `draws` of dropout (eq. 5.32). 0 turns it off."""
        f, weights = quadrature(*self.eval().latent.marginals(x), PREDICTION_NODES)
        self.flow.predict_with_dropout(draws > 0)
        samples = max(draws, 1)
        means = torch.cat([self.flow(f, x) for _ in range(samples)])  # (S Q, N)
        return weights.repeat(samples) / samples, means.T, self.noise.sqrt()


def quadrature(mean: Tensor, variance: Tensor, nodes: int) -> tuple[Tensor, Tensor]:
    """Nodes f (Q, N) and weights w (Q,) with E[h(f)] ≈ Σₖ wₖ h(fₖ) under N(mean, variance)."""
    points, weights = (mean.new_tensor(array) for array in _standard_normal_rule(nodes))
    return mean + variance.sqrt() * points[:, None], weights


@cache
def _standard_normal_rule(nodes: int) -> tuple[np.ndarray, np.ndarray]:
    points, weights = np.polynomial.hermite_e.hermegauss(nodes)
    return points, weights / weights.sum()

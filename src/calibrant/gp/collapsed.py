"""The bound of Titsias (2009): with a Gaussian likelihood the best q(u) has a closed form."""

import math
from typing import Any

import torch
from torch import Tensor
from torch.linalg import solve_triangular

from calibrant.gp.kernels import covariances, variances
from calibrant.gp.latent import LatentGP, whitened
from calibrant.gp.lbfgs import minimise
from calibrant.gp.likelihoods import Gaussian
from calibrant.nn.tensors import shuffled_batches

CHUNK = 2500  # rows, whose K_zx stays in the processor's cache
MOST_ROWS = 50_000  # that choose the kernel, z and σ². All the rows then give q(u).
TOLERANCE = 1e-4  # nats a row


def collapsed_bound(
    latent: LatentGP, likelihood: Gaussian, x: Tensor, y: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    """The ELBO at the best q(u) = N(m, B⁻¹), with m (M,) and the Cholesky factor of B (M, M).

    B = I + A Aᵀ / σ² and m = B⁻¹ A T(y) / σ², where A = L⁻¹ K_zx. A row whose gaps add to its
    noise is first scaled by s, which brings that noise down to σ².
    """
    noise, L = likelihood.noise, latent.root(*covariances(latent.kernel, latent.z, latent.z))
    t, log_slope = likelihood.unwarped(y)
    has_marks = likelihood.log_gap_noise is not None
    s = (noise / likelihood.noise_at(x)).sqrt() if has_marks else torch.ones_like(t)
    t, parts = s * t, []
    for inputs, targets, scales in zip(*(each.split(CHUNK) for each in (x, t, s)), strict=True):
        (k_zx,) = covariances(latent.kernel, latent.z, inputs)
        parts.append(Statistics.apply(L, k_zx * scales if has_marks else k_zx, targets))
    gram, b = (torch.stack(terms).sum(0) for terms in zip(*parts, strict=True))
    B, b = torch.eye(len(b)).to(x) + gram / noise, b / noise
    k_xx = variances(latent.kernel, x).expand(len(t))
    unexplained = (k_xx * s.square() if has_marks else k_xx).sum() - gram.trace()
    bound = (log_slope + s.log()).sum() - (t @ t + unexplained) / (2 * noise)
    root = torch.linalg.cholesky(B)
    m = torch.cholesky_solve(b[:, None], root)[:, 0]
    normaliser = len(y) * torch.log(2 * math.pi * noise) / 2 + root.diagonal().log().sum()
    return bound + b @ m / 2 - normaliser + latent.log_prior(), m, root


def fit_collapsed(
    latent: LatentGP, likelihood: Gaussian, x: Tensor, y: Tensor, iterations: int
) -> float:
    """Maximise the bound by L-BFGS, and set q(u) to its optimum. Returns the bound per row."""
    rows = shuffled_batches(len(y), MOST_ROWS, y.device)[0].sort().values
    sample = x[rows], y[rows]
    minimise(
        lambda: -collapsed_bound(latent, likelihood, *sample)[0] / len(rows),
        [latent.z, *latent.kernel.parameters(), *likelihood.parameters()],
        iterations,
        TOLERANCE,
    )
    latent.most_jitter = latent.least_jitter  # the line search's wild guesses do not count
    return set_best_q(latent, likelihood, x, y)


@torch.no_grad()
def set_best_q(latent: LatentGP, likelihood: Gaussian, x: Tensor, y: Tensor) -> float:
    bound, m, root = collapsed_bound(latent, likelihood, x, y)
    inverse = solve_triangular(root, torch.eye(len(m)).to(x), upper=False)
    latent.q_u[0].copy_(m)
    latent.q_u[1].copy_(torch.linalg.qr(inverse).R.T)  # B⁻¹ = R Rᵀ, without squaring its condition
    return bound.item() / len(y)


class Statistics(torch.autograd.Function):
    """A Aᵀ (M, M) and A t (M,). Autograd would take more large products for their gradients."""

    @staticmethod
    def forward(context: Any, root: Tensor, k_zx: Tensor, t: Tensor) -> tuple[Tensor, Tensor]:
        A = whitened(root, k_zx)
        gram, b = A @ A.T, A @ t
        context.save_for_backward(root, A, t, gram, b)
        return gram, b

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        (root, A, t, gram, b), (of_gram, of_b) = context.saved_tensors, gradients
        # ∂/∂K_zx = L⁻ᵀ ∂/∂A = H A + h tᵀ, and ∂/∂L = −(∂/∂K_zx) Aᵀ.
        H = solve_triangular(root.T, of_gram + of_gram.T, upper=True)
        h = solve_triangular(root.T, of_b[:, None], upper=True)[:, 0]
        return -(H @ gram).addr_(h, b).tril(), (H @ A).addr_(h, t), of_b @ A

"""The sparse variational GP f₀ that every model here is built on."""

import warnings

import gpytorch
import numpy as np
import torch
from gpytorch.distributions import MultivariateNormal
from sklearn.cluster import KMeans
from torch import Tensor

START_LENGTH_SCALE = START_OUTPUT_VARIANCE = 2.0
START_VARIANCE_OF_U = 1e-5


class LatentGP(gpytorch.models.ApproximateGP):
    """Zero mean, an RBF kernel with a length scale per input, and a whitened q(u) = N(m, S).

    No jitter is added unless the factorisation fails. GPyTorch then tries 1e-8, 1e-7 and 1e-6,
    with a warning for each.
    """

    def __init__(self, inducing: Tensor) -> None:
        count, features = inducing.shape  # (M, D)
        q_u = gpytorch.variational.CholeskyVariationalDistribution(count)
        super().__init__(
            gpytorch.variational.VariationalStrategy(self, inducing, q_u, jitter_val=0.0)
        )
        self.kernel = gpytorch.kernels.ScaleKernel(
            gpytorch.kernels.RBFKernel(ard_num_dims=features)
        )
        self.to(inducing)
        self.kernel.base_kernel.lengthscale = START_LENGTH_SCALE
        self.kernel.outputscale = START_OUTPUT_VARIANCE
        q_u.chol_variational_covar.data.mul_(START_VARIANCE_OF_U**0.5)
        # Or GPyTorch would reset q(u) to the prior on the first call.
        self.variational_strategy.variational_params_initialized.fill_(1)

    def forward(self, x: Tensor) -> MultivariateNormal:
        return MultivariateNormal(x.new_zeros(len(x)), self.kernel(x))

    def marginals(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """Mean (N,) and variance (N,) of q(f₀) at x (N, D).

        This is eq. 5.8, with K_zz − S where the thesis misprints K_zz + S.
        """
        q_f = self(x)
        return q_f.mean, q_f.variance

    def kl(self) -> Tensor:
        """KL[q(u) ‖ p(u)]."""
        return self.variational_strategy.kl_divergence()


def inducing_points(x: Tensor, count: int) -> Tensor:
    """(M, D) k-means centres of x (N, D), or its distinct rows if there are no more than M."""
    rows = x.cpu().numpy()
    centres = np.unique(rows, axis=0)
    if len(centres) > count:
        centres = KMeans(count, n_init=10, random_state=0).fit(rows).cluster_centers_
    elif len(centres) < count:
        warnings.warn(
            f"There are {len(centres)} distinct rows, so as many inducing points, not {count}.",
            stacklevel=2,
        )
    return torch.as_tensor(centres).to(x)

"""The sparse variational GP f₀ that every model here is built on."""

import warnings

import gpytorch
import numpy as np
import torch
from gpytorch.distributions import MultivariateNormal
from sklearn.cluster import KMeans
from torch import Tensor

from calibrant.errors import NumericalFailure
from calibrant.gp.kernels import covariances

START_VARIANCE_OF_U = 1e-5
JITTERS = (0.0, 1e-8, 1e-7, 1e-6, 1e-5, 1e-4)
LEAST_VARIANCE = 1e-12  # against rounding, where x meets an inducing point


class LatentGP(gpytorch.models.ApproximateGP):
    """K independent zero-mean GPs with one kernel and one set of inducing inputs z (M, D).

    Each has a whitened q(u) = N(m, R Rᵀ). Calling the module gives GPyTorch's joint q(f₀).
    Fitting needs only its marginals, which are computed here directly.
    """

    def __init__(
        self, z: Tensor, kernel: gpytorch.kernels.Kernel, outputs: int = 1, jitter: float = 0.0
    ) -> None:
        q_u = gpytorch.variational.CholeskyVariationalDistribution(len(z), torch.Size([outputs]))
        super().__init__(gpytorch.variational.VariationalStrategy(self, z, q_u, jitter_val=jitter))
        self.kernel = kernel
        self.to(z)
        self.least_jitter = self.most_jitter = jitter
        q_u.chol_variational_covar.data.mul_(START_VARIANCE_OF_U**0.5)
        # Or GPyTorch would reset q(u) to the prior on the first call.
        self.variational_strategy.variational_params_initialized.fill_(1)

    @property
    def z(self) -> Tensor:
        return self.variational_strategy.inducing_points

    @property
    def q_u(self) -> tuple[Tensor, Tensor]:
        """m (K, M), and (K, M, M) whose lower triangle is R."""
        q_u = self.variational_strategy._variational_distribution
        return q_u.variational_mean, q_u.chol_variational_covar

    def forward(self, x: Tensor) -> MultivariateNormal:
        return MultivariateNormal(x.new_zeros(x.shape[:-1]), self.kernel(x))

    def projection(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """A = L⁻¹ K_zx (M, N), where L Lᵀ = K_zz, and the diagonal of K_xx."""
        k_zz, k_zx, k_xx = covariances(self.kernel, self.z, x)
        # Transposed, the solver leaves its result laid out as K_zx is, and nothing is copied.
        upper = self._cholesky(k_zz).T
        return torch.linalg.solve_triangular(upper, k_zx.T, upper=True, left=False).T, k_xx

    def marginals(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """Means and variances (K, N) of q(f₀) at x (N, D).

        This is eq. 5.8, whitened, with K_zz − S where the thesis misprints K_zz + S.
        """
        A, k_xx = self.projection(x)
        m, R = self.q_u[0], self.q_u[1].tril()
        excess = R @ R.mT - torch.eye(len(A), device=x.device)
        spread = (excess.flatten(0, 1) @ A).view(len(m), *A.shape)
        return m @ A, (k_xx + (spread * A).sum(1)).clamp_min(LEAST_VARIANCE)

    def kl(self) -> Tensor:
        """KL[q(u) ‖ N(0, I)], summed over the outputs, less `log_prior`."""
        m, R = self.q_u[0], self.q_u[1].tril()
        log_determinant = R.diagonal(dim1=1, dim2=2).square().log().sum()
        kl = (R.square().sum() + m.square().sum() - m.numel() - log_determinant) / 2
        return kl - self.log_prior()

    def log_prior(self) -> Tensor | float:
        """Of the kernel's parameters. Only a kernel of the user's own can have priors."""
        priors = self.kernel.named_priors()
        return sum(prior.log_prob(value_of(part)).sum() for _, part, prior, value_of, _ in priors)

    def _cholesky(self, k_zz: Tensor) -> Tensor:
        """With the least of `JITTERS` that will do."""
        identity = torch.eye(len(k_zz), dtype=k_zz.dtype, device=k_zz.device)
        for jitter in (jitter for jitter in JITTERS if jitter >= self.least_jitter):
            root, failed = torch.linalg.cholesky_ex(k_zz + jitter * identity)
            if not failed:
                self.most_jitter = max(self.most_jitter, jitter)
                return root
        raise NumericalFailure(f"K_zz could not be factorised with a jitter of {JITTERS[-1]:g}")


def inducing_points(x: Tensor, count: int, runs: int) -> Tensor:
    """(M, D) k-means centres of x (N, D), or its distinct rows if there are no more than M."""
    rows = x.cpu().numpy()
    centres = np.unique(rows, axis=0)
    if len(centres) > count:
        centres = KMeans(count, n_init=runs, random_state=0).fit(rows).cluster_centers_
    elif len(centres) < min(count, len(rows)):
        warnings.warn(
            f"There are {len(centres)} distinct rows, so as many inducing points, not {count}.",
            stacklevel=2,
        )
    return torch.as_tensor(centres).to(x)

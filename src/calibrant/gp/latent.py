"""The sparse variational GP f₀ that every model here is built on."""

import warnings
from contextlib import suppress
from typing import Any

import gpytorch
import numpy as np
import torch
from gpytorch.distributions import MultivariateNormal
from sklearn.cluster import KMeans
from torch import Tensor

from calibrant.errors import NumericalFailure
from calibrant.gp.kernels import covariances, variances

START_VARIANCE_OF_U = 1e-5
JITTERS = (0.0, 1e-8, 1e-7, 1e-6, 1e-5, 1e-4)
LEAST_VARIANCE = 1e-12  # against rounding, where x meets an inducing point


class LatentGP(gpytorch.models.ApproximateGP):
    """K independent zero-mean GPs with one kernel and one set of inducing inputs z (M, D).

    Each has a whitened q(u) = N(m, R Rᵀ). Calling the module gives GPyTorch's joint q(f₀).
    Fitting needs only its marginals, which are computed here directly.
    """

    working_dtype = torch.float64  # of the variances' products, in training
    waits_for_gpu = False  # in each step, to learn which jitter it needs

    def __init__(
        self, z: Tensor, kernel: gpytorch.kernels.Kernel, outputs: int = 1, jitter: float = 0.0
    ) -> None:
        q_u = gpytorch.variational.CholeskyVariationalDistribution(len(z), torch.Size([outputs]))
        super().__init__(gpytorch.variational.VariationalStrategy(self, z, q_u, jitter_val=jitter))
        self.kernel = kernel
        self.to(z)
        self.least_jitter = jitter
        self.most_jitter: Any = jitter  # a tensor, after steps on a GPU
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

    def marginals(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """Means and variances (K, N) of q(f₀) at x (N, D).

        This is eq. 5.8, whitened, with K_zz − S where the thesis misprints K_zz + S.
        """
        k_zz, k_zx = covariances(self.kernel, self.z, self.z, x)
        is_queued = x.is_cuda and self.training and not self.waits_for_gpu
        A = whitened(self._queued_root(k_zz) if is_queued else self.root(k_zz), k_zx)
        m, R = self.q_u[0], self.q_u[1].tril().to(self.working_dtype if self.training else x.dtype)
        excess = R @ R.mT - torch.eye(len(A), dtype=R.dtype, device=x.device)
        a = A.to(R.dtype)
        variance = variances(self.kernel, x) + ((excess @ a) * a).sum(1).to(x)
        return m @ A, variance.clamp_min(LEAST_VARIANCE)

    def kl(self) -> Tensor:
        """KL[q(u) ‖ N(0, I)], summed over the outputs, less `log_prior`."""
        m, R = self.q_u[0], self.q_u[1].tril()
        squares = R.square()
        log_determinant = squares.diagonal(dim1=1, dim2=2).log().sum()
        return (squares.sum() + (m * m).sum() - m.numel() - log_determinant) / 2 - self.log_prior()

    def log_prior(self) -> Tensor | float:
        """Of the kernel's parameters. Only a kernel of the user's own can have priors."""
        priors = self.kernel.named_priors()
        return sum(prior.log_prob(value_of(part)).sum() for _, part, prior, value_of, _ in priors)

    def root(self, k_zz: Tensor) -> Tensor:
        """L (M, M), where L Lᵀ is K_zz plus the least of `JITTERS` that will do."""
        identity = torch.eye(len(k_zz), dtype=k_zz.dtype, device=k_zz.device)
        for jitter in (jitter for jitter in JITTERS if jitter >= self.least_jitter):
            with suppress(torch.linalg.LinAlgError):
                root = torch.linalg.cholesky(k_zz + jitter * identity if jitter else k_zz)
                self.most_jitter = max(self.most_jitter, jitter)
                return root
        raise NumericalFailure(f"K_zz could not be factorised with a jitter of {JITTERS[-1]:g}")

    def _queued_root(self, k_zz: Tensor) -> Tensor:
        """The same, with the GPU choosing the jitter for itself. If none will do, it is NaN."""
        identity = torch.eye(len(k_zz), dtype=k_zz.dtype, device=k_zz.device)
        jitter = k_zz.new_full((), self.least_jitter)
        for larger in (each for each in JITTERS if each > self.least_jitter):
            fault = torch.linalg.cholesky_ex(k_zz.detach() + jitter * identity).info
            jitter = jitter.masked_fill(fault != 0, larger)
        self.most_jitter = jitter.clamp(min=self.most_jitter)
        root, fault = torch.linalg.cholesky_ex(k_zz + jitter * identity)
        return root.masked_fill(fault != 0, torch.nan)


def whitened(root: Tensor, k_zx: Tensor) -> Tensor:
    """A = L⁻¹ K_zx (M, N). It is solved transposed, which spares a copy of K_zx."""
    return torch.linalg.solve_triangular(root.T, k_zx.T, upper=True, left=False).T


def inducing_points(x: Tensor, count: int, runs: int, most_rows: int | None = None) -> Tensor:
    """(M, D) k-means centres of x (N, D), or its distinct rows if there are no more than M."""
    rows = x.cpu().numpy()
    if most_rows and len(rows) > most_rows:
        sample = rows[torch.randperm(len(rows))[:most_rows].numpy()]
        rows = sample if len(np.unique(sample, axis=0)) > count else rows
    centres = np.unique(rows, axis=0)
    if len(centres) > count:
        centres = KMeans(count, n_init=runs, random_state=0).fit(rows).cluster_centers_
    elif len(centres) < min(count, len(rows)):
        warnings.warn(
            f"There are {len(centres)} distinct rows, so as many inducing points, not {count}.",
            stacklevel=2,
        )
    return torch.as_tensor(centres).to(x)

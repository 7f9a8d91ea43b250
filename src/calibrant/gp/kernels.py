"""The kernels that have names, and how any GPyTorch kernel is evaluated."""

import copy
from typing import Any

import gpytorch
import torch
from gpytorch.kernels import Kernel
from torch import Tensor

from calibrant.errors import InputError, unknown
from calibrant.settings import KERNELS

START_VARIANCE = 2.0
SMOOTHNESS = {"matern12": 0.5, "matern32": 1.5, "matern52": 2.5}


class ScaledRBF(gpytorch.kernels.ScaleKernel):
    """GPyTorch's scaled RBF kernel, s² exp(−|a − b|² / 2ℓ²), as one product and one exp."""

    def forward(self, x1: Tensor, x2: Tensor, diag: bool = False, **options: Any) -> Tensor:
        if diag or x1.ndim > 2:
            return super().forward(x1, x2, diag=diag, **options)
        return self.between(x1, x2)[0]

    def between(self, z: Tensor, *others: Tensor) -> list[Tensor]:
        """(M, N) for z (M, D) and each of the others (N, D)."""
        # The exponent is linear in b and b², so that their many rows meet no parameter till then.
        centre, precision = z.detach().mean(0), self.base_kernel.lengthscale**-2
        a, bs = z - centre, [(x - centre).T for x in others]  # or the squares could swamp a − b
        slopes = a * precision
        offsets = self.outputscale.log().sub((slopes * a).sum(1, keepdim=True), alpha=0.5)
        weights = torch.cat([slopes, (-0.5 * precision).expand_as(a), offsets], 1)
        return [(weights @ torch.cat([b, b * b, torch.ones_like(b[:1])])).exp_() for b in bs]


def make_kernel(kernel: object, features: int, length_scale: float, marks: int = 0) -> Kernel:
    """A named kernel with a length scale for each input, or a copy of the user's own.

    The user's knows nothing of the last inputs, which mark gaps. So those get an RBF factor.
    """
    if isinstance(kernel, Kernel):
        own, columns = copy.deepcopy(kernel), torch.arange(features)
        if marks:
            own.active_dims = columns[:-marks] if own.active_dims is None else own.active_dims
            own = own * gpytorch.kernels.RBFKernel(
                ard_num_dims=marks, active_dims=columns[-marks:].tolist()
            )
        return own.double()
    if kernel == "rbf":
        made = ScaledRBF(gpytorch.kernels.RBFKernel(ard_num_dims=features))
    elif isinstance(kernel, str) and kernel in SMOOTHNESS:
        matern = gpytorch.kernels.MaternKernel(SMOOTHNESS[kernel], ard_num_dims=features)
        made = gpytorch.kernels.ScaleKernel(matern)
    else:
        named = unknown("kernel", kernel, KERNELS)
        raise InputError(f"{named} From Python, any GPyTorch kernel will do too.")
    made.double().base_kernel.lengthscale = length_scale
    made.outputscale = START_VARIANCE
    return made


def covariances(kernel: Kernel, z: Tensor, *others: Tensor) -> list[Tensor]:
    """K_zx (M, N), for each x (N, D) of the others."""
    if isinstance(kernel, ScaledRBF):  # past GPyTorch's lazy tensors, which cost a small fit dear
        return kernel.between(z, *others)
    return [kernel(z, x).to_dense() for x in others]


def variances(kernel: Kernel, x: Tensor) -> Tensor:
    """The diagonal of K_xx, which broadcasts to (N,)."""
    return kernel.outputscale if isinstance(kernel, ScaledRBF) else kernel(x, diag=True)

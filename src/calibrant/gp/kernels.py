"""The kernels that have names, and how any GPyTorch kernel is evaluated."""

import copy
from typing import Any

import gpytorch
import torch
from gpytorch.kernels import Kernel
from torch import Tensor

from calibrant.errors import InputError, unknown
from calibrant.gp.products import FEW_POINTS

START_VARIANCE = 2.0
SMOOTHNESS = {"matern12": 0.5, "matern32": 1.5, "matern52": 2.5}


class ScaledRBF(gpytorch.kernels.ScaleKernel):
    """GPyTorch's scaled RBF kernel, s² exp(−|a − b|² / 2ℓ²), as one product and one exp."""

    def forward(self, x1: Tensor, x2: Tensor, diag: bool = False, **options: Any) -> Tensor:
        if diag or x1.ndim > 2:
            return super().forward(x1, x2, diag=diag, **options)
        # The exponent is linear in b and b², so that the many rows x2 meet no parameter till then.
        centre, precision = x1.detach().mean(0), self.base_kernel.lengthscale**-2
        a, b = x1 - centre, x2 - centre  # or a² and b² could swamp their difference
        slopes = a * precision
        offsets = self.outputscale.log().sub((slopes * a).sum(1, keepdim=True), alpha=0.5)
        weights = torch.cat([slopes, (-0.5 * precision).expand_as(a), offsets], 1)
        return (weights @ torch.cat([b.T, b.T.square(), b.new_ones(1, len(b))])).exp_()


def make_kernel(kernel: object, features: int, length_scale: float) -> Kernel:
    """A named kernel with a length scale for each input, or a copy of the user's own."""
    if isinstance(kernel, Kernel):
        return copy.deepcopy(kernel).double()
    if kernel == "rbf":
        made = ScaledRBF(gpytorch.kernels.RBFKernel(ard_num_dims=features))
    elif isinstance(kernel, str) and kernel in SMOOTHNESS:
        matern = gpytorch.kernels.MaternKernel(SMOOTHNESS[kernel], ard_num_dims=features)
        made = gpytorch.kernels.ScaleKernel(matern)
    else:
        named = unknown("kernel", kernel, ["rbf", *SMOOTHNESS])
        raise InputError(f"{named} From Python, any GPyTorch kernel will do too.")
    made.double().base_kernel.lengthscale = length_scale
    made.outputscale = START_VARIANCE
    return made


def covariance(kernel: Kernel, z: Tensor, x: Tensor) -> Tensor:
    """K_zx (M, N)."""
    if isinstance(kernel, ScaledRBF):  # past GPyTorch's lazy tensors, which cost a small fit dear
        return kernel.forward(z, x)
    return kernel(z, x).to_dense()


def covariances(kernel: Kernel, z: Tensor, x: Tensor) -> tuple[Tensor, ...]:
    """K_zz (M, M) and K_zx (M, N)."""
    if isinstance(kernel, ScaledRBF) and len(z) <= FEW_POINTS:
        return kernel.forward(z, torch.cat([z, x])).split([len(z), len(x)], 1)
    return covariance(kernel, z, z), covariance(kernel, z, x)


def variances(kernel: Kernel, x: Tensor) -> Tensor:
    """The diagonal of K_xx, which broadcasts to (N,)."""
    return kernel.outputscale if isinstance(kernel, ScaledRBF) else kernel(x, diag=True)

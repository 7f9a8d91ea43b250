"""The kernels that have names, and how any GPyTorch kernel is evaluated."""

import copy
from typing import Any

import gpytorch
import torch
from gpytorch.kernels import Kernel
from torch import Tensor

from calibrant.errors import InputError, unknown

START_VARIANCE = 2.0
SMOOTHNESS = {"matern12": 0.5, "matern32": 1.5, "matern52": 2.5}


class ScaledRBF(gpytorch.kernels.ScaleKernel):
    """GPyTorch's scaled RBF kernel, s² exp(−|a − b|² / 2ℓ²), as one product and one exp."""

    def forward(self, x1: Tensor, x2: Tensor, diag: bool = False, **options: Any) -> Tensor:
        if diag or x1.ndim > 2:
            return super().forward(x1, x2, diag=diag, **options)
        length_scale, centre = self.base_kernel.lengthscale, x1.detach().mean(0)
        a, b = (x1 - centre) / length_scale, (x2 - centre) / length_scale  # or |a|² could swamp
        half_a, half_b = (v.square().sum(1, keepdim=True) / 2 for v in (a, b))
        left = torch.cat([a, self.outputscale.log() - half_a, torch.ones_like(half_a)], 1)
        right = torch.cat([b, torch.ones_like(half_b), -half_b], 1)
        return (left @ right.T).exp()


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


def covariances(kernel: Kernel, z: Tensor, x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """K_zz (M, M), K_zx (M, N), and the diagonal of K_xx, which broadcasts to (N,)."""
    if isinstance(kernel, ScaledRBF):  # past GPyTorch's lazy tensors, which cost a small fit dear
        return kernel.forward(z, z), kernel.forward(z, x), kernel.outputscale
    return kernel(z).to_dense(), kernel(z, x).to_dense(), kernel(x, diag=True)

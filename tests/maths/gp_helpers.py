import numpy as np
import torch
from sklearn.gaussian_process.kernels import RBF, ConstantKernel

from calibrant.gp.kernels import make_kernel
from calibrant.gp.latent import LatentGP

KERNEL, NOISE = ConstantKernel(2.0) * RBF(2.0), 0.05  # the published starting values


def problem(rows, seed=0):
    random = np.random.default_rng(seed)
    x = 3 * random.normal(size=(rows, 2))
    return x, np.sin(x[:, 0]) + 0.2 * random.normal(size=rows)


def latent_gp(z, outputs=1, kernel="rbf"):
    return LatentGP(torch.tensor(z), make_kernel(kernel, z.shape[1], 2.0), outputs)


def shaken(module, size=0.3, seed=0):
    """With every parameter moved from its start."""
    generator = torch.Generator().manual_seed(seed)
    for parameter in module.parameters():
        parameter.data += size * torch.randn(parameter.shape, generator=generator)
    return module

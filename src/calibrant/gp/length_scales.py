"""Where a tuned fit's length scales start, if the targets vary too quickly for the usual start.

From long scales such variation looks like noise, and no gradient leads away from that optimum.
"""

from collections.abc import Iterator

import torch
from gpytorch.kernels import Kernel
from torch import Tensor

from calibrant.errors import NumericalFailure
from calibrant.gp.collapsed import collapsed_bound, fit_collapsed
from calibrant.gp.latent import LatentGP
from calibrant.gp.likelihoods import Gaussian

MOST_ROWS, MOST_POINTS, ITERATIONS = 600, 64, 20  # of the rough fit
SHORT, LONG = (0.3, 0.1, 0.033), 10.0  # in deviations of an input
FEWEST_VALUES = 20  # of an input along which anything can vary quickly
NOISE_LEFT = 0.6  # the share of the rough fit's noise that a short scale is to leave
MARGIN = 5.0  # nats


def short_scales(x: Tensor, y: Tensor, kernel: Kernel, jitter: float) -> Tensor | None:
    """(D,) scales that explain y (N,) at x (N, D) better than a rough fit of `kernel`, if any."""
    rows = torch.randperm(len(y))[:MOST_ROWS]
    x, y = x[rows], y[rows]
    if len(y) < 2 * FEWEST_VALUES or not y.std():
        return None
    y = (y - y.mean()) / y.std()
    rough = LatentGP(x[:MOST_POINTS].clone(), kernel, jitter=jitter)
    likelihood = Gaussian(0.3, floor=1e-6).to(x)
    try:
        best, chosen = len(y) * fit_collapsed(rough, likelihood, x, y, ITERATIONS) + MARGIN, None
        likelihood = Gaussian(NOISE_LEFT * likelihood.noise.item(), floor=1e-6).to(x)
        with torch.no_grad():
            rough.kernel.outputscale = 1.0
            for z, scales in _candidates(x, rough.kernel.base_kernel.lengthscale[0]):
                rough.z.copy_(z)
                rough.kernel.base_kernel.lengthscale = scales
                if (bound := collapsed_bound(rough, likelihood, x, y)[0].item()) > best:
                    best, chosen = bound, scales
    except (NumericalFailure, torch.linalg.LinAlgError):
        return None
    return chosen


def _candidates(x: Tensor, fitted: Tensor) -> Iterator[tuple[Tensor, Tensor]]:
    """Inducing inputs and scales: one input short, with the others long or as they were fitted."""
    evenly = torch.linspace(0, len(x) - 1, min(MOST_POINTS, len(x))).long()
    for d in range(x.shape[1]):
        if len(x[:, d].unique()) >= FEWEST_VALUES:
            z = x[x[:, d].argsort()[evenly]]
            for others in (torch.full_like(fitted, LONG), fitted.clamp(SHORT[0], LONG)):
                for short in SHORT:
                    scales = others.clone()
                    scales[d] = short * x[:, d].std()
                    yield z, scales

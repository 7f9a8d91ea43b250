"""What a fitted transformed GP holds: its latent process q(f₀), and its flow."""

import numpy as np
import torch
from torch import Tensor

from calibrant.gp.regression import Regression
from calibrant.nn.tensors import seeded
from calibrant.numerics import Floats


@torch.no_grad()
def latent_moments(fit: Regression, inputs: Floats) -> tuple[Floats, Floats]:
    """The mean (N,) and covariance (N, N) of q(f₀) at inputs (N, D)."""
    q = fit.model_.eval().latent(_standardised(fit, inputs))
    return q.mean[0].numpy(), q.covariance_matrix[0].numpy()


@torch.no_grad()
def warped(fit: Regression, f0: Floats, inputs: Floats, draws: int) -> Floats:
    """(S, Q, N): G(f₀) in the target's units, for f₀ (Q,) under the flow of each input (N, D).

    With no `draws`, S is 1 and the networks are at their point estimate.
    """
    x = _standardised(fit, inputs)
    f = torch.tensor(f0)[None, :, None].expand(1, -1, len(x))
    with seeded(fit.seed):
        g = np.array([fit.model_.transform(f, x)[0].numpy() for _ in fit.model_.draws(x, draws)])
    return fit.target_centre_ + fit.target_unit_ * g


def _standardised(fit: Regression, inputs: Floats) -> Tensor:
    return torch.tensor((inputs - fit.input_centres_) / fit.input_units_)

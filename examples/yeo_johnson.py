"""A flow. Try it with `calibrant check examples/yeo_johnson.py`."""

import torch
from torch import Tensor, nn

from calibrant import register
from calibrant.gp import Flow


@register("flow", "yeo_johnson", family="power")
class YeoJohnson(Flow):
    """A power transform of the whole real line (Yeo and Johnson 2000).

        g(f) = ((1 + f)^λ − 1) / λ                  for f ≥ 0
        g(f) = −((1 − f)^(2 − λ) − 1) / (2 − λ)     for f < 0

    Here λ = 2 σ(ρ) stays between 0 and 2, where g takes every real value and so can be a warp.
    It starts at λ = 1, the identity.
    """

    input_dependent = ("rho",)  # so that `batgp` can make the skew a function of x

    def __init__(self) -> None:
        super().__init__()
        self.rho = nn.Parameter(torch.tensor(0.0))

    def forward(self, f: Tensor) -> Tensor:
        sign = torch.where(f < 0, -1, 1)  # (Q, N). Unlike abs(), it leaves the slope at 0 as 1.
        power = 2 * torch.sigmoid(sign * self.rho)  # λ, or 2 − λ
        return sign * torch.expm1(power * torch.log1p(sign * f)) / power

"""Element-wise maps g(f), which a transformed GP composes into its flow G."""

from typing import ClassVar

import torch
from torch import Tensor, nn
from torch.nn.functional import softplus

from calibrant.registry import register
from calibrant.settings import Count


class Flow(nn.Module):
    """`forward` maps f of shape (Q, N) to g(f), element by element.

    Scales are unconstrained, as in the thesis's experiments, so a flow may turn decreasing.
    Neither the bound nor the predictions need its inverse or its Jacobian.
    """

    # Scalar parameters that PETGP and BATGP replace by networks of the input, giving shape (N,).
    input_dependent: ClassVar[tuple[str, ...]] = ()


@register("flow", "affine", family="linear")
class Affine(Flow):
    """g(f) = d f + c."""

    def __init__(self) -> None:
        super().__init__()
        self.c = nn.Parameter(torch.tensor(0.0))
        self.d = nn.Parameter(torch.tensor(1.0))

    def forward(self, f: Tensor) -> Tensor:
        return self.d * f + self.c


@register("flow", "sinh_arcsinh", family="sinh_arcsinh")
class SinhArcsinh(Flow):
    """g(f) = sinh(b asinh f − a). Followed by `affine` it is the SAL block of eq. 5.11."""

    input_dependent = ("a", "b")

    def __init__(self) -> None:
        super().__init__()
        self.a = nn.Parameter(torch.tensor(0.0))
        self.b = nn.Parameter(torch.tensor(1.0))

    def forward(self, f: Tensor) -> Tensor:
        return torch.sinh(self.b * torch.asinh(f) - self.a)


@register("flow", "tanh_steps", family="steps")
class TanhSteps(Flow):
    """g(f) = f + Σⱼ [aⱼ + sp(bⱼ) tanh((f − cⱼ) / sp(dⱼ))], with sp the softplus.

    Args:
        terms: J, the number of steps.
    """

    def __init__(self, *, terms: Count = 2) -> None:
        super().__init__()
        self.a, self.c = (nn.Parameter(torch.randn(terms)) for _ in range(2))
        self.b, self.d = (
            nn.Parameter(_inverse_softplus((1 + torch.randn(terms)).abs() / terms))
            for _ in range(2)
        )

    def forward(self, f: Tensor) -> Tensor:
        steps = torch.tanh(
            (f - self.c[:, None, None]) / softplus(self.d)[:, None, None]
        )  # (J, Q, N)
        return f + self.a.sum() + torch.tensordot(softplus(self.b), steps, dims=1)


def _inverse_softplus(y: Tensor) -> Tensor:
    return y + torch.log(-torch.expm1(-y))

"""Flows that sum J increasing terms. Throughout, sp is the softplus."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import softplus

from calibrant.gp.flows import Arcsinh, BoxCox, Flow, InverseBoxCox, SinhArcsinh, inverse_softplus
from calibrant.registry import register
from calibrant.settings import Count


@register("flow", "tanh_steps", family="steps")
class TanhSteps(Flow):
    """g(f) = f + Σⱼ [aⱼ + sp(bⱼ) tanh((f − cⱼ) / sp(dⱼ))], over J `terms`."""

    step = staticmethod(torch.tanh)

    def __init__(self, *, terms: Count = 2) -> None:
        super().__init__()
        self.a, self.c = (nn.Parameter(torch.randn(terms)) for _ in range(2))
        self.b, self.d = (
            nn.Parameter(inverse_softplus((1 + torch.randn(terms)).abs() / terms)) for _ in range(2)
        )

    def forward(self, f: Tensor) -> Tensor:
        return f + self.steps(f)

    def steps(self, f: Tensor) -> Tensor:
        t = (f.flatten() - self.c[:, None]) / softplus(self.d)[:, None]  # (J, Q N)
        return self.a.sum() + (softplus(self.b) @ self.step(t)).view_as(f)


@register("flow", "arcsinh_steps", family="steps")
class ArcsinhSteps(TanhSteps):
    """The same with asinh for tanh."""

    step = staticmethod(torch.asinh)


class WeightedSum(Flow):
    """g(f) = Σⱼ [sp(wⱼ) gⱼ(f) + vⱼ], which starts as the mean of the gⱼ."""

    def __init__(self, terms: Sequence[Flow]) -> None:
        super().__init__()
        self.terms = nn.ModuleList(terms)
        self.w = nn.Parameter(inverse_softplus(torch.full((len(terms),), 1 / len(terms))))
        self.v = nn.Parameter(torch.zeros(len(terms)))
        self.keep_increasing()

    def forward(self, f: Tensor) -> Tensor:
        values = torch.stack([term(f) for term in self.terms])  # (J, Q, N)
        return self.v.sum() + torch.tensordot(softplus(self.w), values, dims=1)


@register("flow", "sinh_arcsinh_steps", family="steps")
class SinhArcsinhSteps(WeightedSum):
    def __init__(self, *, terms: Count = 2) -> None:
        super().__init__([_drawn_sinh_arcsinh() for _ in range(terms)])


@register("flow", "box_cox_steps", family="steps")
class BoxCoxSteps(WeightedSum):
    def __init__(self, *, terms: Count = 2) -> None:
        super().__init__([_drawn(BoxCox()) for _ in range(terms)])


@register("flow", "inverse_box_cox_steps", family="steps")
class InverseBoxCoxSteps(WeightedSum):
    def __init__(self, *, terms: Count = 2) -> None:
        super().__init__([_drawn(InverseBoxCox()) for _ in range(terms)])


@register("flow", "mixed_steps", family="steps")
class MixedSteps(WeightedSum):
    """One term of each kind."""

    def __init__(self) -> None:
        powers = [_drawn(InverseBoxCox()), _drawn(BoxCox())]
        super().__init__([*powers, Arcsinh(), _drawn_sinh_arcsinh(), _Tanh(terms=1)])


class _Tanh(TanhSteps):
    def forward(self, f: Tensor) -> Tensor:
        return self.steps(f)


def _drawn(flow: BoxCox) -> Flow:
    nn.init.normal_(flow.rho, mean=5)
    return flow


def _drawn_sinh_arcsinh() -> Flow:
    flow = SinhArcsinh()
    nn.init.normal_(flow.a)
    nn.init.normal_(flow.b, mean=1)
    return flow

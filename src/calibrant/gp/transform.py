"""The flow G of a transformed GP: a chain of elements, some of whose parameters depend on x."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.func import functional_call

from calibrant.errors import InputError
from calibrant.gp.flows import Flow
from calibrant.gp.networks import Networks
from calibrant.registry import create
from calibrant.settings import Named


class Transform(nn.Module):
    """G = g_K ∘ … ∘ g₁, so that the first element is applied first (eq. 5.11)."""

    def __init__(self, elements: Sequence[Flow]) -> None:
        super().__init__()
        self.chain = tuple(elements)
        self.elements = nn.ModuleList(elements)
        self.networks: Networks | None = None

    @property
    def is_positive(self) -> bool:
        return self.chain[-1].is_positive

    @property
    def input_dependent(self) -> list[Tensor]:
        """The P scalars that networks can stand in for."""
        return [g.get_parameter(name) for g in self.chain for name in g.input_dependent]

    def forward(self, f: Tensor, x: Tensor | None = None) -> Tensor:
        """G(f) for f (Q, N). At inputs x (N, D), a row's nodes share one draw of the networks."""
        if x is None or self.networks is None:
            for g in self.chain:
                f = g(f)
            return f
        theta = iter(self.networks(x))
        for g in self.chain:
            values = {name: next(theta) for name in g.input_dependent}
            f = functional_call(g, values, f) if values else g(f)
        return f

    def make_invertible(self) -> None:
        if any(g.is_positive for g in self.chain[:-1]):
            raise InputError(
                "a flow that is inverted can have softplus only at its end, or its range would "
                "move as it learns. Put it last, and set `blocks` to 1."
            )
        for g in self.chain:
            g.keep_increasing()

    def invert(self, y: Tensor) -> tuple[Tensor, Tensor]:
        """T(y) = G⁻¹(y) and log T′(y) = −Σₖ log gₖ′, for y (N,)."""
        f, log_slope = y[None], torch.zeros_like(y[None])
        for g in reversed(self.chain):
            f = g.inverse(f)
            log_slope = log_slope - g.slope(f).log()
        return f[0], log_slope[0]


def chain(names: Sequence[Named], invertible: bool = False) -> Transform:
    """The registered flows of these names, in the order applied."""
    if isinstance(names, str) or not names:
        raise InputError(
            f"a flow is a list of names, such as [sinh_arcsinh, affine], not {names!r}."
        )
    flow = Transform([create("flow", named) for named in names]).double()
    if invertible:
        flow.make_invertible()
    return flow

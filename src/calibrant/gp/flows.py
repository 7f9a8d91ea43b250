"""Element-wise maps g(f), which a transformed GP composes into its flow G."""

from typing import ClassVar

import torch
from torch import Tensor, asinh, nn, sinh
from torch.nn.functional import softplus

from calibrant.registry import register

BISECTIONS = 64
BRACKET = 40.0  # of asinh f, within which an inverse is sought
TINY = 1e-12  # keeps the slope of sgn f |f|^λ finite and positive at 0


class Flow(nn.Module):
    """`forward` maps f of shape (Q, N) to g(f), element by element. Nothing else is required.

    Scales are unconstrained, as in the thesis's experiments, so a flow may turn decreasing: the
    bound needs neither its inverse nor its Jacobian. A warp of the likelihood needs both.
    """

    # Scalar parameters that PETGP and BATGP replace by networks of the input, giving shape (N,).
    input_dependent: ClassVar[tuple[str, ...]] = ()
    # Parameters that must be positive for g to increase. `forward` reads them through `scale`.
    scales: ClassVar[tuple[str, ...]] = ()
    is_positive: ClassVar[bool] = False  # whether g(f) > 0, and not any real number

    is_increasing = False

    def scale(self, parameter: Tensor) -> Tensor:
        return softplus(parameter) if self.is_increasing else parameter

    def keep_increasing(self) -> None:
        """From now on pass the scales through the softplus. They keep their sizes."""
        for flow in self.modules():
            if isinstance(flow, Flow) and not flow.is_increasing:
                flow.is_increasing = True
                for parameter in map(flow.get_parameter, flow.scales):
                    parameter.data = inverse_softplus(parameter.data.abs())

    def inverse(self, g: Tensor) -> Tensor:
        """g⁻¹ of an increasing flow, by bisection unless a subclass has a closed form."""
        with torch.no_grad():
            middle = torch.zeros_like(g)
            for halvings in range(1, BISECTIONS):
                middle += (g - self(middle.sinh())).sign() * BRACKET / 2**halvings
            f = middle.sinh()
            slope = self.slope(f)
        return f - (self(f) - g) / slope  # Newton's step, for the implicit function's gradient

    def slope(self, f: Tensor) -> Tensor:
        """g′(f), the diagonal of the Jacobian."""
        is_wanted = torch.is_grad_enabled()
        with torch.enable_grad():
            f = f if f.requires_grad else f.detach().requires_grad_()
            return torch.autograd.grad(self(f).sum(), f, create_graph=is_wanted)[0]


@register("flow", "affine", family="linear")
class Affine(Flow):
    """g(f) = d f + c."""

    scales = ("d",)

    def __init__(self) -> None:
        super().__init__()
        self.c, self.d = scalar(0.0), scalar(1.0)

    def forward(self, f: Tensor) -> Tensor:
        return self.scale(self.d) * f + self.c

    def inverse(self, g: Tensor) -> Tensor:
        return (g - self.c) / self.scale(self.d)


@register("flow", "sinh_arcsinh", family="hyperbolic")
class SinhArcsinh(Flow):
    """g(f) = sinh(b asinh f − a). Followed by `affine` it is the SAL block of eq. 5.11."""

    input_dependent = ("a", "b")
    scales = ("b",)

    def __init__(self) -> None:
        super().__init__()
        self.a, self.b = scalar(0.0), scalar(1.0)

    def forward(self, f: Tensor) -> Tensor:
        return sinh(self.scale(self.b) * asinh(f) - self.a)

    def inverse(self, g: Tensor) -> Tensor:
        return sinh((asinh(g) + self.a) / self.scale(self.b))


@register("flow", "arcsinh", family="hyperbolic")
class Arcsinh(Flow):
    """g(f) = a + b asinh((f − c) / d)."""

    scales = ("b", "d")

    def __init__(self) -> None:
        super().__init__()
        self.a, self.b, self.c, self.d = (scalar(mean + torch.randn(())) for mean in (0, 1, 0, 1))

    def forward(self, f: Tensor) -> Tensor:
        return self.a + self.scale(self.b) * asinh((f - self.c) / self.scale(self.d))

    def inverse(self, g: Tensor) -> Tensor:
        return self.c + self.scale(self.d) * sinh((g - self.a) / self.scale(self.b))


@register("flow", "box_cox", family="power")
class BoxCox(Flow):
    """g(f) = (sgn f |f|^λ − 1) / λ, where λ = 2 σ(0.3 ρ − 1.5) + 0.05 starts at 1.05."""

    def __init__(self) -> None:
        super().__init__()
        self.rho = scalar(5.0)

    @property
    def power(self) -> Tensor:
        """λ."""
        return 2 * torch.sigmoid(0.3 * self.rho - 1.5) + 0.05

    def forward(self, f: Tensor) -> Tensor:
        return (_signed_power(f, self.power) - 1) / self.power

    def inverse(self, g: Tensor) -> Tensor:
        return _signed_power(self.power * g + 1, 1 / self.power)


@register("flow", "inverse_box_cox", family="power")
class InverseBoxCox(BoxCox):
    """g(f) = sgn(λ f + 1) |λ f + 1|^(1/λ)."""

    def forward(self, f: Tensor) -> Tensor:
        return super().inverse(f)

    def inverse(self, g: Tensor) -> Tensor:
        return super().forward(g)


@register("flow", "softplus", family="positive")
class Softplus(Flow):
    """g(f) = log(1 + eᶠ)."""

    is_positive = True

    def forward(self, f: Tensor) -> Tensor:
        return softplus(f, threshold=40)  # past which it equals f in float64

    def inverse(self, g: Tensor) -> Tensor:
        return inverse_softplus(g)


def scalar(value: float | Tensor) -> nn.Parameter:
    return nn.Parameter(torch.as_tensor(value, dtype=torch.float64))


def inverse_softplus(y: Tensor) -> Tensor:
    return y + torch.log(-torch.expm1(-y))


def _signed_power(f: Tensor, power: Tensor) -> Tensor:
    return f * torch.exp((power - 1) * torch.log(f.abs() + TINY))

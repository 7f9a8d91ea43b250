"""The contract of a flow."""

import torch
from torch import Tensor
from torch.func import functional_call

from calibrant.contracts import samples
from calibrant.contracts.base import Contract, Remark, clause
from calibrant.contracts.checks import case, require, require_same, require_shape, require_type
from calibrant.experiments.fit_table import adapted_to
from calibrant.gp import Flow, TGPRegressor
from calibrant.gp.transform import Transform
from calibrant.nn.tensors import seeded

STEP = 1e-6  # of a finite difference


class FlowContract(Contract):
    @clause("it is a Flow", "Subclass calibrant.gp.Flow.", essential=True)
    def is_a_flow(self) -> None:
        require_type(self.method(), Flow)

    @clause(
        "it maps float64 to finite float64 of the same shape",
        "Make `forward` defined on the whole real line, for f of shape (nodes, rows).",
        essential=True,
    )
    def is_finite(self) -> None:
        for f in (_grid(), _grid()[:1, :1], 0 * _grid()):
            g = self._flow()(f.clone())
            require_shape(g, tuple(f.shape))
            require(g.dtype == torch.float64, f"it gave {g.dtype}")
            _require_finite(g, f, "g(f)")

    @clause("its input stays unchanged", "Work on a copy: write f = f * a, and not f *= a.")
    @torch.no_grad()
    def leaves_input(self) -> None:
        self._flow(moved=True)(f := _grid())
        require_same(f, _grid(), "its input")

    @clause(
        "it acts on each element alone",
        "Do not reduce over the axes of f, and draw nothing in `forward`.",
    )
    @torch.no_grad()
    def is_element_wise(self) -> None:
        flow = self._flow(moved=True)
        alone = torch.cat([flow(f.reshape(1, 1)) for f in _grid().flatten()])
        require_same(alone.view_as(_grid()), flow(_grid()), "for an element alone, g(f)", 1e-9)

    @clause(
        "it is differentiable",
        "Compute it in torch, without detach(). Both branches of a torch.where need finite slopes.",
    )
    def is_differentiable(self) -> None:
        flow, f = self._flow(moved=True), _grid()
        for points in (f, 0 * f):
            _require_finite(flow.slope(points), points, "the slope")
            flow(points.clone().requires_grad_()).sum().backward()
        for name, parameter in flow.named_parameters():
            is_finite = parameter.grad is None or parameter.grad.isfinite().all()
            require(is_finite, f"the gradient of `{name}` holds NaN or inf")
        with torch.no_grad():
            rise = (flow(f + STEP) - flow(f - STEP)) / (2 * STEP)
            require_same(flow.slope(f), rise, "from finite differences to autograd, g′(f)", 1e-4)

    @clause("a seed repeats", "Draw from torch's global stream, which is seeded. NumPy's is not.")
    @torch.no_grad()
    def repeats(self) -> None:
        require_same(self._flow()(_grid()), self._flow()(_grid()), "in a second flow, g(f)")

    @clause(
        "it can be fitted in a `tgp`",
        "Start it near the identity, and keep it finite for any value of its parameters.",
    )
    def is_fitted(self) -> None:
        for task, table in (("a target", samples.table()), ("classes", samples.table(classes=2))):
            with case(f"the flow [{self.entry.name}, affine] and {task} to predict"):
                model = TGPRegressor(flow=(self.entry.name, "affine"), inducing=5, epochs=5)
                adapted_to(model, table).fit(table.inputs, table.targets).predict(table.inputs)

    @clause(
        "it can depend on the input, in a `batgp`",
        "For that, name scalar parameters in `input_dependent`, and let each have shape (rows,).",
    )
    @torch.no_grad()
    def depends_on_inputs(self) -> None:
        flow, f = self._flow(moved=True), _grid()
        if not flow.input_dependent:
            raise Remark("`input_dependent` is empty")
        scalars = {name: flow.get_parameter(name) for name in flow.input_dependent}
        by_row = {name: scalar.expand(f.shape[1]) for name, scalar in scalars.items()}
        g = functional_call(flow, by_row, f.clone())
        require_same(g, flow(f), "with a value for each row, g(f)", 1e-9)

    @clause(
        "it can be a warp",
        "For that it must always increase: list in `scales` the parameters that must stay "
        "positive, and read them through `self.scale`.",
        optional=True,
    )
    @torch.no_grad()
    def is_invertible(self) -> None:
        for shift in (0, -1.5, 1.5):
            warp, f = Transform([self._flow()]), _grid().view(1, -1) / 2
            warp.make_invertible()
            for parameter in warp.parameters():
                parameter.add_(shift)
            with case(f"its parameters moved by {shift}"):
                y = warp(f.clone())[0]
                require((y.diff() > 0).all(), "it does not increase")
                require_same(warp.invert(y)[0], f[0], "through g and its inverse, f", 1e-6)

    def _flow(self, moved: bool = False) -> Flow:
        """Many start as the identity, which hides faults until their parameters have `moved`."""
        with seeded(0):
            flow = self.method().double()
            for parameter in flow.parameters() if moved else ():
                parameter.data += 0.1 * torch.rand_like(parameter)
        return flow


def _grid() -> Tensor:
    """(Q, N) values that rise, and that miss the whole numbers, where a flow may have a kink."""
    return torch.linspace(-5.9, 6.2, 24, dtype=torch.float64).view(4, 6)


def _require_finite(values: Tensor, f: Tensor, what: str) -> None:
    first = values.isfinite().flatten().int().argmin()
    value, place = values.flatten()[first].item(), f.flatten()[first].item()
    require(values.isfinite().all(), f"{what} is {value} at f = {place + 0:.3g}")

"""The flow G of a transformed GP: a chain of elements, some of whose parameters depend on x."""

from collections.abc import Callable, Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.func import functional_call

from calibrant.gp.flows import Flow
from calibrant.tensors import descend

ACTIVATIONS = {"relu": nn.ReLU, "tanh": nn.Tanh}
START_RATE = 0.01  # of Adam, while G is brought to the identity


class Dropout(nn.Dropout):
    """Each row has its own mask in training. In prediction a draw's mask serves every row.

    A row's predictive distribution is the same either way, and this way its estimate does not
    depend on which other rows are predicted with it.
    """

    in_prediction = False

    def forward(self, h: Tensor) -> Tensor:
        if self.training or not self.in_prediction:
            return super().forward(h)
        return h * nn.functional.dropout(h.new_ones(h.shape[-1]), self.p)


class Transform(nn.Module):
    """G = g_K ∘ … ∘ g₁. A network's output stands in for the parameter whose name it bears."""

    def __init__(self, elements: Sequence[Flow]) -> None:
        super().__init__()
        self.elements = nn.ModuleList(elements)
        self.networks = nn.ModuleList(nn.ModuleDict() for _ in elements)

    def forward(self, f: Tensor, x: Tensor | None = None) -> Tensor:
        """G(f) for f (Q, N) at inputs x (N, D). A row's nodes share its dropout masks."""
        for element, networks in zip(self.elements, self.networks, strict=True):
            values = {name: network(x) for name, network in networks.named_children()}
            f = functional_call(element, values, f) if values else element(f)
        return f

    def predict_with_dropout(self, is_on: bool) -> None:
        for module in self.modules():
            if isinstance(module, Dropout):
                module.in_prediction = is_on

    def start_at_identity(self, grid: Tensor, steps: int) -> None:
        """Least squares of G(t) against t on `grid` (appendix B.1), unless they agree already."""
        t = grid[None]
        if torch.allclose(self(t), t) or not list(self.parameters()):
            return
        optimiser = torch.optim.Adam(self.parameters(), lr=START_RATE, fused=True)
        for _ in range(steps):
            descend(optimiser, (self(t) - t).square().mean())

    def depend_on(self, x: Tensor, make_network: Callable[[], nn.Sequential], steps: int) -> None:
        """Give each input-dependent parameter a network that starts at its present value.

        The network is fitted to that constant on x (N, D) for `steps`, with dropout on. With no
        steps its last layer is set to the constant instead, which is exact.
        """
        for element, networks in zip(self.elements, self.networks, strict=True):
            assert isinstance(element, Flow)
            for name in element.input_dependent:
                network = make_network().to(x)
                _start_at(network, element.get_parameter(name).item(), x, steps)
                networks.add_module(name, network)


def dropout_network(
    features: int, hidden: Sequence[int], activation: str, dropout: float
) -> nn.Sequential:
    """From inputs (N, D) to one flow parameter for each row (N,)."""
    widths = [features, *hidden]
    layers = nn.Sequential()
    for inputs, outputs in pairwise(widths):
        layers.extend([nn.Linear(inputs, outputs), ACTIVATIONS[activation](), Dropout(dropout)])
    return layers.extend([nn.Linear(widths[-1], 1), nn.Flatten(0)])


def _start_at(network: nn.Sequential, value: float, x: Tensor, steps: int) -> None:
    if steps:
        optimiser = torch.optim.Adam(network.parameters(), lr=START_RATE, fused=True)
        for _ in range(steps):
            descend(optimiser, (network(x) - value).square().mean())
    else:
        weight, bias = network[-2].parameters()
        nn.init.zeros_(weight)
        nn.init.constant_(bias, value)

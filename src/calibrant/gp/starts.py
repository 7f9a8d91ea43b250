"""The three ways in which appendix B.1 starts a flow."""

import torch
from torch import Tensor

from calibrant.errors import InputError
from calibrant.gp.lbfgs import minimise
from calibrant.gp.recipes import FitSettings
from calibrant.gp.transform import Transform
from calibrant.nn.tensors import descend, shuffled_batches
from calibrant.runtime import progress

RATE = 0.01  # of Adam
ITERATIONS, TOLERANCE = 100, 1e-5  # of L-BFGS
MOST_ROWS = 10_000


def start_flow(flow: Transform, start: str, y: Tensor, protocol: FitSettings) -> None:
    """At the "identity" over the range of y (N,) and a little beyond, or from those "data"."""
    if flow.is_positive and y.max() <= 0:
        raise InputError(
            "this flow gives only positive values, but no target is one. Remove softplus."
        )
    if start == "data":
        start_from_data(flow, y[y > 0] if flow.is_positive else y)
    else:
        grid = torch.linspace(y.min() - 1, y.max() + 1, protocol.identity_points).to(y)
        start_at_identity(flow, grid, protocol.identity_steps)


def start_from_data(flow: Transform, y: Tensor) -> None:
    """Make T = G⁻¹ take y (N,) to a standard normal, by maximum likelihood.

    Eq. B.4 prints argmin for argmax.
    """
    sample = y[shuffled_batches(len(y), MOST_ROWS, y.device)[0]]

    def loss() -> Tensor:
        z, log_slope = flow.invert(sample)
        return (z.square() / 2 - log_slope).mean()

    if parameters := list(flow.elements.parameters()):
        minimise(loss, parameters, ITERATIONS, TOLERANCE)


def start_at_identity(flow: Transform, grid: Tensor, adam_steps: int) -> None:
    """Least squares of G(t) against t on `grid` (eq. B.5), by L-BFGS if there are no Adam steps."""

    def loss() -> Tensor:
        return (flow(grid[None]) - grid).square().mean()

    parameters = list(flow.elements.parameters())
    if not parameters or loss() < 1e-20:
        return
    if not adam_steps:
        # A long chain of random elements can start a very long way off.
        minimise(lambda: loss().log1p(), parameters, ITERATIONS, TOLERANCE)
        return
    optimiser = torch.optim.Adam(parameters, lr=RATE, fused=True)
    for _ in progress.count(adam_steps, "starting the flow, step"):
        descend(optimiser, loss())


def start_networks(flow: Transform, x: Tensor, epochs: int) -> None:
    """Make each network give the present value of the scalar that it stands in for (B.1.3).

    It is fitted to that constant on x (N, D), with its noise on. With no `epochs` its last layer is
    set to the constant instead, which is exact.
    """
    if (networks := flow.networks) is None:
        return
    values = torch.stack(flow.input_dependent).detach()[:, None]  # (P, 1)
    if not epochs:
        networks.weights[-1].data.zero_()
        networks.biases[-1].data.copy_(values[..., None])
        return
    optimiser = torch.optim.Adam(networks.parameters(), lr=RATE, fused=True)
    for _ in progress.count(epochs, "starting the networks, epoch"):
        for rows in shuffled_batches(len(x), MOST_ROWS, x.device):
            descend(optimiser, (networks(x[rows]) - values).square().mean(1).sum())

"""C copies of a mean-field network, trained as one so that they share the cost of each call.

A parameter of shape (n, m) or (m,) becomes (C, 1, n, m) or (C, 1, 1, m), which broadcasts against
S draws of N rows. The copies meet the same batches and noise, as they would alone under one seed.
"""

from copy import deepcopy

import torch
from torch import nn


def stacked(network: nn.Module, copies: int) -> nn.Module:
    stack = deepcopy(network)
    for parameter in stack.parameters():
        parameter.data = parameter.data.repeat(copies, 1, 1, 1)
    return stack


def member_of(stack: nn.Module, index: int, like: nn.Module) -> nn.Module:
    """One copy, as a network of its own."""
    network = deepcopy(like)
    for own, every in zip(network.parameters(), stack.parameters(), strict=True):
        own.data = every.data[index].reshape(own.shape).clone()
    return network


class StackedAdam(torch.optim.Adam):
    """Its "lr" is a tensor (C,). Adam's step is its rate times the step at a rate of 1."""

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        (group,) = self.param_groups
        rates, group["lr"] = group["lr"], 1.0
        starts = [parameter.clone() for parameter in group["params"]]
        super().step()
        for start, parameter in zip(starts, group["params"], strict=True):
            torch.addcmul(start, rates.view(-1, 1, 1, 1), parameter.sub_(start), out=parameter)
        group["lr"] = rates

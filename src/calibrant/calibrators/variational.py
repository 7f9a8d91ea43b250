"""The settings of a Bayesian network's fit, and how several fits are trained as one stack.

A stack is C copies of a mean-field network, which share the cost of each call. A parameter of shape
(n, m) or (m,) becomes (C, 1, n, m) or (C, 1, 1, m), which broadcasts against S draws of N rows. The
copies meet the same batches and noise, as they would alone under one seed.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import nn

from calibrant.calibrators.neural import NetworkSettings, weights_of
from calibrant.errors import InputError

LARGEST_STACK = 2**22  # weights and activations. More would cost memory and save no time.


@dataclass(frozen=True, kw_only=True)
class Variational(NetworkSettings):
    samples: int
    beta: float
    batch_size: int = 100
    draws: int = 3000
    checkpoint: int | None = None

    def __post_init__(self) -> None:
        if (self.checkpoint or 0) > (total := sum(epochs for epochs, _ in self.stages)):
            raise InputError(
                f"checkpoint={self.checkpoint} is past the {total} epochs of `stages`. Lower it."
            )


def stacks_of(protocols: Sequence[Variational], classes: int) -> Iterator[list[int]]:
    """The positions of those that differ only in β and in their rates."""
    alike = defaultdict(list)
    for index, p in enumerate(protocols):
        epochs = tuple(epochs for epochs, _ in p.stages)
        alike[tuple(p.hidden), p.samples, p.batch_size, epochs, p.checkpoint].append(index)
    for (hidden, samples, batch_size, *_), members in alike.items():
        widths = [classes, *hidden, classes]
        most = max(1, LARGEST_STACK // (weights_of(widths) + samples * batch_size * sum(widths)))
        yield from (members[start : start + most] for start in range(0, len(members), most))


def together(protocols: Sequence[Variational], device: str) -> Variational:
    """That of a stack of C, whose β and rates are tensors (C,)."""

    def each(values: Any) -> Any:
        return torch.tensor(list(values), dtype=torch.float32, device=device)

    by_stage = zip(*(protocol.stages for protocol in protocols), strict=True)
    stages = [(stage[0][0], each(rate for _, rate in stage)) for stage in by_stage]
    return replace(protocols[0], beta=each(p.beta for p in protocols), stages=stages)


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

"""Monte Carlo dropout (Gal and Ghahramani 2016)."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import torch
from torch import Tensor, nn

from calibrant.errors import InputError

DROPOUTS = (nn.Dropout, nn.Dropout1d, nn.Dropout2d, nn.Dropout3d, nn.AlphaDropout)


def mc_dropout(network: nn.Module, x: Tensor, passes: int = 100) -> Tensor:
    """(N, K) logarithms of the mean softmax over `passes` draws of the dropout masks.

    All else is in evaluation mode, so batch norm's statistics stay as they are.
    """
    return running_means(network, x, [passes])[passes]


@torch.no_grad()
def running_means(network: nn.Module, x: Tensor, passes: Sequence[int]) -> dict[int, Tensor]:
    """The same after each number of `passes`, from one series of draws."""
    if min(passes) < 1:
        raise InputError(f"MC dropout cannot make {min(passes)} passes. Give 1 or more.")
    means, total = {}, None
    with _only_dropout_on(network):
        for count, logits in enumerate(dropout_passes(network, x, max(passes)), 1):
            log_probs = logits.double().log_softmax(1)
            total = log_probs if total is None else torch.logaddexp(total, log_probs)
            if count in passes:
                means[count] = total - math.log(count)
    return means


def dropout_passes(network: nn.Module, x: Tensor, passes: int) -> Iterator[Tensor]:
    """The logits (N, K) of each pass. The layers before the first dropout run only once."""
    trunk, head = split_at_dropout(network)
    features = trunk(x)
    # A copy, since the head may begin with a layer that works in place.
    return (head(features.clone()) for _ in range(passes))


def split_at_dropout(network: nn.Module) -> tuple[nn.Module, nn.Module]:
    """A trunk without dropout, and the head that follows. Only a `Sequential` can be cut."""
    if type(network) is not nn.Sequential:
        return nn.Sequential(), network
    first = next((n for n, layer in enumerate(network) if has_dropout(layer)), 0)
    return network[:first], network[first:]


def has_dropout(network: nn.Module) -> bool:
    return any(map(_drops, network.modules()))


def _drops(module: nn.Module) -> bool:
    return isinstance(module, DROPOUTS) and module.p > 0


@contextmanager
def _only_dropout_on(network: nn.Module) -> Iterator[None]:
    if not has_dropout(network):
        raise InputError(
            "the network has no dropout module, so every pass would be the same. Train it with one."
        )
    modes = {module: module.training for module in network.modules()}
    try:
        network.eval()
        for module in filter(_drops, modes):
            module.train()
        yield
    finally:
        for module, mode in modes.items():
            module.training = mode

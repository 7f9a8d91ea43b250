"""What every fit in torch shares: its random stream, and its steps."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

import torch
from torch import Tensor

from calibrant.errors import NumericalFailure


@contextmanager
def seeded(seed: int, device: str = "cpu") -> Iterator[None]:
    """Draw from a stream of our own, and leave the caller's as it was."""
    gpus = range(torch.cuda.device_count()) if device.startswith("cuda") else []
    # On a GPU a newer torch sends some products to Triton, which needs a C compiler and Python.h.
    native = getattr(torch.backends, "python_native", None) if gpus else None
    with torch.random.fork_rng(devices=gpus), native.triton.disabled() if native else nullcontext():
        torch.default_generator.manual_seed(seed)
        if gpus:
            torch.cuda.manual_seed_all(seed)
        yield


def shuffled_batches(rows: int, size: int, device: torch.device) -> tuple[Tensor, ...]:
    """One epoch of row indices, each batch of shape (size,) but perhaps the last."""
    return torch.randperm(rows, device=device).split(size)


def descend(optimiser: torch.optim.Optimizer, loss: Tensor) -> Tensor:
    """Take one step down `loss`, and return it without its graph."""
    optimiser.zero_grad()
    loss.backward()
    optimiser.step()
    return loss.detach()


def require_finite(loss: Tensor, epoch: int) -> None:
    if not torch.isfinite(loss):
        raise NumericalFailure(f"the loss was {loss.item()} in epoch {epoch}")


def cross_entropy(logits: Tensor, labels: Tensor, weights: Tensor | float = 1.0) -> Tensor:
    """The mean over S draws and N rows, of logits (S, N, K). The others are (S, N) or (N,)."""
    every = labels.expand(logits.shape[:2]).flatten()
    losses = torch.nn.functional.cross_entropy(logits.flatten(0, 1), every, reduction="none")
    return (weights * losses.view(logits.shape[:2])).mean()

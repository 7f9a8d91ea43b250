"""Building a network for some images, and running it so that its results repeat."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from inspect import signature

import numpy as np
import torch
from torch import nn

from calibrant.errors import InputError
from calibrant.nn.resuming import tensors
from calibrant.nn.tensors import seeded

Weights = dict[str, np.ndarray]
# By default cuDNN's sums differ from run to run, and its "float32" keeps only 10 bits.
CUDNN = {"benchmark": False, "deterministic": True, "allow_tf32": False}


@contextmanager
def repeatable(seed: int, device: str) -> Iterator[None]:
    with seeded(seed, device), torch.backends.cudnn.flags(enabled=True, **CUDNN):
        yield


def built(
    backbone: Callable[..., nn.Module],
    example: torch.Tensor,
    classes: int,
    pretrained: Weights | None,
) -> nn.Module:
    """On the device of `example` (2, channels, H, W), which also gives lazy layers their shapes."""
    optional = {"size": min(example.shape[2:]), "weights": pretrained and tensors(pretrained)}
    taken = {name: optional[name] for name in optional.keys() & signature(backbone).parameters}
    network = backbone(channels=example.shape[1], classes=classes, **taken).to(example.device)
    with torch.no_grad():
        shape = tuple(network.eval()(example).shape)
    if shape != (2, classes):
        raise InputError(f"the backbone gave {shape} for 2 images. Make it give (2, {classes}).")
    for parameter in network.parameters():
        if parameter.ndim == 4:
            parameter.data = parameter.data.contiguous(memory_format=torch.channels_last)
    return network

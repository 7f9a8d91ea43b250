import pytest
import torch
from torch import nn
from torch.nn.functional import conv2d

from calibrant.nn.tensors import seeded
from calibrant.training import winograd


@pytest.mark.parametrize("side", [4, 8, 12])
def test_it_is_the_convolution_with_its_gradients(side):
    with seeded(0):
        x, weight = torch.randn(3, 2, side, side).double(), torch.randn(5, 2, 3, 3).double()
        slope = torch.randn(3, 5, side, side).double()
    inputs = x.requires_grad_(), weight.requires_grad_()
    both = winograd.convolve(x, weight), conv2d(x, weight, padding=1)
    torch.testing.assert_close(*both)
    torch.testing.assert_close(*(torch.autograd.grad(y, inputs, slope) for y in both))


@pytest.mark.parametrize(
    ("settings", "shape", "is_taken"),
    [
        ({}, (2, 64, 8, 8), True),
        ({"bias": False}, (2, 64, 4, 4), True),
        ({}, (2, 64, 8, 4), False),
        ({}, (2, 64, 7, 7), False),
        ({}, (64, 8, 8), False),
        ({"out_channels": 8}, (2, 64, 8, 8), False),
        *[
            ({name: 2}, (2, 64, 8, 8), False)
            for name in ("stride", "dilation", "groups", "padding")
        ],
        ({"padding_mode": "reflect"}, (2, 64, 8, 8), False),
        ({"kernel_size": 1}, (2, 64, 8, 8), False),
    ],
    ids=str,
)
def test_any_layer_gives_the_same_within_it(monkeypatch, settings, shape, is_taken):
    calls, convolve = [], winograd.convolve
    monkeypatch.setattr(winograd, "convolve", lambda *given: calls.append(1) or convolve(*given))
    with seeded(0):
        layer = nn.Conv2d(64, **{"out_channels": 64, "kernel_size": 3, "padding": 1} | settings)
        x = torch.randn(shape)
    with winograd.Winograd():
        ours = layer(x).relu_()
    torch.testing.assert_close(ours, layer(x).relu(), atol=1e-4, rtol=0)
    assert bool(calls) == is_taken

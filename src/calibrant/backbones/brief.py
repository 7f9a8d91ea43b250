"""Networks that learn CIFAR-10 in minutes on one core. Most of their work is on small maps."""

from functools import partial

import torch
from torch import Tensor, nn
from torch.nn.functional import conv2d

from calibrant.backbones.parts import SMALL, pooled_head
from calibrant.registry import register
from calibrant.settings import Count, Rate

STEM = 24  # channels


@register("backbone", "resnet7", family="resnet")
def resnet7(
    channels: int, classes: int, size: int, *, width: Count = 64, dropout: Rate = 0.0
) -> nn.Module:
    """Six convolutions, of which the last two are a residual block, and a linear layer."""
    return nn.Sequential(
        _stem(channels, size),
        _convolution(STEM, width, pooled=True),
        _convolution(width, width),
        _convolution(width, 2 * width, pooled=True),
        Added(_convolution(2 * width, 2 * width), _convolution(2 * width, 2 * width)),
        *pooled_head(2 * width, classes, dropout),
    )


@register("backbone", "resnet8", family="resnet")
def resnet8(
    channels: int, classes: int, size: int, *, width: Count = 96, dropout: Rate = 0.0
) -> nn.Module:
    """Seven convolutions on whitened patches. The first keeps a small image's full size."""
    layer = partial(_convolution, activation=nn.GELU)
    return nn.Sequential(
        nn.Identity() if size <= SMALL else nn.AvgPool2d(4),
        Whitening(channels),
        layer(4 * channels, width // 2, pooled=True),
        layer(width // 2, width, pooled=True),
        Added(layer(width, width), layer(width, width)),
        layer(width, 2 * width, pooled=True),
        Added(layer(2 * width, 2 * width), layer(2 * width, 2 * width)),
        *pooled_head(2 * width, classes, dropout),
    )


@register("backbone", "densenet8", family="densenet")
def densenet8(
    channels: int, classes: int, size: int, *, growth: Count = 48, dropout: Rate = 0.0
) -> nn.Module:
    """Six dense layers at three scales, each of which drops whole channels."""

    def dense(earlier: int) -> nn.Module:
        convolution, *rest = _convolution(STEM + earlier * growth, growth)
        return Joined(convolution, nn.Dropout2d(dropout), *rest)

    return nn.Sequential(
        _stem(channels, size),
        *[dense(0), nn.MaxPool2d(2)],
        *[dense(1), dense(2), nn.MaxPool2d(2)],
        *[dense(3), dense(4), dense(5)],
        *pooled_head(STEM + 6 * growth, classes, dropout=0.0),
    )


class Whitening(nn.Module):
    """The cosine transform of each 2 x 2 patch, standardised: (N, C, H, W) to (N, 4C, H+1, W+1).

    Its terms are nearly uncorrelated in a photograph, so fine detail is learned early too.
    """

    filters: Tensor

    def __init__(self, channels: int) -> None:
        super().__init__()
        waves = _cosines(channels).kron(_cosines(2)).kron(_cosines(2))
        self.register_buffer("filters", waves.reshape(-1, channels, 2, 2))
        self.standardise = nn.BatchNorm2d(4 * channels, eps=5e-4, affine=False)

    def forward(self, x: Tensor) -> Tensor:
        return self.standardise(conv2d(x, self.filters, padding=1))


class Added(nn.Sequential):
    def forward(self, x: Tensor) -> Tensor:
        return x + super().forward(x)


class Joined(nn.Sequential):
    def forward(self, x: Tensor) -> Tensor:
        return torch.cat([x, super().forward(x)], dim=1)


def _cosines(count: int) -> Tensor:
    """(count, count): a wave in each row."""
    places = torch.arange(count)
    return torch.cos(torch.pi * places[:, None] * (places + 0.5) / count)


def _stem(channels: int, size: int) -> nn.Module:
    """It halves a small image, and takes a large one to an eighth."""
    stride = 2 if size <= SMALL else 8
    convolution = nn.Conv2d(channels, STEM, 2 * stride, stride, padding=stride // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(STEM), nn.ReLU())


def _convolution(
    inputs: int, outputs: int, pooled: bool = False, activation: type[nn.Module] = nn.ReLU
) -> nn.Sequential:
    pooling = nn.MaxPool2d(2) if pooled else nn.Identity()
    convolution = nn.Conv2d(inputs, outputs, kernel_size=3, padding=1, bias=False)
    return nn.Sequential(convolution, pooling, nn.BatchNorm2d(outputs), activation())

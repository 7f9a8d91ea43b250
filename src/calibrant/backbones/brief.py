"""Networks that learn CIFAR-10 in minutes on one core. Most of their work is on small maps."""

import torch
from torch import Tensor, nn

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


class Added(nn.Sequential):
    def forward(self, x: Tensor) -> Tensor:
        return x + super().forward(x)


class Joined(nn.Sequential):
    def forward(self, x: Tensor) -> Tensor:
        return torch.cat([x, super().forward(x)], dim=1)


def _stem(channels: int, size: int) -> nn.Module:
    """It halves a small image, and takes a large one to an eighth."""
    stride = 2 if size <= SMALL else 8
    convolution = nn.Conv2d(channels, STEM, 2 * stride, stride, padding=stride // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(STEM), nn.ReLU())


def _convolution(inputs: int, outputs: int, pooled: bool = False) -> nn.Sequential:
    pooling = nn.MaxPool2d(2) if pooled else nn.Identity()
    convolution = nn.Conv2d(inputs, outputs, kernel_size=3, padding=1, bias=False)
    return nn.Sequential(convolution, pooling, nn.BatchNorm2d(outputs), nn.ReLU())

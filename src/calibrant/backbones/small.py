"""Convolutional networks that train on one core, for images of 12 x 12 and up."""

from torch import nn

from calibrant.backbones.parts import SMALL, pooled_head
from calibrant.registry import register
from calibrant.settings import Count, Rate


@register("backbone", "lenet5", family="lenet")
def lenet5(channels: int, classes: int, *, dropout: Rate = 0.0) -> nn.Module:
    """LeNet-5 (LeCun et al. 1998), with ReLU and max pooling."""
    return nn.Sequential(
        nn.Conv2d(channels, 6, kernel_size=5, padding=2),
        nn.ReLU(),
        nn.MaxPool2d(2),
        nn.Conv2d(6, 16, kernel_size=5),
        nn.ReLU(),
        nn.AdaptiveMaxPool2d(5),
        nn.Flatten(),
        nn.Linear(16 * 5 * 5, 120),
        nn.ReLU(),
        nn.Dropout(dropout),
        nn.Linear(120, 84),
        nn.ReLU(),
        nn.Dropout(dropout),
        nn.Linear(84, classes),
    )


@register("backbone", "convnet4", family="convnet")
def convnet4(channels: int, classes: int, *, width: Count = 16, dropout: Rate = 0.0) -> nn.Module:
    """Four batch-normalised 3 x 3 convolutions, then global average pooling."""
    return nn.Sequential(
        _convolution(channels, width, stride=2),
        _convolution(width, 2 * width, stride=2),
        _convolution(2 * width, 2 * width, stride=1),
        _convolution(2 * width, 4 * width, stride=1),
        *pooled_head(4 * width, classes, dropout),
    )


@register("backbone", "convnet8", family="convnet")
def convnet8(
    channels: int, classes: int, size: int = 32, *, width: Count = 16, dropout: Rate = 0.0
) -> nn.Module:
    """Seven batch-normalised 3 x 3 convolutions at three scales, then a linear layer."""
    stride = 1 if size <= SMALL else 2
    return nn.Sequential(
        _convolution(channels, width, stride),
        _convolution(width, width, stride),
        _convolution(width, 2 * width, stride=2),
        _convolution(2 * width, 2 * width, stride=1),
        _convolution(2 * width, 4 * width, stride=2),
        _convolution(4 * width, 4 * width, stride=1),
        _convolution(4 * width, 4 * width, stride=1),
        *pooled_head(4 * width, classes, dropout),
    )


def _convolution(inputs: int, outputs: int, stride: int) -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, kernel_size=3, stride=stride, padding=1, bias=False),
        nn.BatchNorm2d(outputs),
        nn.ReLU(),
    )

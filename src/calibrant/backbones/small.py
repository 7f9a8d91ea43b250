"""Convolutional networks that train in seconds on one core, for images of 12 x 12 and up."""

from torch import nn

from calibrant.registry import register
from calibrant.settings import Count


@register("backbone", "lenet5", family="lenet")
def lenet5(channels: int, classes: int) -> nn.Module:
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
        nn.Linear(120, 84),
        nn.ReLU(),
        nn.Linear(84, classes),
    )


@register("backbone", "convnet4", family="convnet")
def convnet4(channels: int, classes: int, *, width: Count = 16) -> nn.Module:
    """Four batch-normalised 3 x 3 convolutions, then global average pooling."""
    return nn.Sequential(
        _convolution(channels, width, stride=2),
        _convolution(width, 2 * width, stride=2),
        _convolution(2 * width, 2 * width, stride=1),
        _convolution(2 * width, 4 * width, stride=1),
        nn.AdaptiveAvgPool2d(1),
        nn.Flatten(),
        nn.Linear(4 * width, classes),
    )


def _convolution(inputs: int, outputs: int, stride: int) -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, kernel_size=3, stride=stride, padding=1, bias=False),
        nn.BatchNorm2d(outputs),
        nn.ReLU(),
    )

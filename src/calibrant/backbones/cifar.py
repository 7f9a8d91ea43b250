"""The three-stage residual networks made for CIFAR, which timm and torchvision lack."""

import re
from collections.abc import Callable, Iterator
from functools import partial

from torch import Tensor, nn
from torchvision.models.resnet import BasicBlock, Bottleneck

from calibrant.backbones.parts import SMALL, pooled_head
from calibrant.registry import register
from calibrant.settings import Rate


@register("backbone", "resnet20", family="resnet")
@register("backbone", "resnet32", family="resnet")
@register("backbone", "resnet56", family="resnet")
@register("backbone", "resnet110", family="resnet")
def resnet(
    architecture: str, channels: int, classes: int, size: int, *, dropout: Rate = 0.0
) -> nn.Module:
    """The ResNets of He et al. (2016, section 4.2), whose shortcuts have no parameters."""
    (depth,) = _numbers(architecture)

    def block(inputs: int, outputs: int, stride: int) -> nn.Module:
        subsample = nn.AvgPool2d(kernel_size=1, stride=stride)
        widen = nn.ZeroPad3d((0, 0, 0, 0, 0, outputs - inputs))
        shortcut = nn.Sequential(subsample, widen) if stride > 1 else None
        return BasicBlock(inputs, outputs, stride, shortcut)

    return nn.Sequential(
        *_stem(channels, 16, size, bias=False),
        nn.BatchNorm2d(16),
        nn.ReLU(),
        *_stages(block, inputs=16, width=16, blocks=(depth - 2) // 6),
        *pooled_head(64, classes, dropout),
    )


@register("backbone", "resnext29_8x16", family="resnext")
@register("backbone", "resnext29_8x64", family="resnext")
def resnext(
    architecture: str, channels: int, classes: int, size: int, *, dropout: Rate = 0.0
) -> nn.Module:
    """ResNeXt-29 (Xie et al. 2017). In the first stage, 8x16 has 8 groups of 16 channels."""
    depth, groups, group_width = _numbers(architecture)

    def block(inputs: int, outputs: int, stride: int) -> nn.Module:
        shortcut = None
        if inputs != outputs:
            projection = nn.Conv2d(inputs, outputs, 1, stride, bias=False)
            shortcut = nn.Sequential(projection, nn.BatchNorm2d(outputs))
        return Bottleneck(inputs, outputs // 4, stride, shortcut, groups, group_width)

    return nn.Sequential(
        *_stem(channels, 64, size, bias=False),
        nn.BatchNorm2d(64),
        nn.ReLU(),
        *_stages(block, inputs=64, width=256, blocks=(depth - 2) // 9),
        *pooled_head(1024, classes, dropout),
    )


@register("backbone", "wrn16_4", family="wrn")
@register("backbone", "wrn16_8", family="wrn")
@register("backbone", "wrn28_10", family="wrn")
@register("backbone", "wrn40_2", family="wrn")
@register("backbone", "wrn40_10", family="wrn")
def wide_resnet(
    architecture: str, channels: int, classes: int, size: int, *, dropout: Rate = 0.0
) -> nn.Module:
    """WRN-depth x k (Zagoruyko and Komodakis 2016), in the thesis's variant."""
    depth, k = _numbers(architecture)
    block = partial(WideBlock, dropout=dropout)
    return nn.Sequential(
        *_stem(channels, 16, size, bias=True),
        *_stages(block, inputs=16, width=16 * k, blocks=(depth - 4) // 6),
        nn.BatchNorm2d(64 * k, momentum=0.9),
        nn.ReLU(),
        *pooled_head(64 * k, classes, dropout=0.0),
    )


class WideBlock(nn.Module):
    """Unlike the paper's, its convolutions have biases and the second one takes the stride."""

    def __init__(self, inputs: int, outputs: int, stride: int, dropout: float) -> None:
        super().__init__()
        self.residual = nn.Sequential(
            nn.BatchNorm2d(inputs),
            nn.ReLU(inplace=True),
            nn.Conv2d(inputs, outputs, 3, padding=1),
            nn.Dropout(dropout),
            nn.BatchNorm2d(outputs),
            nn.ReLU(inplace=True),
            nn.Conv2d(outputs, outputs, 3, stride, padding=1),
        )
        self.shortcut = (
            nn.Identity() if inputs == outputs else nn.Conv2d(inputs, outputs, 1, stride)
        )

    def forward(self, x: Tensor) -> Tensor:
        """(N, inputs, H, W) to (N, outputs, H / stride, W / stride)."""
        return self.residual(x) + self.shortcut(x)


def _stem(channels: int, outputs: int, size: int, bias: bool) -> list[nn.Module]:
    """At full size it takes 224 x 224 to 28 x 28, so that the stages cost what they do on CIFAR."""
    if size <= SMALL:
        return [nn.Conv2d(channels, outputs, 3, padding=1, bias=bias)]
    strided = nn.Conv2d(channels, outputs, 7, stride=4, padding=3, bias=bias)
    return [strided, nn.MaxPool2d(3, stride=2, padding=1)]


def _stages(
    block: Callable[[int, int, int], nn.Module], inputs: int, width: int, blocks: int
) -> Iterator[nn.Module]:
    """The second and third stages each halve the image and double the width."""
    for outputs, stride in (width, 1), (2 * width, 2), (4 * width, 2):
        yield block(inputs, outputs, stride)
        yield from (block(outputs, outputs, 1) for _ in range(blocks - 1))
        inputs = outputs


def _numbers(architecture: str) -> list[int]:
    return [int(digits) for digits in re.findall(r"\d+", architecture)]

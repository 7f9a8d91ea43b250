"""timm's batch-normalised networks, with PyTorch's default initialisation.

A 32 x 32 form leaves out the first two halvings of the image, so that its last feature map is
4 x 4 where the full-size form's would be 1 x 1.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import timm
from timm.models.densenet import DenseLayer
from torch import nn
from torchvision.models.vgg import cfgs, make_layers

from calibrant.backbones.parts import SMALL, first, pooled_head, small_stem
from calibrant.backbones.timm_models import TimmNetwork, Weights, full_size
from calibrant.registry import register
from calibrant.settings import Rate

TIMM_NAMES = {
    "preactresnet18": "resnetv2_18",
    "preactresnet34": "resnetv2_34",
    "preactresnet50": "resnetv2_50",
    "preactresnet164": "resnetv2_50",
    "densenet100": "densenet121",
    "senet18": "seresnet18",
    "senet34": "seresnet34",
    "senet50": "seresnet50",
    "mobilenet_v1": "mobilenetv1_100",
    "mobilenet_v2": "mobilenetv2_100",
    "mobilenet_v3_small": "mobilenetv3_small_100",
    "mobilenet_v3_large": "mobilenetv3_large_100",
}
# Networks made for CIFAR, which timm builds from the blocks of their four-stage relatives.
THREE_STAGES: dict[str, dict[str, Any]] = {
    "preactresnet164": {"layers": (18, 18, 18), "channels": (64, 128, 256), "stem_chs": 16},
    "densenet100": {"block_config": (16, 16, 16), "growth_rate": 12},
}
VGG_COLUMNS = {"vgg11": "A", "vgg13": "B", "vgg16": "D", "vgg19": "E"}  # of the paper's Table 1


@register("backbone", "vgg11", family="vgg", weights="vgg11_bn.tv_in1k")
@register("backbone", "vgg13", family="vgg", weights="vgg13_bn.tv_in1k")
@register("backbone", "vgg16", family="vgg", weights="vgg16_bn.tv_in1k")
@register("backbone", "vgg19", family="vgg", weights="vgg19_bn.tv_in1k")
def vgg(
    architecture: str,
    channels: int,
    classes: int,
    size: int,
    weights: Weights = None,
    *,
    dropout: Rate = 0.0,
) -> nn.Module:
    """VGG (Simonyan and Zisserman 2015). The 32 x 32 form has one linear layer, not three."""
    if weights is not None or size > SMALL:
        network = full_size(f"{architecture}_bn", channels, classes, size, weights, dropout)
        return _initialise(network) if weights is None else network
    layers = make_layers(cfgs[VGG_COLUMNS[architecture]], batch_norm=True)
    layers[0] = nn.Conv2d(channels, 64, kernel_size=3, padding=1)
    for layer in layers:
        if isinstance(layer, nn.MaxPool2d):
            layer.ceil_mode = True  # or five halvings leave nothing of an image under 32 x 32
    return nn.Sequential(*layers, *pooled_head(512, classes, dropout))


@register("backbone", "resnet18", family="resnet", weights="resnet18.tv_in1k")
@register("backbone", "resnet34", family="resnet", weights="resnet34.tv_in1k")
@register("backbone", "resnet50", family="resnet", weights="resnet50.tv_in1k")
@register("backbone", "resnet101", family="resnet", weights="resnet101.tv_in1k")
@register("backbone", "resnet152", family="resnet", weights="resnet152.tv_in1k")
@register(
    "backbone", "preactresnet18", family="preactresnet", weights="resnetv2_18.ra4_e3600_r224_in1k"
)
@register(
    "backbone", "preactresnet34", family="preactresnet", weights="resnetv2_34.ra4_e3600_r224_in1k"
)
@register("backbone", "preactresnet50", family="preactresnet", weights="resnetv2_50.a1h_in1k")
@register("backbone", "preactresnet164", family="preactresnet")
@register("backbone", "resnext50_32x4d", family="resnext", weights="resnext50_32x4d.tv_in1k")
@register("backbone", "senet18", family="senet")
@register("backbone", "senet34", family="senet")
@register("backbone", "senet50", family="senet", weights="seresnet50.a1_in1k")
@register("backbone", "dpn68", family="dpn", weights="dpn68.mx_in1k")
@register("backbone", "dpn92", family="dpn", weights="dpn92.mx_in1k")
def residual(
    architecture: str,
    channels: int,
    classes: int,
    size: int,
    weights: Weights = None,
    *,
    dropout: Rate = 0.0,
) -> nn.Module:
    """ResNet (He et al. 2016) and those of its descendants that keep its stem."""
    return _build(architecture, channels, classes, size, weights, dropout, small_stem)


@register("backbone", "densenet100", family="densenet")
@register("backbone", "densenet121", family="densenet", weights="densenet121.tv_in1k")
@register("backbone", "densenet169", family="densenet", weights="densenet169.tv_in1k")
@register("backbone", "densenet201", family="densenet", weights="densenet201.tv_in1k")
def densenet(
    architecture: str,
    channels: int,
    classes: int,
    size: int,
    weights: Weights = None,
    *,
    dropout: Rate = 0.0,
) -> nn.Module:
    """DenseNet-BC (Huang et al. 2017). From scratch, each dense layer drops whole channels."""
    if weights is not None:
        return _build(architecture, channels, classes, size, weights, dropout, small_stem)
    network = _build(architecture, channels, classes, size, None, 0.0, _dense_stem)
    for layer in list(network.modules()):
        if isinstance(layer, DenseLayer):
            layer.conv2 = nn.Sequential(layer.get_submodule("conv2"), nn.Dropout2d(dropout))
    return network


@register(
    "backbone", "mobilenet_v1", family="mobilenet", weights="mobilenetv1_100.ra4_e3600_r224_in1k"
)
@register("backbone", "mobilenet_v2", family="mobilenet", weights="mobilenetv2_100.ra_in1k")
@register(
    "backbone", "mobilenet_v3_small", family="mobilenet", weights="mobilenetv3_small_100.lamb_in1k"
)
@register(
    "backbone", "mobilenet_v3_large", family="mobilenet", weights="mobilenetv3_large_100.ra_in1k"
)
@register("backbone", "efficientnet_b0", family="efficientnet", weights="efficientnet_b0.ra_in1k")
@register("backbone", "efficientnet_b2", family="efficientnet", weights="efficientnet_b2.ra_in1k")
def mobile(
    architecture: str,
    channels: int,
    classes: int,
    size: int,
    weights: Weights = None,
    *,
    dropout: Rate = 0.0,
) -> nn.Module:
    """Networks of depthwise convolutions (Howard et al. 2017; Tan and Le 2019)."""
    shrink = partial(_unstride, count=2)
    return _build(architecture, channels, classes, size, weights, dropout, shrink)


@register("backbone", "regnetx_008", family="regnet", weights="regnetx_008.tv2_in1k")
@register("backbone", "regnety_004", family="regnet", weights="regnety_004.tv2_in1k")
@register("backbone", "regnety_016", family="regnet", weights="regnety_016.tv2_in1k")
def regnet(
    architecture: str,
    channels: int,
    classes: int,
    size: int,
    weights: Weights = None,
    *,
    dropout: Rate = 0.0,
) -> nn.Module:
    """RegNet (Radosavovic et al. 2020). The number is its cost, in units of 100 MFLOPs."""
    shrink = partial(_unstride, count=3)  # the stem, and both paths of the first block
    return _build(architecture, channels, classes, size, weights, dropout, shrink)


def _build(
    architecture: str,
    channels: int,
    classes: int,
    size: int,
    weights: Weights,
    dropout: float,
    shrink: Callable[[nn.Module], None],
) -> nn.Module:
    """`shrink` turns timm's model into the 32 x 32 form."""
    name = TIMM_NAMES.get(architecture, architecture)
    if weights is not None:
        return full_size(name, channels, classes, size, weights, dropout)
    options = THREE_STAGES.get(architecture, {})
    model: Any = timm.create_model(name, in_chans=channels, num_classes=classes, **options)
    if size <= SMALL:
        shrink(model)
    elif architecture in THREE_STAGES:
        model.get_submodule(first(model, nn.Conv2d)).stride = (4, 4)  # for the missing stage
    return _initialise(TimmNetwork(model, size, dropout))


def _dense_stem(model: nn.Module) -> None:
    small_stem(model)
    model.set_submodule("features.norm0", nn.Identity())  # each dense layer starts with its own


def _unstride(model: nn.Module, count: int) -> None:
    strided = [m for m in model.modules() if isinstance(m, nn.Conv2d) and m.stride != (1, 1)]
    for convolution in strided[:count]:
        convolution.stride = (1, 1)


def _initialise(network: nn.Module) -> nn.Module:
    """Undo timm's initialisation, which has other scales and zeroes each block's last norm."""
    for module in network.modules():
        if isinstance(module, nn.Conv2d | nn.Linear | nn.BatchNorm2d):
            module.reset_parameters()
    return network

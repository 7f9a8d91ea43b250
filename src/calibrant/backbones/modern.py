"""timm's networks without batch norm. They keep timm's initialisation, and want AdamW."""

import timm
from torch import nn

from calibrant.backbones.parts import SMALL, small_stem
from calibrant.backbones.timm_models import TimmNetwork, Weights, full_size, round_up
from calibrant.registry import register
from calibrant.settings import Rate


@register("backbone", "convnext_atto", family="convnext", weights="convnext_atto.d2_in1k")
@register("backbone", "convnext_tiny", family="convnext", weights="convnext_tiny.fb_in1k")
def convnext(
    architecture: str,
    channels: int,
    classes: int,
    size: int,
    weights: Weights = None,
    *,
    dropout: Rate = 0.0,
) -> nn.Module:
    """ConvNeXt (Liu et al. 2022)."""
    if weights is not None or size > SMALL:
        return full_size(architecture, channels, classes, size, weights, dropout)
    model = timm.create_model(architecture, in_chans=channels, num_classes=classes)
    small_stem(model)
    return TimmNetwork(model, size, dropout)


@register("backbone", "vit_tiny", family="vit", weights="vit_tiny_patch16_224.augreg_in21k_ft_in1k")
@register("backbone", "vit_small", family="vit", weights="vit_small_patch16_224.augreg_in1k")
def vit(
    architecture: str,
    channels: int,
    classes: int,
    size: int,
    weights: Weights = None,
    *,
    dropout: Rate = 0.0,
) -> nn.Module:
    """ViT (Dosovitskiy et al. 2021). The 32 x 32 form cuts an image into 64 patches."""
    name = f"{architecture}_patch16_224"
    if weights is not None or size > SMALL:
        return full_size(name, channels, classes, size, weights, dropout)
    side = round_up(size, 8)
    model = timm.create_model(
        name, in_chans=channels, num_classes=classes, img_size=side, patch_size=side // 8
    )
    return TimmNetwork(model, side, dropout)


@register("backbone", "swin_tiny", family="swin", weights="swin_tiny_patch4_window7_224.ms_in1k")
def swin(
    channels: int, classes: int, size: int, weights: Weights = None, *, dropout: Rate = 0.0
) -> nn.Module:
    """Swin-T (Liu et al. 2021)."""
    name = "swin_tiny_patch4_window7_224"
    if weights is not None or size > SMALL:
        return full_size(name, channels, classes, size, weights, dropout)
    side = round_up(size, 16)  # a patch, and three halvings
    model = timm.create_model(
        name, in_chans=channels, num_classes=classes, img_size=side, patch_size=2, window_size=4
    )
    return TimmNetwork(model, side, dropout)

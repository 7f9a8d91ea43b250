"""Any model of timm as a backbone: its image size, its ImageNet weights and its dropout."""

import math
from typing import Any

import timm
import torch
from timm.layers import DropPath
from torch import Tensor, nn

from calibrant.errors import InputError
from calibrant.settings import Rate

Weights = dict[str, Tensor] | None


class TimmNetwork(nn.Module):
    """A timm model that sees images of side `side`, and is random only in dropout at its head."""

    def __init__(self, model: Any, side: int, dropout: float) -> None:
        super().__init__()
        self.model, self.side = model, side
        _remove_noise(model)
        # Some models have several heads. Names, since a second reference would be saved twice.
        heads = model.get_classifier()
        heads = heads if isinstance(heads, tuple | nn.ModuleList) else (heads,)
        self.heads = [name for name, module in model.named_modules() if module in heads]
        for name in self.heads:
            model.set_submodule(name, nn.Sequential(nn.Dropout(dropout), model.get_submodule(name)))

    def get_classifier(self) -> nn.Module:
        heads = [self.model.get_submodule(name)[-1] for name in self.heads]
        return heads[0] if len(heads) == 1 else nn.ModuleList(heads)

    def forward(self, images: Tensor) -> Tensor:
        """(N, channels, size, size) to (N, K)."""
        if images.shape[-1] != self.side:
            images = nn.functional.interpolate(images, self.side, mode="bilinear")
        return self.model(images)


def timm_backbone(
    architecture: str,
    channels: int,
    classes: int,
    size: int,
    weights: Weights = None,
    *,
    dropout: Rate = 0.0,
) -> nn.Module:
    """The catalogue's answer to a name that only timm knows."""
    return full_size(architecture, channels, classes, size, weights, dropout)


def full_size(
    name: str,
    channels: int,
    classes: int,
    size: int,
    weights: Weights,
    dropout: float,
    **options: Any,
) -> TimmNetwork:
    """timm's own form of a model, on images enlarged to the first side that it is found to take."""
    config = timm.get_pretrained_cfg(name)
    native = config.input_size[-1] if config else 224
    rounded = (round_up(size, step) for step in (1, 16, 32, 64, 128))
    for side in dict.fromkeys([*rounded, native]):
        if config and config.fixed_input_size:
            options["img_size"] = side
        try:
            network = TimmNetwork(_create(name, channels, classes, weights, options), side, dropout)
            _try_out(network, channels, classes)
        except Exception as error:  # timm states no limits, and each model fails in its own way
            reason = " ".join(str(error).split())[:300]
        else:
            return network
    remedy = "Choose" if weights is None else "Check that the weights are this model's, or choose"
    raise InputError(
        f"timm's {name} cannot classify images of {channels} x {size} x {size}, even resized to "
        f"{native} x {native} ({reason}). {remedy} one of `calibrant list backbones`."
    )


def round_up(size: int, step: int) -> int:
    return math.ceil(size / step) * step


def _create(
    name: str, channels: int, classes: int, weights: Weights, options: dict[str, Any]
) -> nn.Module:
    if weights is None:
        return timm.create_model(name, in_chans=channels, num_classes=classes, **options)
    if not weights:
        raise ValueError("the weights are empty")  # timm would download its own
    # timm adapts the first convolution and the position embeddings. It loads strictly only if the
    # number of classes is unchanged, so the head is replaced afterwards.
    source = {"state_dict": dict(weights)}
    model: Any = timm.create_model(
        name, pretrained=True, pretrained_cfg_overlay=source, in_chans=channels, **options
    )
    del model.pretrained_cfg["state_dict"]  # a second copy of the weights
    model.reset_classifier(classes)
    return model


def _try_out(network: TimmNetwork, channels: int, classes: int) -> None:
    # A patch embedding drops the pixels that do not fill a patch, without a word.
    patch = getattr(getattr(network.model, "patch_embed", None), "patch_size", 1)
    if network.side % (patch if isinstance(patch, int) else patch[-1]):
        raise ValueError("its patches do not tile the image")
    with torch.no_grad():
        logits = network.eval()(torch.zeros(1, channels, network.side, network.side))
    if not network.heads or logits.shape != (1, classes):
        raise ValueError("it has no classification head")
    network.train()


def _remove_noise(model: nn.Module) -> None:
    """Some models come with dropout, as a module or as a function, or with stochastic depth."""
    module: Any
    for module in model.modules():
        if isinstance(module, nn.Dropout | nn.Dropout2d):
            module.p = 0.0
        elif isinstance(module, DropPath):
            module.drop_prob = 0.0
        elif hasattr(module, "drop_rate"):
            module.drop_rate = 0.0

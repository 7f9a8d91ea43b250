"""What the families of networks share."""

from torch import Tensor, nn

# Images up to this side get a network's 32 x 32 form, and larger ones its full-size form.
SMALL = 64


class MeanOfPlaces(nn.Module):
    """(N, C, H, W) to (N, C, 1, 1).

    `AdaptiveAvgPool2d(1)` gives its gradient with the channels first, which slows the layer before.
    """

    def forward(self, x: Tensor) -> Tensor:
        return x.permute(0, 2, 3, 1).mean((1, 2))[:, :, None, None]


def pooled_head(features: int, classes: int, dropout: float) -> list[nn.Module]:
    """From a feature map (N, features, H, W) to logits (N, K)."""
    return [MeanOfPlaces(), nn.Flatten(), nn.Dropout(dropout), nn.Linear(features, classes)]


def small_stem(model: nn.Module) -> None:
    """Make the first convolution 3 x 3 with stride 1, and remove any max pooling after it."""
    name = first(model, nn.Conv2d)
    old = model.get_submodule(name)
    assert isinstance(old, nn.Conv2d)
    new = nn.Conv2d(old.in_channels, old.out_channels, 3, padding=1, bias=old.bias is not None)
    model.set_submodule(name, new)
    if pooling := first(model, nn.MaxPool2d):
        model.set_submodule(pooling, nn.Identity())


def first(model: nn.Module, kind: type[nn.Module]) -> str:
    """The name of the first layer of a kind, or "" if there is none."""
    return next((name for name, layer in model.named_modules() if isinstance(layer, kind)), "")

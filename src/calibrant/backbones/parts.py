"""What the families of networks share."""

from torch import nn

# Images up to this side get a network's 32 x 32 form, and larger ones its full-size form.
SMALL = 64


def pooled_head(features: int, classes: int, dropout: float) -> list[nn.Module]:
    """From a feature map (N, features, H, W) to logits (N, K)."""
    pool = [nn.AdaptiveAvgPool2d(1), nn.Flatten()]
    return [*pool, nn.Dropout(dropout), nn.Linear(features, classes)]

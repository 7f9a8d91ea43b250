"""Shifts of test images, at severities 1 to 3. They are ours, and not those of CIFAR-10-C.

Each gives a transform of uint8 batches (N, channels, H, W) on the CPU, whose draws are seeded.
"""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor
from torchvision.transforms import InterpolationMode, v2

from calibrant.registry import register
from calibrant.settings import Severity

Transform = Callable[[Tensor], Tensor]


@register("shift", "noise", title="Gaussian noise")
def noise(*, severity: Severity = 1) -> Transform:
    """Its deviation is 3, 6 or 12% of the range of a pixel."""
    to_shares, to_pixels = (v2.ToDtype(dtype, scale=True) for dtype in (torch.float32, torch.uint8))
    sigma = (0.03, 0.06, 0.12)[severity - 1]
    return v2.Compose([to_shares, v2.GaussianNoise(sigma=sigma), to_pixels])


@register("shift", "blur", title="Gaussian blur")
def blur(*, severity: Severity = 1) -> Transform:
    """Its deviation is 0.5, 0.75 or 1 pixel in an image of 32, and grows with the side."""

    def blurred(pixels: Tensor) -> Tensor:
        sigma = (0.5, 0.75, 1.0)[severity - 1] * min(pixels.shape[2:]) / 32
        return v2.functional.gaussian_blur(pixels, 2 * round(3 * sigma) + 1, sigma)

    return blurred


@register("shift", "contrast", title="Low contrast")
def contrast(*, severity: Severity = 1) -> Transform:
    """60, 40 or 20% of each pixel's distance from its image's mean is left."""
    return partial(v2.functional.adjust_contrast, contrast_factor=(0.6, 0.4, 0.2)[severity - 1])


@register("shift", "jpeg", title="JPEG compression")
def jpeg(*, severity: Severity = 1) -> Transform:
    """At a quality of 60, 30 or 10."""
    # Through Pillow, since torchvision is to lose its own codec.
    compress = v2.Compose([v2.ToPILImage(), v2.JPEG((60, 30, 10)[severity - 1]), v2.PILToTensor()])
    return lambda pixels: torch.stack([compress(image) for image in pixels])


@register("shift", "rotation", title="Rotation")
def rotation(*, severity: Severity = 1) -> Transform:
    """By 10, 20 or 30 degrees, to a random side. The corners are black."""

    def rotated(pixels: Tensor) -> Tensor:
        left, right = (
            v2.functional.rotate(pixels, side * 10 * severity, InterpolationMode.BILINEAR)
            for side in (1, -1)
        )
        return torch.where(torch.rand(len(pixels), 1, 1, 1) < 0.5, left, right)

    return rotated

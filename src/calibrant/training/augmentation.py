"""Random views of a whole batch (N, channels, H, W), drawn and made on its own device."""

import math

import torch
from torch import Tensor
from torch.nn.functional import affine_grid, grid_sample, pad

PADDING = 4
# The defaults of torchvision's RandomResizedCrop, which the thesis used.
AREAS, ASPECTS, ATTEMPTS = (0.08, 1.0), (3 / 4, 4 / 3), 10


def flip(images: Tensor) -> Tensor:
    """Mirror each image left to right, with probability 1/2."""
    count, device = len(images), images.device
    chosen = torch.arange(count, device=device) + count * (torch.rand(count, device=device) < 0.5)
    return torch.cat([images, images.flip(3)]).index_select(0, chosen)  # whole images at a time


def padded_crop(images: Tensor) -> Tensor:
    """Shift each image by up to 4 pixels each way, and fill in with black."""
    count = len(images)
    top, left = torch.randint(2 * PADDING + 1, (2, count), device=images.device)
    padded = pad(images, [PADDING] * 4).contiguous()
    per_image, per_channel, per_row, _ = padded.stride()
    # A shift is a later start in memory, so each image is copied as one run of bytes.
    starts = per_image * torch.arange(count, device=images.device) + per_row * top + left
    length = per_image - 2 * PADDING * (per_row + 1)
    runs = padded.view(-1).unfold(0, length, 1).index_select(0, starts)
    return runs.as_strided(images.shape, (length, per_channel, per_row, 1))


def resized_crop(images: Tensor, side: int) -> Tensor:
    """A random box of each image, resized bilinearly to floats (N, channels, side, side)."""
    count, channels, height, width = images.shape
    extent = box_extents(count, height / width, images.device)
    centre = (1 - extent) * (2 * torch.rand_like(extent) - 1)
    onto_box = torch.cat([extent.diag_embed(), centre[:, :, None]], dim=2)  # (N, 2, 3)
    grid = affine_grid(onto_box, [count, channels, side, side], align_corners=False)
    return grid_sample(images.float(), grid, padding_mode="border", align_corners=False)


def box_extents(count: int, tallness: float, device: torch.device) -> Tensor:
    """(N, 2) shares of the width and of the height: the first of ten draws that fits."""
    area = torch.empty(count, ATTEMPTS, device=device).uniform_(*AREAS)
    aspect = torch.empty_like(area).uniform_(*map(math.log, ASPECTS)).exp() * tallness
    extents = torch.stack([area * aspect, area / aspect], dim=2).sqrt()
    first = (extents <= 1).all(2).byte().argmax(1)
    return extents[torch.arange(count, device=device), first].clamp_max(1)


def centre_crop(images: Tensor, side: int) -> Tensor:
    top, left = ((length - side) // 2 for length in images.shape[2:])
    return images[:, :, top : top + side, left : left + side]

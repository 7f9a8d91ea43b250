import numpy as np
import pytest
import torch
from scipy.stats import ks_2samp
from torch.nn.functional import pad
from torchvision.transforms import RandomResizedCrop
from torchvision.transforms.functional import center_crop

from calibrant.nn.tensors import seeded
from calibrant.training.augmentation import (
    box_extents,
    centre_crop,
    flip,
    padded_crop,
    resized_crop,
)

IMAGE = torch.arange(1, 2 * 9 * 11 + 1, dtype=torch.uint8).view(2, 9, 11)


def test_padded_crops_are_the_81_windows_of_the_padded_image():
    padded = pad(IMAGE, [4] * 4)
    windows = {padded[:, t : t + 9, x : x + 11].numpy().tobytes() for t, x in np.ndindex(9, 9)}
    with seeded(0):
        crops = padded_crop(IMAGE.expand(2000, -1, -1, -1))
    assert {crop.numpy().tobytes() for crop in crops} == windows


def test_half_of_the_images_are_mirrored():
    with seeded(0):
        views = flip(IMAGE.expand(2000, -1, -1, -1))
    mirrored, kept = ((views == image).flatten(1).all(1) for image in (IMAGE.flip(2), IMAGE))
    assert (mirrored ^ kept).all()
    assert mirrored.float().mean() == pytest.approx(0.5, abs=0.04)


@pytest.mark.parametrize(("height", "width"), [(300, 300), (200, 300)])
def test_boxes_are_distributed_as_torchvisions(height, width):
    image = torch.empty(1, height, width)
    with seeded(0):
        boxes = [
            RandomResizedCrop.get_params(image, [0.08, 1], [3 / 4, 4 / 3]) for _ in range(1500)
        ]
        ours = box_extents(5000, height / width, torch.device("cpu")).numpy() * [width, height]
    _, _, heights, widths = np.transpose(boxes)
    for theirs, mine in [(widths, ours[:, 0]), (heights, ours[:, 1])]:
        assert ks_2samp(theirs, mine.round()).pvalue > 0.01


def test_a_resized_crop_is_its_box_at_even_steps():
    coordinates = torch.stack(torch.meshgrid(*[torch.arange(200)] * 2, indexing="xy")).byte()
    with seeded(0):
        extents = 200 * box_extents(300, 1.0, torch.device("cpu"))
    with seeded(0):
        crops = resized_crop(coordinates.expand(300, -1, -1, -1), 20)
    steps = torch.stack([crops[:, 0, 0].diff(), crops[:, 1, :, 0].diff()], dim=1)  # (N, 2, 19)
    torch.testing.assert_close(steps, extents[..., None].expand_as(steps) / 20, atol=1e-3, rtol=0)
    place = (crops[:, 0, 0, 0] + 0.5 - steps[:, 0, 0] / 2) / (200 - extents[:, 0])
    assert ks_2samp(place.numpy(), np.linspace(0, 1, 1000)).pvalue > 0.01


def test_the_centre_crop_is_torchvisions():
    assert torch.equal(centre_crop(IMAGE[None], 5), center_crop(IMAGE[None], [5, 5]))

from itertools import combinations

import numpy as np
import pytest

from calibrant.data import Images, Table
from calibrant.data.splits import image_split, regression_split
from calibrant.datasets.bundled import boston, mnist5k
from calibrant.errors import InputError


@pytest.mark.parametrize(("rows", "first"), [(506, [431, 115, 470]), (9568, [6156, 8939, 6548])])
def test_split_one_is_the_thesiss(rows, first):
    train, test = regression_split(rows, 1)
    assert list(test[:3]) == first
    assert sorted([*train, *test]) == list(range(rows))


def test_boston_has_the_publishers_values():
    table = boston()
    assert table.inputs.shape == (506, 13)
    assert (table.targets.mean(), table.targets.std()) == pytest.approx((22.5328, 9.1880), abs=1e-4)
    assert (table.inputs[:, 8] == 24).sum() == 132  # the cells that the thesis's copy has as 4


def test_every_split_of_mnist_has_every_digit_and_its_own_rows():
    images = mnist5k()
    rows = image_split(images, validation=1000)
    assert [len(split) for split in rows.values()] == [3000, 1000, 1000]
    assert sorted(np.concatenate(list(rows.values()))) == list(range(5000))
    assert all(
        np.bincount(images.labels[split], minlength=10).min() > 70 for split in rows.values()
    )
    with pytest.raises(InputError, match="Hold out fewer"):
        image_split(images, validation=4000)


def blank_images(groups):
    """One training image for each item of `groups`, and one test image."""
    rows = len(groups) + 1
    groups = None if groups[0] is None else np.r_[groups, -1]
    pixels, labels = np.zeros((rows, 1, 1, 1), np.uint8), np.zeros(rows, int)
    return Images(pixels, labels, np.arange(rows) == rows - 1, groups=groups)


def test_validation_images_head_the_permutation_with_seed_one():
    held = image_split(blank_images([None] * 50), 7)["val"]
    assert list(held) == sorted(np.random.RandomState(1).permutation(50)[:7])


@pytest.mark.parametrize("sizes", [(3, 5, 9, 14, 20), (10, 10, 10), (1, 40)])
def test_whole_groups_are_held_out_as_near_the_number_as_can_be(sizes):
    groups = np.random.default_rng(0).permutation(np.repeat(np.arange(len(sizes)) * 7, sizes))
    totals = {sum(some) for n in range(1, len(sizes)) for some in combinations(sizes, n)}
    for wanted in range(1, len(groups)):
        train, val, test = image_split(blank_images(groups), wanted).values()
        assert sorted([*train, *val, *test]) == list(range(len(groups) + 1))
        assert not set(groups[train]) & set(groups[val])
        assert abs(len(val) - wanted) == min(abs(total - wanted) for total in totals)
    assert len(image_split(blank_images(groups), 0)["val"]) == 0


def test_one_group_of_images_cannot_be_split():
    with pytest.raises(InputError, match="one group"):
        image_split(blank_images([4, 4, 4]), 1)


def test_an_infinity_is_refused_by_row_and_column():
    with pytest.raises(InputError, match=r"row 1 .* column 0"):
        Table(np.array([[1.0, 2], [np.inf, 3]]), np.zeros(2))

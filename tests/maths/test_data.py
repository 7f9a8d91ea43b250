import numpy as np
import pytest

from calibrant.data import Table
from calibrant.data.bundled import boston, mnist5k
from calibrant.data.splits import image_split, regression_split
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


def test_a_nan_is_refused_by_row_and_column():
    with pytest.raises(InputError, match=r"row 1 .* column 0"):
        Table(np.array([[1.0, 2], [np.nan, 3]]), np.zeros(2))

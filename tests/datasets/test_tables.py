"""What a table may hold, how it is split, and how it is stored."""

import numpy as np
import pytest

from calibrant.data import Table
from calibrant.data.splits import table_split
from calibrant.datasets.bundled import breast_cancer
from calibrant.errors import InputError
from calibrant.store.datasets import read_dataset, write_dataset

ROWS = 203
GROUPS = np.random.default_rng(0).integers(40, size=ROWS) * 3


def table(**fields):
    return Table(np.arange(2.0 * ROWS).reshape(-1, 2), np.arange(ROWS) % 3, **fields)


def test_folds_cut_each_shuffle_into_contiguous_parts():
    tests = [table_split(table(folds=5), split)[1] for split in range(1, 11)]
    assert list(map(len, tests)) == [41, 41, 41, 40, 40] * 2
    for seed, folds in enumerate([tests[:5], tests[5:]], 1):
        assert list(np.concatenate(folds)) == list(np.random.RandomState(seed).permutation(ROWS))


@pytest.mark.parametrize("folds", [0, 10])
def test_groups_stay_whole_and_about_a_tenth_is_tested(folds):
    splits = [table_split(table(groups=GROUPS, folds=folds), split) for split in range(1, 11)]
    for train, test in splits:
        assert sorted([*train, *test]) == list(range(ROWS))
        assert not set(GROUPS[train]) & set(GROUPS[test])
        assert 15 <= len(test) <= 26
    assert len({tuple(test) for _, test in splits}) == 10


def test_two_groups_can_be_split_and_one_cannot():
    train, test = table_split(table(groups=(np.arange(ROWS) < 3).astype(int)), 1)
    assert sorted([len(train), len(test)]) == [3, 200]
    with pytest.raises(InputError, match="one group"):
        table_split(table(groups=np.zeros(ROWS, int)), 1)


def test_a_fixed_test_set_serves_every_split():
    fixed = table(is_test=np.arange(ROWS) < 2, groups=GROUPS)
    assert [list(table_split(fixed, split)[1]) for split in (1, 2)] == [[0, 1]] * 2


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"classes": ("a", "b")}, "integers 0 to 1"),
        ({"classes": ("a",)}, "only one class"),
        ({"groups": GROUPS[1:]}, "groups has shape"),
        ({"groups": GROUPS.astype(str)}, "groups must be integers"),
        ({"is_test": np.ones(ROWS, bool)}, "but not all"),
        ({"folds": 1}, "folds is 1"),
        ({"unscaled": (2,)}, "columns from 0 to 1"),
    ],
)
def test_a_faulty_table_is_refused(fields, message):
    with pytest.raises(InputError, match=message):
        table(**fields)


def test_every_field_is_stored(tmp_path):
    classes = ("007", "é", "a,b")
    full = table(classes=classes, groups=GROUPS, is_test=GROUPS > 50, folds=4, unscaled=(1,))
    for written in (full, table()):
        write_dataset(tmp_path / "data", written)
        np.testing.assert_equal(vars(read_dataset(tmp_path / "data")), vars(written))


def test_breast_cancer_is_bundled():
    data = breast_cancer()
    assert (data.task, data.inputs.shape) == ("classification", (569, 30))
    assert (data.targets == data.classes.index("malignant")).sum() == 212
    assert data.sources[0].is_file()

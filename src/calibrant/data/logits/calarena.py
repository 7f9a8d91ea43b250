"""CalArena's HDF5 files, which have a group DATASET/MODEL for each experiment."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import h5py
import numpy as np

from calibrant.data.predictions import Logits
from calibrant.errors import InputError, reason, within
from calibrant.metrics import Categorical

SPLITS = {"cal": "val", "test": "test"}  # their names, and ours


class Experiment(NamedTuple):
    dataset: str
    model: str


def experiments_in(path: Path) -> list[Experiment]:
    names: list[str] = []
    with _opened(path) as file:
        file.visit(names.append)
        groups = [name.split("/")[:-1] for name in names if name.endswith("/probas_cal")]
        if not groups or min(map(len, groups)) < 2:
            raise InputError("it has no DATASET/MODEL/probas_cal. Give one of CalArena's files.")
    return [Experiment("/".join(group[:-1]), group[-1]) for group in groups]


def read_experiment(path: Path, experiment: Experiment) -> Logits:
    """The logits are the logs of its probabilities."""
    with _opened(path) as file, within(name := "/".join(experiment)):
        (z, y), (z_test, y_test) = (_split(file[name], split) for split in SPLITS)
        if z.shape[1] != z_test.shape[1]:
            raise InputError("its two splits have other numbers of classes. Write it again.")
    splits = np.repeat(list(SPLITS.values()), [len(y), len(y_test)])
    return Logits(np.arange(len(splits)), splits, np.r_[y, y_test], np.r_[z, z_test])


def _split(group: h5py.Group, split: str) -> tuple[np.ndarray, np.ndarray]:
    keys = f"probas_{split}", f"labels_{split}"
    if absent := [key for key in keys if key not in group]:
        raise InputError(f"it has no {absent[0]}. Write it again.")
    p, y = (np.asarray(group[key]) for key in keys)
    with within(keys[0]):
        p = p.astype(float).reshape(len(p), -1)
        z = Categorical.from_probs(np.c_[1 - p, p] if p.shape[1] == 1 else p).log_probs
    if y.size != len(z) or not np.isin(y, range(z.shape[1])).all():
        raise InputError(
            f"{keys[1]} must have a class from 0 to {z.shape[1] - 1} for each of the {len(z)} "
            "rows. Write it again."
        )
    return z, y.ravel().astype(np.int64)


@contextmanager
def _opened(path: Path) -> Iterator[h5py.File]:
    if not path.is_file():
        raise InputError(f"there is no file {path}. Check the path.")
    try:
        with within(path), h5py.File(path, "r") as file:
            yield file
    except OSError as error:
        raise InputError(
            f"{path} cannot be read as HDF5 ({reason(error)}). Download it again."
        ) from None

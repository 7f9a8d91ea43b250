"""CalArena's HDF5 files, which have a group DATASET/MODEL for each experiment."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import h5py
import numpy as np

from calibrant.data.formats.arrays import Arrays
from calibrant.data.logits.from_arrays import outputs_of_arrays
from calibrant.data.logits.rows import Outputs
from calibrant.data.predicted import Columns
from calibrant.errors import InputError, reason, within

ARRAYS = {  # their names, and ours
    "probas_cal": "cal_probs", "labels_cal": "cal_labels",
    "probas_test": "test_probs", "labels_test": "test_labels",
}  # fmt: skip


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


def read_experiment(path: Path, experiment: Experiment) -> Outputs:
    """The logits are the logs of its probabilities."""
    with _opened(path) as file, within(name := "/".join(experiment)):
        if absent := [key for key in ARRAYS if key not in file[name]]:
            raise InputError(f"it has no {absent[0]}. Write it again.")
        arrays: Arrays = {ours: np.asarray(file[name][key]) for key, ours in ARRAYS.items()}
        return outputs_of_arrays(arrays, Columns(binary=True), labelled=True)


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

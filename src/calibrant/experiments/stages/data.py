from collections.abc import Callable
from pathlib import Path

from calibrant.data import Images, Table
from calibrant.errors import InputError
from calibrant.experiments.stages import Outcome


def prepare(*, dataset: Callable[[], Images | Table]) -> Outcome:
    """Read a data set from its raw files."""
    data = built(dataset)
    found = {"task": data.task} if isinstance(data, Table) else {}
    return Outcome({"data.safetensors": data}, found, tuple(map(Path, data.sources)))


def built(dataset: Callable[[], Images | Table]) -> Images | Table:
    data = dataset()
    if not isinstance(data, Images | Table):
        raise InputError(
            f"the data set returned a {type(data).__name__}. "
            "Return a calibrant.data.Images or a calibrant.data.Table."
        )
    return data

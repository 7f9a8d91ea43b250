from collections.abc import Callable

from calibrant.data import Images, Table
from calibrant.pipeline.stages import Outcome


def prepare(*, dataset: Callable[[], Images | Table]) -> Outcome:
    """Read a data set from its raw files."""
    data = dataset()
    return Outcome({"data.safetensors": data}, sources=data.sources)

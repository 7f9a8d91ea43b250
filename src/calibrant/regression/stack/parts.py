"""What the parts of `auto` share: the rows that they learn from, and a plain form for saving."""

from dataclasses import dataclass, fields
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from calibrant.data.splits import Indices
from calibrant.metrics import GaussianMixture
from calibrant.numerics import Floats
from calibrant.numerics.folds import folds

FOLDS = 5


class Rows(NamedTuple):
    x: Floats  # (N, D), standardised and without gaps
    Y: Floats  # (N, 1) standardised targets, or (N, K) marks of the classes
    groups: NDArray  # (N,), each of which is held out whole
    seed: int
    epochs: int | None = None  # the most rounds, passes or iterations of any member

    def folds(self, count: int = FOLDS) -> list[Indices]:
        return folds(self.groups, count, self.seed)

    def at_most(self, rounds: float) -> int:
        return int(min(rounds, self.epochs or rounds))

    def sample(self, count: int) -> Indices:
        return np.random.default_rng(self.seed).permutation(len(self.x))[:count]


class Guess(NamedTuple):
    """What a member predicts."""

    centre: Floats  # (N, 1), or (N, K) scores of the classes
    doubt: Floats | None = None  # (N,): anything that grows with its error
    mixture: GaussianMixture | None = None  # if it has a distribution of its own


@dataclass
class Part:
    """A fit, whose fields are numbers, arrays, other parts, or lists and dictionaries of those."""

    kinds: ClassVar[dict[str, type["Part"]]] = {}

    def __init_subclass__(cls) -> None:
        Part.kinds[cls.__name__] = cls  # so the names of parts and fields belong to the format

    def state(self) -> dict[str, Any]:
        return {field.name: packed(getattr(self, field.name)) for field in fields(self)}


def packed(value: Any) -> Any:
    if isinstance(value, Part):
        return {"part": type(value).__name__} | value.state()
    if isinstance(value, dict):
        return {key: packed(each) for key, each in value.items()}
    return list(map(packed, value)) if isinstance(value, list) else value


def unpacked(value: Any) -> Any:
    if isinstance(value, dict):
        own = {key: unpacked(each) for key, each in value.items()}
        return Part.kinds[own.pop("part")](**own) if "part" in own else own
    return list(map(unpacked, value)) if isinstance(value, list) else value


def in_order(parts: list[Indices], values: list[NDArray]) -> NDArray:
    """(N, …), from the values of each fold's rows."""
    return np.concatenate(values)[np.argsort(np.concatenate(parts))]

"""The frame of the table of promises: each is simulated under each condition that real rows have.

A new promise is a function under `@promise`, in a `test_*.py` of this folder that ends with
`test_it_holds = table(__name__)`.
"""

import warnings
import zlib
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pytest
from scipy.signal import lfilter

from calibrant.errors import InputError

FRESH = 2000  # rows, that stand for the population


@dataclass(frozen=True)
class Sample:
    """In the population, x and the noise are independent standard normals, but for ties in x."""

    x: np.ndarray
    noise: np.ndarray
    groups: np.ndarray | None = None
    weights: np.ndarray | None = None


@dataclass(frozen=True)
class Condition:
    name: str
    rows: int = 240
    is_tied: bool = False  # x has five values
    rounded: Callable = np.asarray  # what happens to the numbers of new rows on their way to us

    def sample(self, random):
        """The rows that a user has."""
        x, noise = self.fresh(random, self.rows).x, random.normal(size=self.rows)
        return DISTORTIONS.get(self.name, lambda rows, _: rows)(Sample(x, noise), random)

    def fresh(self, random, rows=FRESH):
        """New rows, each from a group and a time of its own."""
        x, noise = random.normal(size=(2, rows))
        return Sample(x.round().clip(-2, 2) if self.is_tied else x, noise)


def _grouped(rows, random, count):
    """Groups of unequal sizes, whose rows share nine tenths of their variance."""
    groups = np.sort(np.r_[np.arange(2 * count) % count, random.integers(count, size=len(rows.x))])
    groups = groups[np.linspace(0, len(groups) - 1, len(rows.x)).astype(int)]
    x, noise = (0.95 * random.normal(size=count)[groups] + 0.312 * v for v in (rows.x, rows.noise))
    return Sample(x, noise, groups)


def _weighted(rows, random):
    """Rows with much noise were sampled a third as often, and weigh three times as much."""
    x, noise = random.normal(size=(2, 4 * len(rows.x)))
    weights = np.where(abs(noise) > 1, 3.0, 1.0)
    kept = np.flatnonzero(random.random(len(x)) < 1 / weights)[: len(rows.x)]
    return Sample(x[kept], noise[kept], weights=weights[kept])


def _copied(rows, random):
    copies = random.permutation(len(rows.x)) // 4
    return Sample(rows.x[copies], rows.noise[copies])


def _with_gaps(rows, random):
    """A fifth of the rows have no true value: they hold a stand-in, and have the weight 0."""
    is_known = random.random(len(rows.x)) > 0.2
    return replace(rows, noise=np.where(is_known, rows.noise, 0), weights=1.0 * is_known)


def _in_time(rows, random):
    """Each day's noise carries over to the next, and the user names the months as groups."""
    noise = lfilter([0.8], [1, -0.6], rows.noise)
    return replace(rows, noise=noise, groups=np.arange(len(noise)) // 30)


DISTORTIONS = {
    "groups": lambda rows, random: _grouped(rows, random, 60),
    "ten groups": lambda rows, random: _grouped(rows, random, 10),
    "weights": _weighted,
    "copies": _copied,
    "gaps": _with_gaps,
    "time": _in_time,
}
CONDITIONS = [
    Condition("plain"),
    Condition("few rows", rows=20),
    Condition("ties", is_tied=True),
    Condition("float32", is_tied=True, rounded=lambda values: values.astype(np.float32)),
    Condition("six decimals", is_tied=True, rounded=lambda values: values.round(6)),
    *(Condition(name, rows=1200 if name == "time" else 240) for name in DISTORTIONS),
]


@dataclass(frozen=True)
class Promise:
    simulate: Callable  # from a Condition and a generator to the share in which it held that time
    level: float  # 1 for what must always hold
    repeats: int
    refused: tuple[str, ...]  # the conditions under which it may be refused
    at_most: float  # under the plain condition, so that it is not kept by saying nothing


PROMISES = defaultdict(list)  # by module


def promise(level=1.0, repeats=1, refused=(), at_most=1.0):
    def listed(simulate):
        PROMISES[simulate.__module__].append(Promise(simulate, level, repeats, refused, at_most))
        return simulate

    return listed


def table(module):
    """The test of a module's promises. It allows for the noise of the simulation, and no more."""

    @pytest.mark.parametrize("condition", CONDITIONS, ids=lambda each: each.name)
    @pytest.mark.parametrize("row", PROMISES[module], ids=lambda each: each.simulate.__name__)
    def test_it_holds(row, condition):
        random = np.random.default_rng(zlib.crc32(condition.name.encode()))
        try:
            with warnings.catch_warnings(action="ignore"):
                held = np.array(
                    [row.simulate(condition, random) for _ in range(row.repeats)], float
                )
        except InputError:
            if condition.name in row.refused:
                return
            raise
        # Each column is a promise of its own, such as that for one class.
        shares, spread = held.mean(axis=0), held.std(axis=0)
        errors = spread.clip(max=np.sqrt(row.level * (1 - row.level))) / np.sqrt(row.repeats)
        assert np.all(shares >= row.level - 3 * errors), shares
        assert condition.name != "plain" or np.all(shares <= row.at_most), shares

    return test_it_holds

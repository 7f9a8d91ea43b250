"""Trying a fit. A numerical failure is a result, and any other error is not."""

import time
import warnings
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, TypeVar

from calibrant.errors import NumericalFailure

T = TypeVar("T")


@dataclass(frozen=True)
class Attempt(Generic[T]):
    value: T | None
    failure: str | None  # why there is no value
    warnings: dict[str, int]  # how often each was given
    seconds: float


def attempt(fit: Callable[[], T]) -> Attempt[T]:
    value, failure, started = None, None, time.perf_counter()
    with warnings.catch_warnings(record=True, action="always") as caught:
        try:
            value = fit()
        except NumericalFailure as error:
            failure = str(error)
    messages = Counter(str(warning.message) for warning in caught)
    return Attempt(value, failure, dict(messages), time.perf_counter() - started)

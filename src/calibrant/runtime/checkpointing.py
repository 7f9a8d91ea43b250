"""Where a long fit may keep its state. A study provides the place, and this imports no torch."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import count
from typing import Any


class Checkpoints:
    """These keep nothing. A loop enters them for as long as it asks whether one is due."""

    earlier_seconds = 0.0  # that the attempts before this one spent on what was loaded

    def __enter__(self) -> Any: ...
    def __exit__(self, *_: object) -> None: ...
    def load(self) -> dict[str, Any] | None: ...
    def save(self, state: dict[str, Any]) -> None: ...

    def due(self) -> bool:
        return False


# An estimator's `fit` has scikit-learn's arguments, so checkpoints reach it in this way.
_current: ContextVar[tuple[Checkpoints, Iterator[int]] | None] = ContextVar("current", default=None)


@contextmanager
def checkpointed_in(checkpoints: Checkpoints | None) -> Iterator[None]:
    """Let the `resumable_epochs` within keep their state there."""
    token = _current.set((checkpoints, count()) if checkpoints else None)
    try:
        yield
    finally:
        _current.reset(token)


def current_checkpoints() -> tuple[Checkpoints, int]:
    """The checkpoints, and how many loops have asked for them before."""
    checkpoints, loops = _current.get() or (Checkpoints(), count())
    return checkpoints, next(loops)

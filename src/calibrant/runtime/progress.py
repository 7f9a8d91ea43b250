"""Progress as plain log lines, which read as well in a job's log as in a terminal."""

import logging
import shutil
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TypeVar

Item = TypeVar("Item")
logger = logging.getLogger("calibrant")

SECONDS_BETWEEN_LINES = 10
BAR_WIDTH = 20


class Reporter:
    """Passes a line on if it has been quiet for a while."""

    def __init__(self) -> None:
        self._last_line = time.monotonic()

    def say(self, message: str, *values: object, seconds_left: float = 0) -> None:
        if time.monotonic() - self._last_line >= SECONDS_BETWEEN_LINES:
            if Bar.shown:
                Bar.shown.draw(seconds_left)
            else:
                logger.info(message, *values)
            self._last_line = time.monotonic()


def count(total: int, unit: str, stops_early: bool = False) -> Iterator[int]:
    """Count from 1 to `total`, saying now and then how far the work has come."""
    reporter, started = Reporter(), time.monotonic()
    for number in range(1, total + 1):
        yield number
        left = 0 if stops_early else (time.monotonic() - started) * (total / number - 1)
        reporter.say(
            "%s %d of %s%d", unit, number, "at most " * stops_early, total, seconds_left=left
        )


def each(items: Sequence[Item], unit: str) -> Iterator[Item]:
    """The items, counted as they go by."""
    return (items[number - 1] for number in count(len(items), unit))


class Bar:
    """One line with the time left. A terminal redraws it, and a log gets a line each time."""

    shown: "Bar | None" = None  # while there is one, the work within it says nothing of its own

    def __init__(self, total: int) -> None:
        self.total, self.done, self.label = total, 0, ""
        self.started = self.reached = time.monotonic()

    def draw(self, of_step: float = 0) -> None:
        """The step in hand has at least so many seconds left."""
        now, filled = time.monotonic(), BAR_WIDTH * self.done // self.total
        line = f"[{'#' * filled:-<{BAR_WIDTH}}] {self.done + 1} of {self.total}"
        if self.done:
            each = (self.reached - self.started) / self.done
            left = max(each - (now - self.reached), of_step, 1)
            left += each * (self.total - self.done - 1)
            line += f", about {left:.0f} s left" if left < 100 else f", {left / 60:.0f} min left"
        if self.is_redrawn():
            width = shutil.get_terminal_size().columns - 1  # or it would wrap, and not be erased
            print(f"\r{f'{line}: {self.label}':<{width}.{width}}", end="\r", file=sys.stderr)
        else:
            logger.info("%s: %s", line, self.label)

    @staticmethod
    def is_redrawn() -> bool:
        return logger.isEnabledFor(logging.INFO) and sys.stderr.isatty()


@contextmanager
def bar(total: int) -> Iterator[Callable[[str], None]]:
    """Gives a function to call at the start of each step. A bar within another shows nothing."""
    if Bar.shown:
        yield lambda label: None
        return
    own = Bar.shown = Bar(total)

    def step(label: str) -> None:
        own.done, own.label, own.reached = own.done + bool(own.label), label, time.monotonic()
        own.draw()

    try:
        yield step
    finally:
        Bar.shown = None
        if own.is_redrawn():
            print(" " * (shutil.get_terminal_size().columns - 1), end="\r", file=sys.stderr)


def show_progress(prefix: str = "") -> None:
    """Send these lines to standard error. A command does this; the Python API is quiet."""
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("%(prefix)s%(message)s", defaults={"prefix": prefix}))
    logger.handlers = [handler]
    logger.setLevel(logging.INFO)

"""Progress as plain log lines, which read as well in a job's log as in a terminal."""

import logging
import time
from collections.abc import Iterator

logger = logging.getLogger("calibrant")

SECONDS_BETWEEN_LINES = 10


class Reporter:
    """Passes a line on if it has been quiet for a while."""

    def __init__(self) -> None:
        self._last_line = time.monotonic()

    def say(self, message: str, *values: object) -> None:
        if time.monotonic() - self._last_line >= SECONDS_BETWEEN_LINES:
            logger.info(message, *values)
            self._last_line = time.monotonic()


def count(total: int, unit: str, stops_early: bool = False) -> Iterator[int]:
    """Count from 1 to `total`, saying now and then how far the work has come."""
    reporter = Reporter()
    for number in range(1, total + 1):
        yield number
        reporter.say("%s %d of %s%d", unit, number, "at most " * stops_early, total)


def show_progress(prefix: str = "") -> None:
    """Send these lines to standard error. A command does this; the Python API is quiet."""
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("%(prefix)s%(message)s", defaults={"prefix": prefix}))
    logger.handlers = [handler]
    logger.setLevel(logging.INFO)

"""Fetching one file, so that it is whole and right, or absent."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO

from calibrant.runtime.progress import SECONDS_BETWEEN_LINES, logger
from calibrant.store.files import atomic_file

PAUSES = (1.0, 3.0)  # seconds before each further attempt
TIMEOUT = 30.0  # seconds of silence from the server


def download(url: str, path: Path, verify: Callable[[BinaryIO], None]) -> None:
    """Raises the last attempt's error. `verify` raises a ValueError if the content is wrong."""
    import pooch

    logger.info("downloading %s to %s", url, path.parent)
    for pause in (*PAUSES, None):
        fetch = pooch.HTTPDownloader(_Progress(path.name), chunk_size=2**16, timeout=TIMEOUT)
        try:
            with _in_plain_words(), atomic_file(path) as file:
                fetch(url, file, None)
                file.seek(0)
                verify(file)
            return
        except (OSError, ValueError) as error:
            if pause is None or not _may_pass(error):
                raise
            logger.warning("%s: %s. Trying again in %g s.", path.name, error, pause)
            time.sleep(pause)


@contextmanager
def _in_plain_words() -> Iterator[None]:
    """requests buries a cause such as "Connection refused" under three wrappers."""
    import requests

    try:
        yield
    except requests.ConnectionError as error:
        cause: BaseException = error
        while deeper := cause.__cause__ or cause.__context__:
            cause = deeper
        raise ConnectionError(f"no connection: {getattr(cause, 'strerror', '') or cause}") from None


def _may_pass(error: Exception) -> bool:
    """Neither a refusal such as 404 nor a fault of our own disk, which alone has an errno."""
    if (response := getattr(error, "response", None)) is not None:
        return response.status_code >= 500 or response.status_code in (408, 429)
    return getattr(error, "errno", None) is None


@dataclass
class _Progress:
    """Log lines, in the form that pooch expects of a progress bar."""

    name: str
    total: int = 0
    received: int = 0
    last_line: float = field(default_factory=time.monotonic)

    def update(self, size: int) -> None:
        self.received += size
        if time.monotonic() - self.last_line >= SECONDS_BETWEEN_LINES:
            whole = f" of {self.total / 1e6:.0f}" if self.total else ""
            logger.info("%s: %.0f%s MB", self.name, self.received / 1e6, whole)
            self.last_line = time.monotonic()

    def reset(self) -> None:
        self.received = 0

    def close(self) -> None:
        pass

"""Fetching one file, so that it is whole and right, or absent. A broken download is resumed."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

from calibrant.runtime.digest import digest
from calibrant.runtime.progress import Reporter, logger
from calibrant.store.files import lock

if TYPE_CHECKING:
    from requests import Response

PAUSES = (1.0, 3.0)  # seconds before each further attempt: few, as the machine may be offline
BUSY_PAUSES = (5.0, 20.0, 60.0, 120.0)  # for a server that is busy, and does not say for how long
LONGEST_PAUSE = 3600  # that a server may ask for. GitHub counts its limits by the hour.
TIMEOUT = 30.0  # seconds of silence from the server
# Harvard's Dataverse refuses the agent python-requests. A range counts bytes as they are sent.
HEADERS = {"User-Agent": "calibrant", "Accept-Encoding": "identity"}
EDITION = ("ETag", "Last-Modified", "Content-Length")  # the headers that change with the file


def download(url: str, path: Path, verify: Callable[[BinaryIO], None]) -> None:
    """Raises the last attempt's error. `verify` raises a ValueError if the content is wrong."""
    logger.info("downloading %s to %s", url, path.parent)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.unlink(missing_ok=True)
    for failures in count():
        try:
            _attempt(url, path, verify)
            break
        except (OSError, ValueError) as error:
            if (pause := _pause(error, failures)) is None:
                raise
            logger.warning("%s: %s. Trying again in %.0f s.", path.name, error, pause)
            time.sleep(pause)


@contextmanager
def requested(url: str, start: int = 0) -> Iterator["Response"]:
    """The server's answer, with its body unread. It may ignore `start`, and then says 200."""
    import requests

    headers = HEADERS | ({"Range": f"bytes={start}-"} if start else {})
    try:
        with requests.get(url, headers=headers, stream=True, timeout=TIMEOUT) as response:
            response.raise_for_status()
            yield response
    except requests.ConnectionError as error:
        cause: BaseException = error  # such as "Connection refused", under three wrappers
        while deeper := cause.__cause__ or cause.__context__:
            cause = deeper
        raise ConnectionError(f"no connection: {getattr(cause, 'strerror', '') or cause}") from None


def _attempt(url: str, path: Path, verify: Callable[[BinaryIO], None]) -> None:
    with requested(url) as response:
        # Named for its edition, so that the halves of two editions are never joined.
        edition = digest([url, *map(response.headers.get, EDITION)])[:10]
        part = path.with_name(f"{path.name}.{edition}.part")
        with part.open("a+b") as file:
            lock(file, wait=True)
            if path.exists():  # another process got it meanwhile
                return
            have = file.seek(0, os.SEEK_END)
            if 0 < have < int(response.headers.get("Content-Length", 0)):
                response.close()
                with requested(url, have) as rest:
                    _receive(rest, file, path.name)
            else:
                _receive(response, file, path.name)
            try:
                file.seek(0)
                verify(file)
                os.fsync(file.fileno())
                part.replace(path)
            finally:
                for left in path.parent.glob(f"{path.name}.*.part"):
                    left.unlink()


def _receive(response: "Response", file: BinaryIO, name: str) -> None:
    if response.status_code != 206:  # and so it is the whole file
        file.truncate(0)
    reporter = Reporter()
    total = file.seek(0, os.SEEK_END) + int(response.headers.get("Content-Length", 0))
    for piece in response.iter_content(2**16):
        file.write(piece)
        reporter.say("%s: %.0f of %.0f MB", name, file.tell() / 1e6, max(total, file.tell()) / 1e6)


def _pause(error: Exception, failures: int) -> float | None:
    """Seconds before the next attempt, or None if there is to be none."""
    from urllib3.exceptions import InvalidHeader
    from urllib3.util import Retry

    if (response := getattr(error, "response", None)) is None:
        is_of_our_disk = getattr(error, "errno", None) is not None
        return None if is_of_our_disk or failures >= len(PAUSES) else PAUSES[failures]
    status, asked = response.status_code, response.headers.get("Retry-After", "")
    if failures >= len(BUSY_PAUSES) or not (status >= 500 or status in (408, 429) or asked):
        return None
    try:
        seconds = max(Retry().parse_retry_after(asked), 1)
    except InvalidHeader:
        return BUSY_PAUSES[failures]
    return seconds if seconds <= LONGEST_PAUSE else None

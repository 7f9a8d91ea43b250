"""A fit's state between two steps, saved on a timer and when the job is about to end."""

import json
import signal
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

from safetensors import SafetensorError, safe_open

from calibrant.runtime.checkpointing import Checkpoints
from calibrant.runtime.progress import logger
from calibrant.store.checksummed import checksummed_bytes, read_checksummed
from calibrant.store.files import remove_leftovers, write_atomically
from calibrant.store.formats import METADATA_KEY, DamagedFile

ENDINGS = (signal.SIGTERM, signal.SIGINT)


def seconds_saved(path: Path) -> float:
    """The work that a checkpoint holds, by its header alone. It is 0 if there is none."""
    with suppress(OSError, ValueError, KeyError, SafetensorError), safe_open(path, "numpy") as file:
        return json.loads((file.metadata() or {})[METADATA_KEY])["model"]["seconds"]
    return 0.0


class CheckpointFile(Checkpoints):
    """Within `with`, a signal to end waits for the step under way, and for its checkpoint.

    SIGURG, which jobs ask SLURM for ahead of their time limit, only makes a checkpoint due.

    Args:
        key: A hash of the run's settings, code and inputs. A checkpoint with another is ignored.
    """

    def __init__(self, path: Path, key: str, seconds: float) -> None:
        self.path, self.key, self.seconds = path, key, seconds
        self._saved_at = self._started = time.monotonic()
        self._signals: set[int] = set()
        self._handlers: dict[int, Any] = {}

    def __enter__(self) -> Self:
        if threading.current_thread() is threading.main_thread():
            heeded = [n for n in ENDINGS if signal.getsignal(n) != signal.SIG_IGN]
            self._handlers = {n: signal.signal(n, self._note) for n in (signal.SIGURG, *heeded)}
        return self

    def __exit__(self, *_: object) -> None:
        for number, handler in self._handlers.items():
            signal.signal(number, handler)
        for number in self._signals.intersection(ENDINGS):
            signal.raise_signal(number)

    def load(self) -> dict[str, Any] | None:
        remove_leftovers(self.path)  # now, since this attempt may end before it saves
        if not self.path.exists():
            return None
        try:
            saved = read_checksummed(self.path, "checkpoint")[1]
        except DamagedFile as error:
            logger.warning("%s is damaged (%s), so the run starts afresh", self.path, error.reason)
            return None
        if saved["key"] != self.key:
            return None
        if self._saved_at == self._started:  # and so it is not this attempt's own
            self.earlier_seconds = saved.get("seconds", 0.0)
        return saved["state"]

    def due(self) -> bool:
        return bool(self._signals) or time.monotonic() - self._saved_at >= self.seconds

    def save(self, state: dict[str, Any]) -> None:
        seconds = self.earlier_seconds + time.monotonic() - self._started
        content = {"key": self.key, "seconds": seconds, "state": state}
        write_atomically(self.path, checksummed_bytes("checkpoint", content))
        self._saved_at = time.monotonic()
        if self._signals:
            logger.info("saved a checkpoint on %s", signal.Signals(max(self._signals)).name)
        self._signals.discard(signal.SIGURG)
        if self._signals:
            raise SystemExit(128 + max(self._signals))

    def _note(self, number: int, _: object) -> None:
        self._signals.add(number)

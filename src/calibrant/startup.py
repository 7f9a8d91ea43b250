"""For the processes that are ours. A program that imports calibrant keeps its own settings."""

import atexit
import gc


def collect_garbage_less() -> None:
    """Python would sweep torch's million objects many times on import, and again at exit."""
    gc.set_threshold(20_000)
    atexit.register(gc.freeze)

"""For the processes that are ours. A program that imports calibrant keeps its own settings."""

import atexit
import ctypes
import gc
import os

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3  # of glibc's malloc.h


def collect_garbage_less() -> None:
    """Python would sweep torch's million objects many times on import, and again at exit."""
    gc.set_threshold(20_000)
    atexit.register(gc.freeze)


def need_no_compiler() -> None:
    """On a GPU torch would send some products to Triton, which needs a C compiler and Python.h."""
    os.environ.setdefault("TORCH_DISABLE_NATIVE_JIT", "1")  # read as torch is imported


def keep_freed_memory() -> None:
    """glibc would return each step's activations to the system, and fault them in at the next."""
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(M_TRIM_THRESHOLD, 2**30)
        mallopt(M_MMAP_THRESHOLD, 2**30)

"""Timing one side of a comparison, in a process of its own."""

import resource
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from multiprocessing import get_context
from pathlib import Path
from statistics import median

import torch


@dataclass(frozen=True)
class Options:
    data_dir: Path | None = None
    device: str = "cpu"
    in_full: bool = False  # whether to run the baselines that are otherwise extrapolated


@dataclass(frozen=True)
class Timing:
    seconds: float
    nll: float | None = None  # on held-out rows
    is_extrapolated: bool = False


Side = Callable[[Options], Timing]


@dataclass(frozen=True)
class Row:
    """Ours against the quickest of the baselines. It is to be `target` times as fast."""

    work: str
    ours: Side
    baselines: Mapping[str, Side]
    target: float | None


def measured(side: Side, options: Options) -> tuple[Timing, float]:
    """With the peak memory of its process in MB, imports included."""
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        return process.submit(_with_memory, side, options).result()


def seconds_for(work: Callable[[], object], repeats: int = 1, warm_up: int = 0) -> float:
    """The median of `repeats`."""
    times = []
    for _ in range(warm_up + repeats):
        started = time.perf_counter()
        work()
        if torch.cuda.is_initialized():
            torch.cuda.synchronize()
        times.append(time.perf_counter() - started)
    return median(times[warm_up:])


def _with_memory(side: Side, options: Options) -> tuple[Timing, float]:
    return side(options), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**10

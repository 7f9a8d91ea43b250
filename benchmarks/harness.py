"""Timing one side of a comparison, in a process of its own."""

import resource
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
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
    megabytes: float = 0  # the peak of the process, imports included


Side = Callable[[Options], Timing]


def measured(side: Side, options: Options) -> Timing:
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


def calibrant(*words: object, folder: str, repeats: int = 1) -> tuple[float, str]:
    """The seconds that a whole command takes, and what it prints."""
    command, outputs = [Path(sys.executable).with_name("calibrant"), *map(str, words)], []

    def run() -> None:
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        if done.returncode:
            raise RuntimeError(done.stderr)
        outputs.append(done.stdout)

    return seconds_for(run, repeats), outputs[-1]


def _with_memory(side: Side, options: Options) -> Timing:
    torch.optim.SGD([torch.zeros(1)])  # whose first use imports more of torch, for either side
    timing = side(options)
    peaks = (resource.getrusage(who) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return replace(timing, megabytes=max(peak.ru_maxrss for peak in peaks) * 1024 / 1e6)

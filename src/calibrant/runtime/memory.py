"""Refusing work that plainly cannot fit in memory, before the system kills it without a word."""

import math
import os
from contextlib import suppress
from pathlib import Path

from calibrant.errors import InputError

MEMBERSHIP, CGROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


def require_memory(needed_bytes: float, what: str, remedy: str) -> None:
    """`needed_bytes` is a lower bound, so that nothing which could run is refused."""
    limit, holder = memory_limit()
    if needed_bytes > limit:
        raise InputError(
            f"{what} needs at least {needed_bytes / 1e9:,.1f} GB of memory, and {holder} has "
            f"{limit / 1e9:,.1f}. {remedy}"
        )


def memory_limit() -> tuple[float, str]:
    """In bytes, and whose limit it is."""
    if megabytes := int(os.environ.get("SLURM_MEM_PER_NODE") or 0):
        return megabytes * 2**20, "this job (`memory_mb`)"
    limits = [(math.inf, "")]
    with suppress(ImportError):  # as in a server's small install
        import psutil

        limits.append((psutil.virtual_memory().total, "this machine"))
        if psutil.LINUX and (allowed := psutil.Process().rlimit(psutil.RLIMIT_AS)[0]) > 0:
            limits.append((allowed, "this process (`ulimit -v`)"))
    return min([*limits, *((limit, "this container or job") for limit in _cgroup_limits())])


def peak_memory_mb() -> int:
    """Of this process so far. psutil knows it only on Windows, which has no `resource`."""
    import psutil

    if psutil.WINDOWS:
        return round(psutil.Process().memory_info().peak_wset / 2**20)
    import resource

    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return round(peak / (2**20 if psutil.MACOS else 2**10))


def _cgroup_limits() -> list[int]:
    """Of this process's control group on Linux, in either version, and of those that hold it."""
    limits = []
    with suppress(OSError):
        for line in MEMBERSHIP.read_text().splitlines():
            _, controllers, group = line.split(":", 2)
            name = "memory.limit_in_bytes" if controllers else "memory.max"
            for folder in (Path(group), *Path(group).parents):
                with suppress(OSError, ValueError):  # which "max" is
                    limits.append(int(Path(f"{CGROUPS / controllers}{folder}", name).read_text()))
    return limits

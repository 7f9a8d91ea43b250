"""Refusing work that plainly cannot fit in memory, before the system kills it without a word."""

import os

from calibrant.errors import InputError


def require_memory(needed_bytes: float, what: str, remedy: str) -> None:
    """`needed_bytes` is a lower bound, so that nothing which could run is refused."""
    limit, holder = memory_limit()
    if needed_bytes > limit:
        raise InputError(
            f"{what} needs at least {needed_bytes / 1e9:,.1f} GB of memory, and {holder} has "
            f"{limit / 1e9:,.1f}. {remedy}"
        )


def memory_limit() -> tuple[int, str]:
    """In bytes, and whose limit it is."""
    if megabytes := int(os.environ.get("SLURM_MEM_PER_NODE") or 0):
        return megabytes * 2**20, "this job (`memory_mb`)"
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"), "this machine"

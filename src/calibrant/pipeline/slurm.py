"""What we ask SLURM, and what its answers mean."""

import getpass
import os
import re
import subprocess
from functools import cache
from typing import NamedTuple

from calibrant.config.cluster import minutes_of

ENDED = (
    "COMPLETED", "FAILED", "CANCELLED", "TIMEOUT", "OUT_OF_MEMORY", "DEADLINE", "PREEMPTED",
    "NODE_FAIL", "BOOT_FAIL",
)  # fmt: skip
# Two kinds of refusal that pass.
AWAY = re.compile(
    "Unable to contact slurm|timed out|Zero Bytes|Connection re|connection failure|standby mode"
)
FULL = re.compile("SubmitJob|temporarily un|inactive or drain|submissions disabled")
# The reasons for which a job would wait for ever, as it asks for more than any job may have.
HOPELESS = re.compile(
    "PerJob|PerNode|QOSMin|Partition(Time|Node|Config)|BadConstraints|Invalid|NotAllowed"
)


class Refusal(Exception):
    """What a command of SLURM's said as it failed."""


class Queued(NamedTuple):
    id: str
    state: str
    reason: str  # for which it waits, or last waited
    comment: str

    @property
    def is_alive(self) -> bool:
        return self.state not in ENDED


def ask(*command: str, seconds: float = 150) -> str:
    """The user's own defaults, such as SQUEUE_PARTITION, would hide jobs, so they are dropped."""
    filters = ("SQUEUE_", "SCANCEL_", "SINFO_")
    env = {name: value for name, value in os.environ.items() if not name.startswith(filters)}
    try:
        done = subprocess.run(command, env=env, capture_output=True, text=True, timeout=seconds)
    except subprocess.TimeoutExpired:
        raise Refusal(f"{command[0]} timed out after {seconds:g} s") from None
    except FileNotFoundError:
        raise Refusal(f"{command[0]} is not here") from None
    if done.returncode:
        raise Refusal(" ".join((done.stdout + done.stderr).split())[-400:])
    return done.stdout


def queue(name: str = "") -> list[Queued]:
    """The user's jobs, or those of one name. SLURM forgets a job some minutes after its end."""
    options = ["--all", "--states=all", "--noheader", "--format=%i|%T|%r|%k"]
    options += [f"--user={getpass.getuser()}", *([f"--name={name}"] if name else [])]
    rows = (line.split("|", 3) for line in ask("squeue", *options).splitlines())
    return [Queued(*row) for row in rows if len(row) == len(Queued._fields)]


def cancel(*jobs: str) -> None:
    """By their ids, or by an option such as --name."""
    if jobs:
        ask("scancel", "--quiet", f"--user={getpass.getuser()}", *jobs)


def within_partitions(minutes: int, partitions: str | None) -> int:
    """No more than any of those partitions allows, or else the default one."""
    limits = map(_partition_limits().get, (partitions or "*").split(","))
    return min([minutes, *filter(None, limits)])


@cache
def _partition_limits() -> dict[str, int | None]:
    """Minutes by name, and under "*" those of the default partition."""
    listing = ask("sinfo", "--all", "--noheader", "--format=%P %l")
    limits = {}
    for name, time in map(str.split, listing.splitlines()):
        limits[name.removesuffix("*")] = minutes_of(time)
        if name.endswith("*"):
            limits["*"] = minutes_of(time)
    return limits

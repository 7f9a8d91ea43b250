"""Taking turns in a study's folder: one command runs the study, and one process does each job."""

import os
import platform
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

import psutil

from calibrant.errors import InputError
from calibrant.runtime.progress import logger
from calibrant.store.files import lock
from calibrant.store.layout import Layout

SNAKEMAKE_LOCKS = Path(".snakemake/locks")  # each lists the files of one Snakemake, a line each


@contextmanager
def study_lock(layout: Layout) -> Iterator[None]:
    """Refuse a study that is in use, and take over one whose Snakemake was killed."""
    require_own_folder(layout)
    with _opened(layout.locks / "study") as file:
        if holder := _holder(file):
            raise InputError(
                f"{layout.root} is locked, since {holder}. Wait for that to end, or stop it. "
                "Meanwhile `calibrant status` and `calibrant report` show how far it has come."
            )
        if stale := _snakemake_locks(layout):
            for path in stale:
                path.unlink()
            logger.warning(
                "The last run of this study was killed. Its stale lock is removed, and any of its "
                "jobs that live on are waited for."
            )
        file.truncate(0)
        file.write(f"{os.getpid()} {platform.node()}".encode())
        try:
            yield
        finally:
            file.truncate(0)


def require_own_folder(layout: Layout) -> None:
    if layout.is_archive:
        raise InputError(f"{layout.root} is an archive. Give your study another name.")
    if not any((layout.root / name).exists() for name in ("study", "runs", "jobs")):
        for path in (layout.report, layout.scores, layout.tables, layout.figures):
            if path.exists():
                raise InputError(
                    f"{path} is not a study's, and could be lost. Move it away, or give your study "
                    "another name."
                )


@contextmanager
def job_lock(layout: Layout, job: str) -> Iterator[None]:
    """Wait for any other process that is doing the job, such as one of a killed Snakemake."""
    with _opened(layout.locks / "jobs" / job) as file:
        if lock(file) == "busy":
            logger.info("waiting for another process that is doing %s", job)
            lock(file, wait=True)
        yield


def is_in_use(layout: Layout, job: str = "") -> bool:
    """Whether some process is doing that job or, with none named, running the study."""
    path = layout.locks / (f"jobs/{job}" if job else "study")
    with suppress(OSError), path.open("r+b") as file:
        return bool(_holder(file))
    return False


def _opened(path: Path) -> IO[bytes]:
    path.parent.mkdir(parents=True, exist_ok=True)
    return path.open("a+b", buffering=0)


def _holder(file: IO[bytes]) -> str:
    """Takes the lock, or says who has it. With no locks, the holder's note in the file tells."""
    if (state := lock(file)) != "unsupported":
        return "another run is using it" if state == "busy" else ""
    file.seek(0)
    process, _, host = file.read().decode(errors="replace").partition(" ")
    if not process.isdecimal() or (host == platform.node() and not psutil.pid_exists(int(process))):
        return ""
    return f"process {process} on {host} is using it (if that has ended, delete {file.name})"


def _snakemake_locks(layout: Layout) -> list[Path]:
    """Other studies may be running from the same working folder, and theirs are left out."""
    own = os.fsencode(f"\n{layout.root}/")
    return [path for path in SNAKEMAKE_LOCKS.glob("*.lock") if own in b"\n" + path.read_bytes()]

"""Taking turns in a study's folder: one command runs the study, and one process does each job."""

import os
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from calibrant.errors import InputError
from calibrant.runtime.progress import logger
from calibrant.store.files import lock
from calibrant.store.layout import Layout

FOLDER = ".locks"
SNAKEMAKE_LOCKS = Path(".snakemake/locks")  # each lists the files of one Snakemake, a line each


@contextmanager
def study_lock(layout: Layout) -> Iterator[None]:
    """Refuse a study that is in use, and take over one whose Snakemake was killed."""
    require_own_folder(layout)

    def refuse() -> None:
        raise InputError(
            f"{layout.root} is locked, since another run is using it. Wait for that to end, or "
            "stop it. Meanwhile `calibrant status` and `calibrant report` show how far it has come."
        )

    with _locked(layout.root / FOLDER / "study", refuse) as is_alone:
        if is_alone and (stale := _snakemake_locks(layout)):
            for path in stale:
                path.unlink()
            logger.warning(
                "The last run of this study was killed. Its stale lock is removed, as by "
                "`snakemake --unlock`. Any of its jobs that live on are waited for, unless you "
                "stop them (`scancel` on a cluster)."
            )
        yield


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


def job_lock(layout: Layout, job: str) -> AbstractContextManager[bool]:
    """The other may be a job that outlived its Snakemake, or `calibrant report`."""
    return _locked(
        layout.root / FOLDER / "jobs" / job,
        lambda: logger.info("waiting for another process that is doing %s", job),
    )


@contextmanager
def _locked(path: Path, if_busy: Callable[[], None]) -> Iterator[bool]:
    """Waits its turn, unless `if_busy` raises. Gives whether others are really kept out."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("ab") as file:
        if (state := lock(file)) == "busy":
            if_busy()
            state = lock(file, wait=True)
        yield state == "ours"


def _snakemake_locks(layout: Layout) -> list[Path]:
    """Other studies may be running from the same working folder, and theirs are left out."""
    own = os.fsencode(f"\n{layout.root}/")
    return [path for path in SNAKEMAKE_LOCKS.glob("*.lock") if own in b"\n" + path.read_bytes()]

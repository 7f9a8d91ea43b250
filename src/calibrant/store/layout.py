"""Where things are in `results/STUDY/`."""

from functools import cached_property
from pathlib import Path


class Layout:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.scores = root / "scores.parquet"
        self.tables = root / "tables"
        self.figures = root / "figures"
        self.report = root / "report.html"
        self.archive_note = root / "ARCHIVE.md"
        self.locks = root / ".locks"
        self.slurm_name = self.locks / "slurm"  # holds the name of its jobs in SLURM's queue

    @cached_property
    def is_archive(self) -> bool:
        """Whether these are scores, tables and records that were published without predictions."""
        return self.archive_note.exists()

    def run(self, run_id: str) -> Path:
        return self.root / "runs" / run_id

    def record(self, run_id: str) -> Path:
        return self.run(run_id) / "record.json"

    def checkpoint(self, run_id: str) -> Path:
        return self.run(run_id) / "checkpoint.safetensors"

    def memo(self, run_id: str) -> Path:
        """The scores of the run's predictions that are already known."""
        return self.run(run_id) / "memo.safetensors"

    def crash(self, run_id: str) -> Path:
        """The traceback of its last attempt, if that raised. The last line is the error."""
        return self.run(run_id) / "crash.log"

    def manifest(self, job: str) -> Path:
        return self.root / "jobs" / f"{job}.json"

    def log(self, job: str) -> Path:
        return self.root / "logs" / f"{job}.log"

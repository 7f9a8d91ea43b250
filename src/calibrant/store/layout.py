"""Where things are in `results/STUDY/`."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path


@dataclass(frozen=True)
class Layout:
    root: Path

    @property
    def scores(self) -> Path:
        return self.root / "scores.parquet"

    @property
    def tables(self) -> Path:
        return self.root / "tables"

    @property
    def figures(self) -> Path:
        return self.root / "figures"

    @property
    def report(self) -> Path:
        return self.root / "report.html"

    @property
    def archive_note(self) -> Path:
        return self.root / "ARCHIVE.md"

    @property
    def locks(self) -> Path:
        return self.root / ".locks"

    @property
    def slurm_name(self) -> Path:
        """Holds the name of the study's jobs in SLURM's queue, once it has had any."""
        return self.locks / "slurm"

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

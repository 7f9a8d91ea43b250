"""Whether a stored run still holds: its settings, its code, its inputs and its files."""

from collections import Counter
from collections.abc import Collection, Iterable
from functools import cache, partial
from pathlib import Path
from typing import Literal

from calibrant.store.environment import changed_libraries
from calibrant.store.files import checksum
from calibrant.store.formats import DamagedFile
from calibrant.store.layout import Layout
from calibrant.store.manifests import unchanged_sources
from calibrant.store.records import Record, read_record
from calibrant.studies.plan import Plan
from calibrant.studies.runs import FETCHING, Run

# A stale run has a result, but its code or its input has changed since. One that crashed raised
# an error that is no result, and will be tried again.
State = Literal["done", "failed", "crashed", "stale", "waiting"]


def reusable_record(plan: Plan, run: Run) -> Record | None:
    """The stored record, if the run's code, inputs and outputs match it. The id covers settings."""
    try:
        record = read_record(plan.layout.record(run.id))
        for name in record.outputs:
            record.checked_output(plan.layout.run(run.id), name)
    except DamagedFile:
        return None
    if run.stage in FETCHING and record.status == "failed":  # its file may have come since
        return None
    same = record.code_hash == plan.code_hash(run) and record.inputs == inputs_of(plan.layout, run)
    return record if same and not edited_sources(record) else None


def inputs_of(layout: Layout, run: Run) -> dict[str, str]:
    """The checksums of what it reads, as the runs before it recorded them."""
    return _checksums(run, [read_record(layout.record(source.id)) for source in run.inputs])


def edited_sources(record: Record, unchanged: Collection[tuple[str, str]] = ()) -> list[str]:
    """A raw file that has gone was not edited: the prepared data set stands without it."""
    doubtful = [(p, was) for p, was in record.sources.items() if (p, was) not in unchanged]
    return [p for p, was in doubtful if Path(p).exists() and checksum(Path(p)) != was]


class States:
    """How each run stands, by the records and the raw files. Their outputs are not read.

    Args:
        any_code: Whether a run counts as current though its code has changed since.
    """

    def __init__(self, plan: Plan, any_code: bool = False) -> None:
        self.plan, self.any_code = plan, any_code
        self._unchanged = cache(partial(unchanged_sources, plan.layout))  # so few are read again
        self._records: dict[str, Record | None] = {}
        self._states: dict[str, tuple[State, str]] = {}

    def record(self, run: Run) -> Record | None:
        if run.id not in self._records:
            try:
                self._records[run.id] = read_record(self.plan.layout.record(run.id))
            except DamagedFile:
                self._records[run.id] = None
        return self._records[run.id]

    def of(self, run: Run) -> State:
        return self._judged(run)[0]

    def why(self, run: Run) -> str:
        """Why it is not done, or ""."""
        return self._judged(run)[1]

    def other_versions(self) -> list[str]:
        """A line for each numerical library that has changed since some results were made."""
        counts = Counter(
            change
            for run in self.plan.runs.values()
            if (record := self.record(run))
            for change in changed_libraries(record.environment)
        )
        return [
            f"{runs} runs used {name} {then}, and {now} is installed. They may not repeat exactly."
            for (name, then, now), runs in sorted(counts.items())
        ]

    def distrust(self, run_ids: Iterable[str]) -> None:
        """Treat those runs as if they had no result."""
        self._states |= dict.fromkeys(run_ids, ("waiting", "its files are not sound"))

    def trust(self, run_ids: Iterable[str]) -> None:
        """Treat those runs as done, though they have no record."""
        self._states |= dict.fromkeys(run_ids, ("done", ""))

    def _judged(self, run: Run) -> tuple[State, str]:
        if run.id not in self._states:
            self._states[run.id] = self._judge(run)
        return self._states[run.id]

    def _judge(self, run: Run) -> tuple[State, str]:
        state, why = self._by_its_record(run)
        if state in ("stale", "waiting") and (crash := self.plan.layout.crash(run.id)).exists():
            return "crashed", crash.read_text(errors="replace").strip().rpartition("\n")[2]
        return state, why

    def _by_its_record(self, run: Run) -> tuple[State, str]:
        record = self.record(run)
        if record is None:
            for root in run.ancestry.values():  # a run that lacks its data or weights gets no job
                if root is not run and root.parent is None and self.of(root) == "failed":
                    return "failed", f"{root.id} failed: {self.why(root)}"
            return "waiting", "it has not run"
        if self.plan.layout.is_archive:  # an archive's runs never go stale
            return record.status, record.reason or ""
        if not self.any_code and record.code_hash != self.plan.code_hash(run):
            return "stale", "its code has changed"
        if record.sources and (edited := edited_sources(record, self._unchanged(run.stage))):
            return "stale", f"its raw file {edited[0]} has changed"
        if any(self.of(source) not in ("done", "failed") for source in run.inputs):
            return "stale", "a run before it is out of date"
        if record.inputs != _checksums(run, list(map(self.record, run.inputs))):
            return "stale", "its input has changed"
        folder = self.plan.layout.run(run.id)
        if not all((folder / name).is_file() for name in record.outputs):
            return "waiting", "its output is missing"
        return record.status, record.reason or ""


def _checksums(run: Run, records: list[Record] | list[Record | None]) -> dict[str, str]:
    return {
        f"{source.id}/{run.reads(source)}": record.outputs.get(run.reads(source), "")
        for source, record in zip(run.inputs, records, strict=True)
        if record and record.status == "done"
    }

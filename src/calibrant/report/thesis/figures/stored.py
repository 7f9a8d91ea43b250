"""What a result's run has left, beyond its scores."""

from collections.abc import Sequence
from typing import Any

from calibrant.report.evidence import Evidence
from calibrant.store.records import Record
from calibrant.studies.runs import Result


def record_of(evidence: Evidence, result: Result) -> Record | None:
    """None unless it has finished."""
    states = evidence.scorer.states
    return states.record(result.run) if states.of(result.run) == "done" else None


def stored(evidence: Evidence, result: Result, name: str) -> Any:
    """One of its files, read, or None if it has not finished or keeps no such file."""
    record = record_of(evidence, result)
    return evidence.output(result.run, name) if record and name in record.outputs else None


def why_absent(evidence: Evidence, results: Sequence[Result]) -> str:
    """Why none of these has a file to draw."""
    states = {evidence.scorer.states.of(result.run) for result in results}
    if "done" in states:
        return "not kept by this fit"
    return "failed" if states & {"failed", "crashed"} else "not run"

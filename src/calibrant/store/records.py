"""A run's record: what was run, on what, where, and how it ended."""

from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import Any, Literal

from calibrant.store.files import checksum
from calibrant.store.formats import DamagedFile, read_json, write_json


@dataclass(frozen=True, kw_only=True)
class Record:
    run_id: str
    stage: str
    status: Literal["done", "failed"]
    reason: str | None
    settings: dict[str, Any]
    seed: int
    code_hash: str
    inputs: dict[str, str]  # SHA-256 by path under runs/
    sources: dict[str, str]  # SHA-256 of a data set's raw files, by path
    outputs: dict[str, str]  # SHA-256 by name in the run's folder
    fitted: dict[str, Any]  # numbers that the fit found, such as a temperature
    warnings: dict[str, int]  # how often each was given
    device: str
    seconds: float
    environment: dict[str, Any]
    kept: list[dict[str, str]] = field(default_factory=list)  # each time, by `calibrant keep`

    def checked_output(self, folder: Path, name: str) -> Path:
        """The path of an output in the run's folder, which must be as the run left it."""
        path = folder / name
        if not path.is_file() or checksum(path) != self.outputs.get(name):
            raise DamagedFile(path, "it is not the file that its run wrote")
        return path


def write_record(path: Path, record: Record) -> None:
    write_json(path, "record", asdict(record))


def read_record(path: Path) -> Record:
    content = read_json(path, "record")
    content.setdefault("kept", [])  # version 1 lacks it
    try:
        return Record(**{each.name: content[each.name] for each in fields(Record)})
    except KeyError as error:
        raise DamagedFile(path, f"it lacks {error}") from None

"""A run's record: what was run, on what, where, and how it ended."""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal

from pydantic import TypeAdapter, ValidationError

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
    kept: list[dict[str, str]] = field(default_factory=list)  # by `calibrant keep`; not in format 1

    def checked_output(self, folder: Path, name: str) -> Path:
        """The path of an output in the run's folder, which must be as the run left it."""
        path = folder / name
        if not path.is_file() or checksum(path) != self.outputs.get(name):
            raise DamagedFile(path, "it is not the file that its run wrote")
        return path


_CHECKED = TypeAdapter(Record)


def write_record(path: Path, record: Record) -> None:
    write_json(path, "record", asdict(record))


def read_record(path: Path) -> Record:
    try:
        return _CHECKED.validate_python(read_json(path, "record"))
    except ValidationError as error:
        raise DamagedFile(path, f"its {error.errors()[0]['loc'][0]} is missing or wrong") from None

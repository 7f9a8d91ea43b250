"""Format names and versions. Every stored file carries one of each in its header."""

import json
from pathlib import Path
from typing import Any

from calibrant.errors import InputError
from calibrant.store.files import write_atomically

VERSIONS = {
    "images": 2,  # 1 had no classes or groups
    "table": 3,  # 2 had no times, and 1 no classes, groups or test rows
    "logits": 2,  # 1 had no groups or weights
    "mixtures": 1,
    "warped": 1,
    "ranged": 1,
    "scores": 2,  # 1 had no shift
    "record": 2,  # 1 had no `kept`
    "manifest": 1,
    # 3 had no groups in its sets, thresholds or labels, 2 a smaller gpcal and no sets, and 1 no
    # temperature before binning
    "calibrator": 4,
    "comparison": 1,
    "probabilities": 1,
    "quantiles": 1,
    "recalibrator": 1,
    # 2 had no stack in auto, no marks of gaps, nor a GP's encoding of a frame, and 1 no copula
    "gp": 3,
    "network": 1,
    "checkpoint": 1,
    "curves": 1,
    "search": 1,
    "memo": 1,
    "folder": 1,
}
METADATA_KEY = "calibrant"  # holds the header, as JSON, in Parquet and safetensors metadata


class DamagedFile(InputError):
    def __init__(
        self, path: Path, reason: object, remedy: str = "Delete it and run the study again."
    ) -> None:
        super().__init__(f"{path} cannot be read ({reason}). {remedy}")
        self.reason = reason


def header(name: str) -> dict[str, Any]:
    return {"format": name, "format_version": VERSIONS[name]}


def check_header(path: Path, found: object, *expected: str) -> str:
    """The name of the file's format, if it is an expected one in a version that we can read."""
    if not isinstance(found, dict) or found.get("format") not in expected:
        raise DamagedFile(path, f"it is not in calibrant's {' or '.join(expected)} format")
    name, version = found["format"], found.get("format_version")
    if not isinstance(version, int):
        raise DamagedFile(path, "it has no format version")
    if version > VERSIONS[name]:
        raise InputError(
            f"{path} has version {version} of the {name} format, and this calibrant reads up to "
            f"version {VERSIONS[name]}. Upgrade calibrant."
        )
    return name


def write_json(path: Path, name: str, content: dict[str, Any]) -> None:
    write_atomically(path, json.dumps(header(name) | content, indent=2) + "\n")


def read_json(path: Path, name: str) -> dict[str, Any]:
    try:
        content = json.loads(path.read_bytes())
    except (FileNotFoundError, ValueError) as error:
        raise DamagedFile(path, error) from None
    check_header(path, content, name)
    return {key: value for key, value in content.items() if key not in header(name)}

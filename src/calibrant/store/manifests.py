"""A job's manifest: the file by which Snakemake knows that the job is done.

Snakemake deletes a job's declared outputs before it reruns the job. Runs are therefore not
declared, and a job that is rerun or retried keeps those of its runs that still hold.
"""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from calibrant.store.environment import describe_environment
from calibrant.store.files import checksum, stamp
from calibrant.store.formats import DamagedFile, read_json, write_json
from calibrant.store.layout import Layout


def write_manifest(
    layout: Layout, job: str, fingerprint: str, files: Iterable[Path], sources: Mapping[str, str]
) -> None:
    """The job made `files`, from raw files whose checksums, by path, are `sources`."""
    content = {
        "fingerprint": fingerprint,
        "files": {
            path.relative_to(layout.root).as_posix(): {
                "bytes": path.stat().st_size,
                "sha256": checksum(path),
            }
            for path in files
        },
        "sources": {
            path: {"stamp": stamp(Path(path)), "sha256": sha256} for path, sha256 in sources.items()
        },
        "environment": describe_environment(),
    }
    write_json(layout.manifest(job), "manifest", content)


def manifest_holds(layout: Layout, job: str, fingerprint: str) -> bool:
    """Whether the job was done as now planned, from the same raw files, and its files stand."""
    try:
        manifest = read_json(layout.manifest(job), "manifest")
        written, files = layout.manifest(job).stat().st_mtime_ns, manifest["files"]
        return (
            manifest["fingerprint"] == fingerprint
            and all(_stands(layout.root / name, was, written) for name, was in files.items())
            and not any(_was_edited(Path(path), was) for path, was in manifest["sources"].items())
        )
    except (DamagedFile, FileNotFoundError, KeyError, TypeError, AttributeError):
        return False


def remove_outdated(layout: Layout, job: str, files: Iterable[Path]) -> None:
    """Delete what the job wrote last time but not now, unless it has been edited since."""
    listing = layout.manifest(f"written/{job}")  # which outlives the manifest
    written = {path.relative_to(layout.root).as_posix(): checksum(path) for path in files}
    with suppress(DamagedFile, KeyError, AttributeError):
        for name, sha256 in read_json(listing, "folder")["files"].items():
            path = layout.root / name
            if name not in written and path.is_file() and checksum(path) == sha256:
                path.unlink()
    write_json(listing, "folder", {"files": written, "sources": []})


def unchanged_sources(layout: Layout, stage: str) -> set[tuple[str, str]]:
    """The raw files of a stage's jobs, with their checksums, whose size and time are as noted."""
    found = set()
    for path in layout.manifest(f"{stage}/_").parent.glob("*.json"):
        with suppress(DamagedFile, KeyError, TypeError, AttributeError):
            for name, was in read_json(path, "manifest")["sources"].items():
                if stamp(Path(name)) == was["stamp"]:
                    found.add((name, was["sha256"]))
    return found


def _stands(path: Path, was: Mapping[str, Any], since_ns: int) -> bool:
    """Whether a file is as it was. For speed, only records and newer files are read."""
    status = path.stat()
    if path.suffix == ".json" or status.st_mtime_ns > since_ns:
        return checksum(path) == was["sha256"]
    return status.st_size == was["bytes"]


def _was_edited(path: Path, was: Mapping[str, Any]) -> bool:
    """A raw file that has gone was not edited: the prepared data set stands without it."""
    return stamp(path) not in (None, was["stamp"]) and checksum(path) != was["sha256"]

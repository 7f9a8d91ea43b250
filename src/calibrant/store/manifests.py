"""A job's manifest: the file by which Snakemake knows that the job is done.

Snakemake deletes a job's declared outputs before it reruns the job. Runs are therefore not
declared, and a job that is rerun or retried keeps those of its runs that still hold.
"""

from collections.abc import Iterable
from pathlib import Path

from calibrant.store.environment import describe_environment
from calibrant.store.files import checksum
from calibrant.store.formats import DamagedFile, read_json, write_json
from calibrant.store.layout import Layout


def write_manifest(layout: Layout, job: str, fingerprint: str, files: Iterable[Path]) -> None:
    listed = {
        path.relative_to(layout.root).as_posix(): {
            "bytes": path.stat().st_size,
            "sha256": checksum(path),
        }
        for path in files
    }
    content = {"fingerprint": fingerprint, "files": listed, "environment": describe_environment()}
    write_json(layout.manifest(job), "manifest", content)


def manifest_holds(layout: Layout, job: str, fingerprint: str) -> bool:
    """Whether the job was done as now planned, and its files are there. Only sizes are compared."""
    try:
        manifest = read_json(layout.manifest(job), "manifest")
        return manifest["fingerprint"] == fingerprint and all(
            (layout.root / name).stat().st_size == file["bytes"]
            for name, file in manifest["files"].items()
        )
    except (DamagedFile, FileNotFoundError, KeyError):
        return False

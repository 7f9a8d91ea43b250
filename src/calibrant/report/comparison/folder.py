"""The folder that `compare`, `score` and `gp` write: a report, its figures, and the scores."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import pyarrow as pa

from calibrant.store.exports import delimited
from calibrant.store.files import require_writable, write_atomically
from calibrant.store.parquet import parquet_bytes

REPORT, SCORES_CSV, SCORES_PARQUET = "report.html", "scores.csv", "scores.parquet"


def require_folder(folder: Path, inputs: Sequence[Path | None]) -> None:
    require_writable(folder, folder=True)
    for name in (REPORT, SCORES_CSV, SCORES_PARQUET, "figures/_"):
        require_writable(folder / name, inputs)


def score_files(name: str, scores: pa.Table) -> dict[str, bytes]:
    """`name` is the format's."""
    return {SCORES_PARQUET: parquet_bytes(name, scores), SCORES_CSV: delimited(scores, ",")}


def write_folder(
    folder: Path,
    files: Mapping[str, bytes],
    drawn: Mapping[str, Mapping[str, bytes]],
    possible: Iterable[str],
    inputs: Sequence[Path | None],
) -> None:
    """A figure that is `possible` but not `drawn` is removed, as it would be an earlier run's."""
    figures = {f"figures/{n}.{suffix}": drawn[n][suffix] for n in drawn for suffix in drawn[n]}
    for name in (files := {**figures, **files}):
        require_writable(folder / name, inputs)
    for name, content in files.items():
        write_atomically(folder / name, content)
    for name in set(possible) - drawn.keys():
        for suffix in ("png", "pdf"):
            (folder / f"figures/{name}.{suffix}").unlink(missing_ok=True)

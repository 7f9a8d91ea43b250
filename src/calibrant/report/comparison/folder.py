"""The folder that a command writes: a report, its figures, and the scores."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import pyarrow as pa

from calibrant.errors import InputError
from calibrant.store.exports import delimited
from calibrant.store.files import checksum, require_writable, write_atomically
from calibrant.store.formats import DamagedFile, read_json, write_json
from calibrant.store.parquet import parquet_bytes

REPORT, SCORES_CSV, SCORES_PARQUET = "report.html", "scores.csv", "scores.parquet"
MODEL, MANIFEST = "calibrator.safetensors", ".calibrant.json"
SUBGROUPS, LABELS = "subgroups.csv", "labels.csv"
USUAL = MANIFEST, REPORT, SCORES_CSV, SCORES_PARQUET


class ResultsFolder:
    """It replaces only files that it wrote and that are as it left them. Its manifest lists those.

    Make it before the work, so that a refusal loses none.

    Args:
        inputs: Every file that was read.
        is_named: Whether the user chose `path`. If we did, it may hold results of other data.
    """

    def __init__(self, path: Path, inputs: Iterable[Path | None], is_named: bool) -> None:
        self.path, self.inputs = path, [each for each in inputs if each]
        self._sums = sorted(checksum(each) for each in self.inputs if each.is_file())
        require_writable(path, folder=True)
        earlier: dict[str, Any] = {"files": {}, "sources": self._sums}
        with suppress(DamagedFile, KeyError, TypeError):
            found = read_json(path / MANIFEST, "folder")
            files = found["files"] | {MANIFEST: checksum(path / MANIFEST)}
            earlier = {"files": files, "sources": found["sources"]}
        self._written: dict[str, str] = earlier["files"]
        if not is_named and earlier["sources"] != self._sums:
            raise InputError(
                f"{path} holds the results of other data. Name a folder with --out, or give "
                f"--out {path} to replace them."
            )
        self.require(*USUAL, "figures/_")

    def writes(self, path: Path) -> bool:
        return path.resolve() in [(self.path / name).resolve() for name in USUAL]

    def require(self, *names: str) -> None:
        """Refuse if writing any of these would lose a file."""
        for name in names:
            require_writable(self.path / name, self.inputs)
            if (self.path / name).exists() and not self._is_ours(name):
                raise InputError(
                    f"{self.path / name} is not a file that this command left there, and would "
                    "be lost. Move it away, or give another --out."
                )

    def write(self, files: Mapping[str, bytes]) -> None:
        """An earlier run's figures and subgroups go, since they would pass for this one's."""
        self.require(*files)
        kept = {name for name in self._written.keys() - {*files, MANIFEST} if self._is_ours(name)}
        outdated = {name for name in kept if name.startswith(("figures/", SUBGROUPS, LABELS))}
        sums = {name: self._written[name] for name in kept - outdated}
        try:
            for name, content in files.items():
                write_atomically(self.path / name, content)
        finally:  # so that a full disk leaves no file of ours unlisted
            sums |= {n: checksum(self.path / n) for n in files if (self.path / n).is_file()}
            write_json(self.path / MANIFEST, "folder", {"files": sums, "sources": self._sums})
        for name in outdated:
            (self.path / name).unlink()

    def _is_ours(self, name: str) -> bool:
        path = self.path / name
        is_inside = path.resolve().is_relative_to(self.path.resolve())
        return is_inside and path.is_file() and checksum(path) == self._written.get(name)


def score_files(name: str, scores: pa.Table) -> dict[str, bytes]:
    """`name` is the format's."""
    return {SCORES_PARQUET: parquet_bytes(name, scores), SCORES_CSV: delimited(scores, ",")}


def figure_files(drawn: Mapping[str, Mapping[str, bytes]]) -> dict[str, bytes]:
    """From each figure's images by their suffixes."""
    return {f"figures/{n}.{suffix}": drawn[n][suffix] for n in drawn for suffix in drawn[n]}

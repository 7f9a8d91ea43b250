"""`verify`: every checksum rechecked, and every cell recomputed from the stored predictions."""

import io
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from calibrant.pipeline.reuse import edited_sources
from calibrant.pipeline.score import Scorer
from calibrant.report.grid import ScoreTable
from calibrant.report.study.tables import all_tables, exhibit_tables, table_files, views
from calibrant.runtime import progress
from calibrant.store.files import checksum
from calibrant.store.formats import DamagedFile, read_json
from calibrant.store.scores import frame_of, read_scores
from calibrant.studies.plan import Plan
from calibrant.studies.runs import Run
from calibrant.studies.summaries import SUMMARIES

TOLERANCE = 1e-9  # relative; another processor may round differently


class Fault(NamedTuple):
    kind: str  # altered, missing or stale
    subject: str
    detail: str = ""


class Verification:
    """It writes nothing. `faults` also counts what it checks."""

    def __init__(self, plan: Plan) -> None:
        self.plan, self.layout, self.scorer = plan, plan.layout, Scorer(plan, afresh=True)
        self.files = self.cells = 0
        self._damaged: set[str] = set()  # runs whose predictions cannot be scored
        self._listed = self._files_in_manifests()
        self._scores: pd.DataFrame | None = None
        with suppress(DamagedFile):
            self._scores = read_scores(self.layout.scores)

    def faults(self) -> Iterator[Fault]:
        runs, scores = list(self.plan.runs.values()), self._scores
        counted = set() if scores is None else set(scores.query("status == 'done'")["run_id"])
        counted = {key for run in runs if run.id in counted for key in run.ancestry}
        for number in progress.count(len(runs), "run"):
            run = runs[number - 1]
            faults = list(self._of_run(run, run.id in counted))
            self._damaged |= {run.id} if faults else set()
            yield from faults
        yield from self._of_summaries()
        yield from self._of_cells()

    def _of_run(self, run: Run, is_counted: bool) -> Iterator[Fault]:
        states, path = self.scorer.states, self.layout.record(run.id)
        if (record := states.record(run)) is None:
            if path.exists() or is_counted:
                yield Fault("altered" if path.exists() else "missing", self._name(path))
            return
        if path in self._listed and checksum(path) not in self._listed[path]:
            yield Fault("altered", self._name(path), "it is not the record that its job wrote")
        for name, sha256 in record.outputs.items():
            yield from self._of_file(self.layout.run(run.id) / name, {sha256})
        if edited := edited_sources(record):  # which reads even a file whose time is unchanged
            for file in edited:
                yield Fault("stale", run.id, f"its raw file {file} has changed")
        elif states.of(run) == "stale" and not any(s.id in self._damaged for s in run.inputs):
            yield Fault("stale", run.id, states.why(run))
        self._damaged |= {run.id} if states.of(run) == "stale" else set()

    def _of_summaries(self) -> Iterator[Fault]:
        for path, checksums in self._listed.items():
            if not path.is_relative_to(self.layout.root / "runs"):
                yield from self._of_file(path, checksums)
        if not self._listed and self._scores is None:
            yield Fault("missing", self._name(self.layout.scores), "nothing has been run here")

    def _of_file(self, path: Path, checksums: set[str]) -> Iterator[Fault]:
        self.files += 1
        if not path.is_file():
            yield Fault("missing", self._name(path))
        elif checksum(path) not in checksums:
            yield Fault("altered", self._name(path), "its checksum has changed")

    def _of_cells(self) -> Iterator[Fault]:
        """Of those that rest on sound runs alone, since the others have been named."""
        self.scorer.states.distrust(self._damaged)
        if self._scores is None:  # as when only some of the thesis's tables were asked for
            for name, exhibit in self.plan.exhibits.items():
                if any(self.layout.tables.glob(f"{name}.*")):
                    yield from self._of_table(name, exhibit_tables(exhibit, self.scorer))
            return
        rows = frame_of(self.scorer.rows(self.plan.results))
        yield from self._of_scores(rows)
        for name, tables in all_tables(self.scorer, views(self.plan, rows)):
            yield from self._of_table(name, tables)

    def _of_table(self, name: str, tables: list[ScoreTable]) -> Iterator[Fault]:
        is_current = all(self._damaged.isdisjoint(c.runs) for t in tables for _, c in t.cells)
        for path, text in reversed(table_files(self.plan, name, tables).items()):  # the CSV first
            if not path.is_file():
                if path not in self._listed:  # or it has been named already
                    yield Fault("missing", self._name(path))
            elif path.suffix == ".csv":
                faults = list(self._of_csv(path, text))
                is_current &= all(fault.kind != "stale" for fault in faults)
                yield from faults
            elif is_current and path.read_bytes() != text.encode():
                kind = "stale" if checksum(path) in self._listed.get(path, ()) else "altered"
                yield Fault(kind, self._name(path), "it is not what the predictions give")

    def _of_scores(self, recomputed: pd.DataFrame) -> Iterator[Fault]:
        assert self._scores is not None
        keys = ["run_id", "method", "settings", "metric"]
        both = recomputed.merge(self._scores, "outer", keys, suffixes=("", "_stored"))
        both = both[~both["run_id"].isin(self._damaged)]
        is_stale = both["status"].fillna("") != both["status_stored"].fillna("")
        file = self._name(self.layout.scores)
        if count := both["run_id"][is_stale].nunique():
            detail = f"{count} runs have come or gone since it was made. Run `calibrant report`."
            yield Fault("stale", file, detail)
        for row in both[~is_stale & ~_agree(both["value"], both["value_stored"])].itertuples():
            values = f"{row.value_stored!r}, and should be {row.value!r}"
            yield Fault("altered", file, f"{row.metric} of {row.run_id} is {values}")

    def _of_csv(self, path: Path, text: str) -> Iterator[Fault]:
        def read(source: Path | io.StringIO) -> pd.DataFrame:
            return pd.read_csv(source, index_col="cell", dtype=str, keep_default_na=False)

        ours = read(io.StringIO(text))
        try:
            theirs = read(path).reindex(ours.index, columns=ours.columns)
        except ValueError:
            yield Fault("altered", self._name(path), "it cannot be read as a table of cells")
            return
        if ours.empty:
            return
        is_sound = ours["run_ids"].map(lambda ids: self._damaged.isdisjoint(ids.split()))
        self.cells += int(is_sound.sum())
        same = (ours == theirs) | ours.apply(
            lambda column: _agree(column, theirs[column.name], False)
        )
        wrong = same[is_sound & ~same.all(axis=1)]
        # A cell that was made from other runs is out of date, as is a table that its job wrote so.
        is_as_written = checksum(path) in self._listed.get(path, ())
        is_stale = ~(wrong["waiting"] & wrong["run_ids"]) | is_as_written
        if is_stale.any():
            detail = f"{is_stale.sum()} cells, such as {is_stale.idxmax()}. Run `calibrant report`."
            yield Fault("stale", self._name(path), detail)
        for cell, agreement in wrong[~is_stale].iterrows():
            column = agreement.idxmin()
            was, now = theirs.at[cell, column], ours.at[cell, column]
            detail = f"{column} is {was} in {self._name(path)}, and the predictions give {now}"
            yield Fault("altered", f"cell {cell}", detail)

    def _files_in_manifests(self) -> dict[Path, set[str]]:
        """The checksums that the jobs of this plan noted. Two jobs may write one table."""
        listed: dict[Path, set[str]] = {}
        for job in [*self.plan.batches, *SUMMARIES, *(f"exhibit/{n}" for n in self.plan.exhibits)]:
            with suppress(DamagedFile, KeyError):
                for name, file in read_json(self.layout.manifest(job), "manifest")["files"].items():
                    listed.setdefault(self.layout.root / name, set()).add(file["sha256"])
        return listed

    def _name(self, path: Path) -> str:
        return path.relative_to(self.layout.root).as_posix()


def _agree(first: pd.Series, second: pd.Series, when_absent: bool = True) -> pd.Series:
    a, b = (pd.to_numeric(column, errors="coerce").to_numpy(float) for column in (first, second))
    return pd.Series(np.isclose(a, b, TOLERANCE, 1e-12, equal_nan=when_absent), first.index)

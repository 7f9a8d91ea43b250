"""A study laid out as jobs. The Snakefile and every job build the same plan."""

import json
import re
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from calibrant.config.project import Config
from calibrant.errors import unknown
from calibrant.runtime.digest import digest
from calibrant.studies.jobs import Job, batch
from calibrant.studies.outline import Outline
from calibrant.studies.resources import Sizing
from calibrant.studies.runs import Run
from calibrant.studies.summaries import exhibit_job, summary_jobs

RERUN = "rerun-"  # begins the names of the jobs of `calibrant rerun`


class Plan(Outline):
    def __init__(
        self, file: Path, config: Config, root: Path | None = None, others: Sequence["Plan"] = ()
    ) -> None:
        super().__init__(file, config, root, others)
        self.sizing = Sizing(self)
        self.resources = self.sizing.of

    @cached_property
    def batches(self) -> dict[str, Job]:
        """The jobs that do the runs, by name, each after those that it needs."""
        runs = [run for run in self.runs.values() if self.redo is None or run.id in self.redo]
        regroup = self._group if self.redo is not None or self.is_rehearsal else None
        batches = batch(runs, self.resources, self.fingerprint, regroup)
        return {job.name: job for job in batches}

    @cached_property
    def jobs(self) -> dict[str, Job]:
        """The batches, then the jobs that sum up all of them."""
        if self.redo is not None:
            return self.batches
        return self.batches | summary_jobs(self.sizing, self.batches)

    def job(self, name: str) -> Job:
        """One of `jobs`, or "exhibit/NAME", which makes one table or figure and no more."""
        stage, _, exhibit = name.partition("/")
        if stage == "exhibit" and exhibit in self.exhibits:
            return exhibit_job(self, self.batches, self.exhibits[exhibit])
        if name not in self.jobs:
            raise unknown("job", name, self.jobs)
        return self.jobs[name]

    def jobs_for(self, targets: Sequence[str]) -> list[Job]:
        """The batches that Snakemake would run for targets such as table_3_1. None means all."""
        named = {exhibit.target: name for name, exhibit in self.exhibits.items()}
        if wrong := set(targets) - {"all", *named}:
            raise unknown("target", min(wrong), ["all", *named])
        if not targets or "all" in targets:
            return list(self.batches.values())
        needed = {job for target in targets for job in self.job(f"exhibit/{named[target]}").needs}
        for job in reversed(self.batches.values()):
            needed.update(job.needs if job.name in needed else ())
        return [job for job in self.batches.values() if job.name in needed]

    @cached_property
    def redo(self) -> dict[str, int] | None:
        """For `calibrant rerun`: the only runs to do, with the times of the records to replace."""
        request = self.config.rerun_request
        return json.loads(request.read_text()) if request else None

    def _group(self, run: Run) -> str:
        """A rerun has jobs of its own. A rehearsal has few, as its runs take only moments."""
        if self.redo is None:
            return self._first_parts[run.id]
        return f"{RERUN}{digest(self.redo)[:8]}-{run.group}"

    @cached_property
    def _first_parts(self) -> dict[str, str]:
        """By run, the first part of the study that needs it, as a name for a job."""
        names: dict[str, str] = {}
        for part, results in self.parts.items():
            for key in (key for result in results for key in result.run.ancestry):
                names.setdefault(key, re.sub(r"\W", "_", part) or "all")
        return names

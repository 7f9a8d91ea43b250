"""What the Snakefile needs to know, so that its rules only wire."""

import atexit
import shlex
import subprocess
import sys
from collections.abc import Collection, Iterable, Mapping
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from typing import Any

from calibrant.config.project import choose_study, read_config, study_file, unrelated_keys
from calibrant.config.schema import Resources
from calibrant.pipeline.estimates import Estimates
from calibrant.pipeline.inputs import awaiting_files, refusals
from calibrant.pipeline.locking import study_lock
from calibrant.pipeline.reuse import States
from calibrant.registry.source import PACKAGE
from calibrant.store.manifests import manifest_holds
from calibrant.studies.jobs import Job
from calibrant.studies.plan import Plan
from calibrant.studies.runs import FETCHING
from calibrant.studies.stored_study import leave_copy

MEMORY_GROWTH = 1.5  # with each retry
TIME_GROWTH = 2
# Two minutes before the time limit. Snakemake's own processes ignore this signal, unlike USR1.
WARNING_SIGNAL = "--signal=URG@120"
CHECKPOINTED = ("train/", "calibrate/", "gp/")
ON_LOGIN_NODE = (
    *FETCHING,  # since compute nodes are often offline
    *("read", "read_table", "read_images"),  # which can surely see the user's files
    *("ensemble", "search", "tables", "figures", "report", "exhibit"),  # which take seconds
)


class Wiring:
    request_names = (
        "mem_mb", "runtime", "gpu", "gpu_model", "slurm_account", "slurm_partition", "qos",
        "constraint", "slurm_extra",
    )  # fmt: skip

    def __init__(self, command_line: Mapping[str, Any], under_slurm_profile: bool) -> None:
        self.config = read_config(command_line)
        self.ignored_keys = unrelated_keys(command_line)
        study, self.why = choose_study(command_line, self.config, under_slurm_profile)
        self.file = study_file(study)
        self.plan = Plan(self.file, self.config)
        self.estimates = Estimates(self.plan)
        self._under_slurm_profile = under_slurm_profile
        self._held = ExitStack()  # for as long as Snakemake lives
        self._saved: dict[str, int] = {}  # by job, when it had last saved work

    def announcement(self) -> str:
        lines = [
            f"Ignoring --config {key}, which is not a key of ours." for key in self.ignored_keys
        ]
        plan = self.plan
        lines.append(
            f"Study: {plan.name} ({self.why}). {len(plan.runs)} runs; results in {plan.layout.root}"
        )
        return "\n".join(lines)

    def manifests(self, jobs: Iterable[str]) -> list[str]:
        """A job whose data must be supplied by hand is replaced by the job that asks for them."""
        needed = dict.fromkeys(self._stand_ins.get(job, job) for job in jobs)
        return [str(self.plan.layout.manifest(job)) for job in needed]

    def final_files(self) -> list[Path]:
        """The folders of tables and figures are left out, or Snakemake would empty them."""
        return [self.plan.layout.report, self.plan.layout.scores] if self.plan.redo is None else []

    def command(self, job: Job, in_conda: bool) -> str:
        # The conda environment holds calibrant's dependencies, and borrows calibrant from here.
        python = ["env", f"PYTHONPATH={PACKAGE.parent}", "python"] if in_conda else [sys.executable]
        # -P keeps the user's own files in the working folder from shadowing modules.
        words = [*python, "-P", "-m", "calibrant", "job", job.name]
        config = self.config.model_dump_json(exclude_defaults=True)
        words += [f"--study={self.file}", f"--config={config}"]
        # A failed download fails its job, so that SLURM gets none of the jobs that need the file.
        # A local Snakemake may stop at the first failure, and there those jobs cost only seconds.
        fetches = job.name.partition("/")[0] in FETCHING
        if self._under_slurm_profile and fetches and job.name not in self._stand_ins.values():
            words.append("--strict")
        return shlex.join(words)

    def requests(self, job: Job, attempt: int) -> dict[str, Any]:
        """Snakemake's resources. None leaves one to the profile, or else to the cluster."""
        (minutes, memory), retries = self.estimates.request(job), attempt - 1
        on_gpu = job.resources.device == "cuda"
        place = self.config.placement(on_gpu)
        return {
            "mem_mb": round(memory * MEMORY_GROWTH**retries),
            "runtime": self.config.within_limit(minutes * TIME_GROWTH**retries),
            "gpu": 1 if on_gpu else None,
            "gpu_model": self.config.slurm_gpu_type if on_gpu else None,
            "slurm_account": place["account"],
            "slurm_partition": place["partition"],
            "qos": place["qos"],
            "constraint": place["constraint"],
            "slurm_extra": WARNING_SIGNAL if job.name.startswith(CHECKPOINTED) else None,
        }

    def has_advanced(self, job: Job) -> bool:
        """Whether it has written a checkpoint or a record since this was last asked."""
        layout = self.plan.layout
        paths = [file(run.id) for run in job.runs for file in (layout.checkpoint, layout.record)]
        latest = max((path.stat().st_mtime_ns for path in paths if path.exists()), default=0)
        before, self._saved[job.name] = self._saved.get(job.name, 0), latest
        return latest > before

    @cached_property
    def stale_jobs(self) -> set[str]:
        """The jobs to do, even for causes that Snakemake cannot see, such as a deleted run."""
        layout, states = self.plan.layout, States(self.plan)
        return {
            job.name
            for job in self._jobs()
            if not manifest_holds(layout, job.name, job.fingerprint) or refusals(states, [job])
        }

    def conclude(self) -> bool:
        """Say where the report is and what it lacks. Returns whether it lacks nothing."""
        if self.plan.redo is None and self.plan.layout.manifest("report").exists():
            print(f"The report is {self.plan.layout.report.absolute()}", file=sys.stderr)
        return not self._name_missing_data()

    def report_what_is_finished(self) -> None:
        """After a failed job, make the report all the same, so that its tables show the gap."""
        if self.plan.redo is None and any(self.plan.layout.root.glob("runs/*")):
            job = Job("summary", (), Resources(), list)
            if subprocess.run(shlex.split(self.command(job, False)), check=False).returncode == 0:
                where = self.plan.layout.report.absolute()
                print(f"The report of what did finish is {where}", file=sys.stderr)
                self._name_missing_data()

    def prepare_folder(self, targets: Collection[str] = ()) -> None:
        """Lock it, leave a copy of the study, and discard the manifests that no longer hold."""
        if self.plan.redo is None:  # `calibrant rerun` holds the lock itself
            self._held.enter_context(study_lock(self.plan.layout))
            atexit.register(self._held.close)
        leave_copy(self.plan)
        # Snakemake would not remake a missing manifest for a target that lies further on.
        layout, outdated = self.plan.layout, set(self.stale_jobs)
        for job in self._jobs():
            if job.name in outdated or outdated.intersection(job.needs):
                outdated.add(job.name)
                layout.manifest(job.name).unlink(missing_ok=True)
        # Nor would it look past a file that is asked for by name, and is there.
        for name, file in {"score": layout.scores, "report": layout.report}.items():
            if name in outdated and str(file) in targets:
                file.unlink(missing_ok=True)

    def _jobs(self) -> list[Job]:
        """The plan's, each after those that it needs, and those of the exhibits made alone."""
        plan = self.plan
        alone = [f"exhibit/{name}" for name in plan.exhibits]
        made = [plan.job(name) for name in alone if plan.layout.manifest(name).exists()]
        return [*plan.jobs.values(), *made]

    def _name_missing_data(self) -> list[str]:
        if missing := refusals(States(self.plan), self.plan.batches.values()):
            print("Missing data sets or weights:", *missing, sep="\n  ", file=sys.stderr)
        return missing

    @cached_property
    def _stand_ins(self) -> dict[str, str]:
        return awaiting_files(self.plan)

"""Snakemake's SLURM executor, with its own way to submit and watch jobs replaced.

The plugin's loses its jobs when the controller is away, and fails those that a full queue refuses.
`make test-slurm` tries this one on a real cluster.
"""

import asyncio
import os
import shlex
import shutil
import subprocess
from collections import Counter
from collections.abc import AsyncIterator
from pathlib import Path
from threading import RLock
from types import SimpleNamespace
from typing import Any

import snakemake_executor_plugin_slurm as plugin
import snakemake_executor_plugin_slurm_jobstep as launcher
from snakemake_interface_common.exceptions import WorkflowError
from snakemake_interface_executor_plugins.executors.base import SubmittedJobInfo
from snakemake_interface_executor_plugins.registry import ExecutorPluginRegistry

from calibrant.pipeline import slurm
from calibrant.pipeline.wiring import Wiring
from calibrant.runtime.digest import digest
from calibrant.store.files import write_atomically
from calibrant.studies.jobs import Job

ORDINARY_WAITS = ("None", "Priority", "Resources")
FREE_NODE_FAILURES = 3  # of one job, which may itself be what brings its nodes down


def use_our_executor(wiring: Wiring) -> None:
    Executor.wiring = wiring
    ExecutorPluginRegistry().get_plugin("slurm").executor = Executor
    # The jobs' name is the same at every start, so that each can find those of the last.
    name = f"calibrant-{digest(str(wiring.plan.layout.root.resolve()))[:10]}"
    plugin.uuid = SimpleNamespace(uuid4=lambda: name)

    # Both executors clear SLURM's variables, of which this one says where the cluster is.
    kept = {key: value for key, value in os.environ.items() if key == "SLURM_CONF"}
    delete = plugin.delete_slurm_environment

    def delete_slurm_environment() -> None:
        delete()
        os.environ.update(kept)

    def popen(command: str, env: dict[str, str], **options: Any) -> Any:
        return subprocess.Popen(command, env=env | kept, **options)

    plugin.delete_slurm_environment = delete_slurm_environment
    launcher.subprocess = SimpleNamespace(**vars(subprocess) | {"Popen": popen})


class Executor(plugin.Executor):
    """A job that must wait, or start again through no fault of its own, is held and offered again.

    Snakemake takes a held job for a running one, so it spends no retry. `job` is Snakemake's.
    """

    wiring: Wiring

    def __init__(self, workflow: Any, logger: Any) -> None:
        if not shutil.which("sbatch"):
            raise WorkflowError("sbatch is not here. Use the login node of a SLURM cluster.")
        self.turn = RLock()  # between the scheduler's thread and the one that polls
        self.queue: dict[str, slurm.Queued] | None = None  # by id. None while SLURM is away.
        self.held: list[Any] = []
        self.full: set[tuple[str, ...]] = set()  # the places that have refused since the last poll
        self.cut_off: set[str | None] = set()  # the jobs that may have found SLURM away
        self.node_failures: Counter[str] = Counter()
        self.said: set[str] = set()
        self.has_looked = self.is_cancelled = False
        workflow.executor_settings.status_command = None  # or it advises on what we do not use
        with self.turn:
            super().__init__(workflow, logger)
            self._fallback_partition = ""  # or it would ask sinfo for what sbatch knows
            write_atomically(self.wiring.plan.layout.slurm_name, self.run_uuid)
            self._look()

    def run_jobs(self, jobs: list[Any]) -> None:
        for job in jobs:
            self.run_job_pre(job)
            self.run_job(job)

    def run_job(self, job: Any) -> None:
        place = tuple(job.resources.get(key) for key in ("slurm_partition", "qos"))
        with self.turn:
            if self.queue is None or self.is_cancelled:
                return self.held.append(job)
            # Before asking whether there is room, since such jobs may be what fills the queue.
            job_id = self._taken_over(job, self.queue)
            if not job_id and place in self.full:
                return self.held.append(job)
            try:
                job_id = job_id or self._submitted(job)
            except slurm.Refusal as refusal:
                if slurm.AWAY.search(str(refusal)):
                    self._lose_touch(refusal)
                elif slurm.FULL.search(str(refusal)):
                    self.full.add(place)
                    self._say_once("full", f"The queue is full, so jobs wait here ({refusal}).")
                else:
                    return self.report_job_error(SubmittedJobInfo(job), msg=f"{refusal}. ")
                return self.held.append(job)
            return self.report_job_submission(SubmittedJobInfo(job, job_id))

    async def check_active_jobs(self, active: list[SubmittedJobInfo]) -> AsyncIterator[Any]:
        # In a thread, since a job's command is made with an event loop of its own.
        for submitted in await asyncio.to_thread(self._poll, active):
            yield submitted

    async def sleep(self) -> None:
        for _ in range(self.executor_settings.init_seconds_before_status_checks):
            await asyncio.sleep(1 if self.wait else 0)

    def cancel_jobs(self, _: list[SubmittedJobInfo]) -> None:
        """By name, since that list is empty during a poll."""
        with self.turn:
            self.is_cancelled = True
            try:
                slurm.cancel(f"--name={self.run_uuid}")
            except slurm.Refusal as refusal:
                self.logger.warning(f"The jobs live on ({refusal}). A new start takes them over.")

    def _poll(self, active: list[SubmittedJobInfo]) -> list[SubmittedJobInfo]:
        """Those that are still out."""
        with self.turn:
            self._look()
            if self.queue is None:
                self.cut_off.update(submitted.external_jobid for submitted in active)
                return active
            still_out = []
            for submitted in active:
                queued = self.queue.get(str(submitted.external_jobid))
                if queued and queued.is_alive:
                    still_out.append(submitted)
                    self._explain_wait(queued)
                else:
                    self._conclude(submitted, queued.state if queued else "FORGOTTEN")
            self.full.clear()
            held, self.held = self.held, []
            for job in held:
                self.run_job(job)
            return still_out

    def _look(self) -> None:
        try:
            self.queue = {queued.id: queued for queued in slurm.queue(self.run_uuid)}
            if not self.has_looked:  # jobs of a killed Snakemake, of no use to this one
                wanted = {self._label(job) for job in self.dag.jobs if not job.is_local}
                unwanted = [each for each in self.queue.values() if each.comment not in wanted]
                slurm.cancel(*(each.id for each in unwanted if each.is_alive))
                self.has_looked = True
        except slurm.Refusal as refusal:
            return self._lose_touch(refusal)
        if "away" in self.said:
            self.said.remove("away")
            self.logger.warning("SLURM answers again.")
        return None

    def _taken_over(self, job: Any, queue: dict[str, slurm.Queued]) -> str | None:
        """It may be a killed Snakemake's, or one whose sbatch timed out but was heard."""
        label = self._label(job)
        for queued in queue.values():
            if queued.comment == label and queued.is_alive and queued.state != "COMPLETING":
                self.logger.info(f"{self._ours(job).name} goes on as SLURM's job {queued.id}.")
                self.cut_off.add(queued.id)  # since only the killed one knew what it had met
                return queued.id
        return None

    def _submitted(self, job: Any) -> str:
        plugin.validate_slurm_extra(job)
        name, asked, log = self._ours(job).name, job.resources, self._log(job, "%j")
        log.parent.mkdir(parents=True, exist_ok=True)
        self.wiring.plan.layout.manifest(name).unlink(missing_ok=True)  # so that one means success
        account = asked.get("slurm_account")
        general = {
            "run_uuid": self.run_uuid,
            "slurm_logfile": log,
            "comment_str": self._label(job),
            "account": f"--account={shlex.quote(str(account))}" if account else "",
            "partition": self.get_partition_arg(job),
            "workdir": self.workflow.workdir_init,
        }
        call = plugin.get_submit_command(job, general, self.executor_settings, self._failed_nodes)
        # The plugin refuses a type with a hyphen, such as a100-80gb.
        kind = asked.get("gpu_model")
        call += f" --gpus={kind}:{asked.get('gpu', 1)}" if kind else plugin.set_gres_string(job)
        minutes = slurm.within_partitions(asked["runtime"], str(asked.get("slurm_partition", "")))
        said = slurm.ask(*shlex.split(call), f"-t{minutes}", f"--wrap={self.format_job_exec(job)}")
        job_id = plugin.validate_or_get_slurm_job_id(said.strip().split(";")[0], said)
        self.logger.info(f"{name} is SLURM's job {job_id}.")
        return job_id

    def _conclude(self, submitted: SubmittedJobInfo, state: str) -> None:
        job, log = self._ours(submitted.job), self._log(submitted.job, submitted.external_jobid)
        self.wiring.estimates.learn(job.runs)
        has_manifest = self.wiring.plan.layout.manifest(job.name).exists()
        if state == "COMPLETED" or (state == "FORGOTTEN" and has_manifest):
            if not self.executor_settings.keep_successful_logs:
                log.unlink(missing_ok=True)
            self.report_job_success(submitted)
        elif self._is_blameless(job, state, submitted.external_jobid in self.cut_off):
            self.logger.info(f"{job.name} ended as {state}. It goes on in a new job, at no retry.")
            self.held.append(submitted.job)
        else:
            self.report_job_error(submitted, msg=f"It ended as {state}. ", aux_logs=[str(log)])

    def _is_blameless(self, job: Job, state: str, was_cut_off: bool) -> bool:
        has_advanced = self.wiring.has_advanced(job)
        if state in ("NODE_FAIL", "BOOT_FAIL"):
            self.node_failures[job.name] += not has_advanced
            return self.node_failures[job.name] <= FREE_NODE_FAILURES
        # A job that heeds a warning to end has FAILED, and so has one whose srun got no answer.
        if state in ("FAILED", "FORGOTTEN"):
            return has_advanced or was_cut_off
        return state == "PREEMPTED" or (state == "TIMEOUT" and has_advanced)

    def _explain_wait(self, queued: slurm.Queued) -> None:
        if queued.state == "PENDING" and queued.reason not in ORDINARY_WAITS:
            text = f"SLURM's job {queued.id} waits because of {queued.reason}, as others may."
            if slurm.HOPELESS.search(queued.reason):
                text += " It will never start. Press Ctrl-C, and check config.yaml's slurm_ keys."
            self._say_once(queued.reason, text)

    def _lose_touch(self, refusal: slurm.Refusal) -> None:
        self.queue = None
        self._say_once("away", f"SLURM does not answer, so the study waits for it ({refusal}).")

    def _say_once(self, subject: str, text: str) -> None:
        if subject not in self.said:
            self.said.add(subject)
            self.logger.warning(text)

    def _ours(self, job: Any) -> Job:
        return self.wiring.plan.job("/".join([job.name, *job.wildcards]))

    def _label(self, job: Any) -> str:
        return f"{self._ours(job).name} {self._ours(job).fingerprint[:8]}"

    def _log(self, job: Any, job_id: str | None) -> Path:
        return self.slurm_logdir / self._ours(job).name / f"{job_id}.log"

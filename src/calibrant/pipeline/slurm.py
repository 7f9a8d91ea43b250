"""What we ask SLURM, and what we mend in Snakemake's two SLURM executors.

The executors have no settings for these, so their functions are replaced. `make test-slurm`
tries each replacement on a real cluster.
"""

import os
import shlex
import shutil
import subprocess
from collections.abc import Callable
from functools import cache
from types import SimpleNamespace
from typing import Any

from calibrant.config.cluster import Cluster, minutes_of

INTERRUPTED = ("TIMEOUT", "FAILED", "NODE_FAIL")  # a job that heeds a warning to end has FAILED


def longest_minutes(cluster: Cluster, on_gpu: bool) -> int | None:
    """The most time that a job may ask for, by `config.yaml` and by its partitions."""
    limits = _partition_limits()
    names = (cluster.placement(on_gpu)["partition"] or "*").split(",")
    known = [minutes_of(cluster.slurm_time_limit or ""), *map(limits.get, names)]
    return min(filter(None, known), default=None)


@cache
def _partition_limits() -> dict[str, int | None]:
    """Minutes by name, and under "*" those of the default partition."""
    if not shutil.which("sinfo"):
        return {}
    command = ["sinfo", "--all", "--noheader", "--format=%P %l"]
    listing = subprocess.run(command, capture_output=True, text=True, check=False).stdout
    limits = {}
    for name, time in map(str.split, listing.splitlines()):
        limits[name.removesuffix("*")] = minutes_of(time)
        if name.endswith("*"):
            limits["*"] = minutes_of(time)
    return limits


def mend_executors(has_advanced: Callable[[str], bool]) -> None:
    """`has_advanced` says whether the job of that name has saved work since it was last asked."""
    import snakemake_executor_plugin_slurm as submitter
    import snakemake_executor_plugin_slurm_jobstep as launcher

    _resubmit_interrupted_jobs(submitter, has_advanced)
    _keep_slurm_conf(submitter, launcher)
    _allow_any_gpu_type(submitter)


def _resubmit_interrupted_jobs(submitter: Any, has_advanced: Callable[[str], bool]) -> None:
    """The executor would await a preempted job for ever, and spend a retry at each time limit."""
    query, report = submitter.query_job_status, submitter.Executor.report_job_error
    states: dict[str, str] = {}

    async def query_job_status(*arguments: Any) -> Any:
        found, seconds = await query(*arguments)
        states.update(found or {})
        ended = {job: "CANCELLED" for job in found or {} if found[job] == "PREEMPTED"}
        return found and found | ended, seconds

    def report_job_error(self: Any, submitted: Any, *arguments: Any, **options: Any) -> None:
        job, state = submitted.job, states.get(submitted.external_jobid)
        name = "/".join([job.name, *job.wildcards])
        if state == "PREEMPTED" or (state in INTERRUPTED and has_advanced(name)):
            self.logger.info(f"{name} ended as {state}. It goes on in a new job, at no retry.")
            job.attempt -= 1  # which Snakemake is about to add
        report(self, submitted, *arguments, **options)

    submitter.query_job_status = query_job_status
    submitter.Executor.report_job_error = report_job_error


def _keep_slurm_conf(submitter: Any, launcher: Any) -> None:
    """Both executors clear SLURM's variables, of which this one says where the cluster is."""
    kept = {name: value for name, value in os.environ.items() if name == "SLURM_CONF"}
    delete = submitter.delete_slurm_environment

    def delete_slurm_environment() -> None:
        delete()
        os.environ.update(kept)

    def popen(command: str, env: dict[str, str], **options: Any) -> Any:
        return subprocess.Popen(command, env=env | kept, **options)

    submitter.delete_slurm_environment = delete_slurm_environment
    launcher.subprocess = SimpleNamespace(**vars(subprocess) | {"Popen": popen})


def _allow_any_gpu_type(submitter: Any) -> None:
    """The executor refuses a type with a hyphen, such as a100-80gb."""
    usual = submitter.set_gres_string

    def set_gres_string(job: Any) -> str:
        kind, count = job.resources.get("gpu_model"), job.resources.get("gpu", 1)
        return f" --gpus={shlex.quote(f'{kind}:{count}')}" if kind else usual(job)

    submitter.set_gres_string = set_gres_string

# The study's plan, and the functions by which a rule looks its job up in it.

import sys

from snakemake.settings.types import DeploymentMethod

from calibrant.errors import InputError
from calibrant.pipeline.executor import use_our_executor
from calibrant.pipeline.inputs import check_inputs
from calibrant.pipeline.wiring import ON_LOGIN_NODE, Wiring
from calibrant.runtime.startup import collect_garbage_less
from calibrant.store.files import explaining_storage_faults
from calibrant.studies.runs import STAGES
from calibrant.studies.summaries import SUMMARIES

collect_garbage_less()
DRY_RUN = workflow.output_settings.dryrun

# slurm/config.yaml explains why the profile marks itself in this way.
ON_SLURM = "slurm_profile" in workflow.resource_settings.overwrite_resource_scopes

try:
    WIRING = Wiring(config, ON_SLURM)
    if workflow.is_main_process:
        print(WIRING.announcement(), file=sys.stderr)
        with explaining_storage_faults():
            check_inputs(WIRING.plan, WIRING.stale_jobs)
            if not DRY_RUN:
                WIRING.prepare_folder(targets=sys.argv)
            if ON_SLURM:
                WIRING.estimates.learn(WIRING.plan.runs.values())
except InputError as error:
    print(f"calibrant: {error}", file=sys.stderr)
    sys.exit(2)

use_our_executor(WIRING)
# With no cluster, where `nodes` is unset, the jobs would otherwise all take the one GPU at once.
if not workflow.resource_settings.nodes and "gpu" not in workflow.global_resources:
    workflow.register_resource("gpu", 1)

PLAN = WIRING.plan
LAYOUT = PLAN.layout
FINAL_FILES = {"score": [LAYOUT.scores], "report": [LAYOUT.report]}
ENVIRONMENT = "../../envs/environment.yaml"
IN_CONDA = DeploymentMethod.CONDA in workflow.deployment_settings.deployment_method


wildcard_constraints:
    batch=r"[\w.-]+",


def job(stage, wildcards):
    batch = wildcards.get("batch")
    return PLAN.job(f"{stage}/{batch}" if batch else stage)


def earlier_jobs(stage):
    return lambda wildcards: WIRING.manifests(job(stage, wildcards).needs)


def command(stage):
    # Snakemake does not track a parameter that takes `input`. If it tracked this one, a new
    # plug-in or another spelling of the study's path would send every job through the queue again.
    return lambda wildcards, input: WIRING.command(job(stage, wildcards), IN_CONDA)


def freshness(stage):
    # A dry run may not discard a stale manifest, so it shows the job by a changed parameter.
    return lambda wildcards: (
        "stale"
        if DRY_RUN and job(stage, wildcards).name in WIRING.stale_jobs
        else "current"
    )


def threads_of(stage):
    return lambda wildcards: job(stage, wildcards).resources.threads


def requests(stage):
    def request(name):
        return lambda wildcards, attempt: WIRING.requests(
            job(stage, wildcards), attempt
        )[name]

    return {name: request(name) for name in WIRING.request_names}

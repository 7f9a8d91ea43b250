# The study's plan, and the functions by which a rule looks its job up in it.

import sys

from snakemake.settings.types import DeploymentMethod

from calibrant.errors import InputError
from calibrant.pipeline.wiring import Wiring

try:
    # slurm/config.yaml explains why the profile marks itself in this way.
    WIRING = Wiring(
        config, "slurm_profile" in workflow.resource_settings.overwrite_resource_scopes
    )
    if workflow.is_main_process:
        print(WIRING.announcement(), file=sys.stderr)
        if not workflow.output_settings.dryrun:
            WIRING.discard_stale_manifests()
except InputError as error:
    print(f"calibrant: {error}", file=sys.stderr)
    sys.exit(2)

PLAN = WIRING.plan
LAYOUT = PLAN.layout
ENVIRONMENT = "../../envs/environment.yaml"
IN_CONDA = DeploymentMethod.CONDA in workflow.deployment_settings.deployment_method


wildcard_constraints:
    batch=r"[\w.-]+",


def job(stage, wildcards):
    batch = wildcards.get("batch")
    return PLAN.jobs[f"{stage}/{batch}" if batch else stage]


def earlier_jobs(stage):
    return lambda wildcards: WIRING.manifests(job(stage, wildcards).needs)


def command(stage):
    return lambda wildcards: WIRING.command(job(stage, wildcards), IN_CONDA)


def fingerprint(stage):
    return lambda wildcards: job(stage, wildcards).fingerprint


def threads_of(stage):
    return lambda wildcards: job(stage, wildcards).resources.threads


def requests(stage):
    def request(name):
        return lambda wildcards, attempt: WIRING.requests(
            job(stage, wildcards), attempt
        )[name]

    return {name: request(name) for name in WIRING.request_names}

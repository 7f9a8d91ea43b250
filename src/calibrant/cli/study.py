"""The commands of studies."""

import json
import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from calibrant.cli.options import (
    HERE,
    DataDir,
    Folder,
    Slurm,
    SnakemakeOptions,
    Study,
    Targets,
    require_dir,
)
from calibrant.errors import InputError, unknown
from calibrant.registry import KINDS

if TYPE_CHECKING:
    from calibrant.studies.plan import Plan


def opened_plan(
    study: str | None, folder: Path, data_dir: Path | None = None, slurm: bool = False
) -> "Plan":
    """The study that `run` would choose. The working folder becomes `folder`, as it does there."""
    from calibrant.pipeline.launch import command_line_config
    from calibrant.pipeline.wiring import Wiring

    given = command_line_config(study, data_dir)
    require_dir(folder)
    os.chdir(folder)
    wiring = Wiring(given, slurm)
    print(wiring.announcement(), file=sys.stderr)
    return wiring.plan


def run(
    study: Study = None,
    folder: Folder = HERE,
    data_dir: DataDir = None,
    slurm: Slurm = False,
    snakemake_options: SnakemakeOptions = None,
) -> None:
    """Run a study, or what is left of it, and write its report."""
    from calibrant.pipeline.launch import command_line_config, snakemake_command

    config = command_line_config(study, data_dir)
    command = snakemake_command(config, folder, slurm, snakemake_options or [])
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(
            f"{folder} cannot be made ({error.strerror}). Give another --dir."
        ) from None
    if not os.access(folder, os.W_OK):  # where Snakemake keeps its own files
        raise InputError(f"{folder.absolute()} is read-only. Give another --dir.")
    # Become Snakemake, so that Ctrl-C and other signals reach it directly.
    os.execv(command[0], command)


def fetch(
    targets: Targets = None,
    study: Study = None,
    folder: Folder = HERE,
    data_dir: DataDir = None,
    slurm: Slurm = False,
) -> None:
    """Download the data and weights that a study needs. It runs nothing."""
    from calibrant.audit.needs import fetch_files

    plan = opened_plan(study, folder, data_dir, slurm)
    runs = [run for job in plan.jobs_for(targets or []) for run in job.runs]
    missing = 0
    for name, refusal in fetch_files(plan, runs):
        print(f"{'missing' if refusal else 'ok':8}{name}{refusal and f': {refusal}'}", flush=True)
        missing += bool(refusal)
    raise typer.Exit(1 if missing else 0)


def list_registered(
    kind: Annotated[str, typer.Argument(metavar="KIND", help=", ".join(KINDS) + "; or a plural.")],
    as_json: Annotated[bool, typer.Option("--json", help="A list of {name, family}.")] = False,
    folder: Folder = HERE,
) -> None:
    """List the registered names of one kind. Those of plug-ins are included."""
    from calibrant.config.project import CONFIG_FILE, read_config
    from calibrant.registry.catalogue import Catalogue

    singulars = {name + ("es" if name.endswith("s") else "s"): name for name in KINDS}
    if kind not in (*KINDS, *singulars):
        raise unknown("kind", kind, singulars)
    plugins = [folder / plugin for plugin in read_config({}, folder / CONFIG_FILE).plugins]
    entries = Catalogue(plugins).entries(singulars.get(kind, kind))
    entries.sort(key=lambda entry: (entry.family, entry.name))
    if as_json:
        print(json.dumps([{"name": entry.name, "family": entry.family} for entry in entries]))
    else:
        width = max(len(entry.name) for entry in entries)
        print(*(f"{entry.name:{width}}  {entry.family}".rstrip() for entry in entries), sep="\n")


def job(
    name: str,
    study: Annotated[Path, typer.Option()],
    config: Annotated[str, typer.Option()],
    strict: Annotated[bool, typer.Option(help="Fail if a run is recorded as failed.")] = False,
) -> None:
    """Do one job. This is for the workflow's rules, and is not part of the public interface."""
    from calibrant.config.project import Config
    from calibrant.pipeline.execute import do_job, summarise
    from calibrant.pipeline.reuse import States
    from calibrant.runtime.progress import show_progress
    from calibrant.runtime.startup import keep_freed_memory
    from calibrant.studies.plan import Plan

    show_progress(f"[{name}] ")
    if name.startswith("train/"):
        keep_freed_memory()
    plan = Plan(study, Config.model_validate_json(config))
    if name == "summary":
        summarise(plan)
    else:
        do_job(plan, name)
    if strict and "failed" in map(States(plan).of, plan.job(name).runs):
        raise typer.Exit(1)

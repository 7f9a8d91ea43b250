"""The `calibrant` command. Each subcommand imports what it needs, so that `--help` is quick."""

import json
import logging
import os
import sys
import warnings
from pathlib import Path
from typing import Annotated

import typer

import calibrant
from calibrant.errors import InputError, unknown
from calibrant.registry import KINDS

app = typer.Typer(
    help=calibrant.__doc__,
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

Folder = Annotated[Path, typer.Option("--dir", help="The folder of config.yaml and results/.")]


@app.command()
def run(
    study: Annotated[
        str | None, typer.Option(metavar="NAME|FILE", help="quick, cpu, thesis, or a YAML file.")
    ] = None,
    folder: Folder = Path(),
    slurm: Annotated[bool, typer.Option("--slurm", help="Submit the jobs to SLURM.")] = False,
    snakemake_options: Annotated[
        list[str] | None, typer.Argument(metavar="OPTION", help="After --, for Snakemake.")
    ] = None,
) -> None:
    """Run a study, or what is left of it, and write its report."""
    from calibrant.pipeline.launch import snakemake_command

    command = snakemake_command(study, folder, slurm, snakemake_options or [])
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(
            f"{folder} cannot be made ({error.strerror}). Give another --dir."
        ) from None
    # Become Snakemake, so that Ctrl-C and other signals reach it directly.
    os.execv(command[0], command)


@app.command("list")
def list_registered(
    kind: Annotated[str, typer.Argument(metavar="KIND", help=", ".join(KINDS) + "; or a plural.")],
    as_json: Annotated[bool, typer.Option("--json", help="A list of {name, family}.")] = False,
    folder: Folder = Path(),
) -> None:
    """List the registered names of one kind, those of plug-ins included."""
    from calibrant.registry.catalogue import Catalogue
    from calibrant.studies.config import CONFIG_FILE, read_config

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


@app.command(hidden=True)
def job(
    name: str,
    study: Annotated[Path, typer.Option()],
    results: Annotated[Path, typer.Option()],
    plugin: Annotated[list[Path] | None, typer.Option()] = None,
) -> None:
    """Do one job. This is for the workflow's rules, and is not part of the public interface."""
    from calibrant.pipeline.execute import do_job
    from calibrant.progress import logger
    from calibrant.studies.plan import Plan

    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("[%(job)s] %(message)s", defaults={"job": name}))
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    # Importing GPyTorch warns of its own use of torch.jit, which no user can act on.
    warnings.filterwarnings("ignore", "`torch.jit.script` is deprecated")
    do_job(Plan(study, results, plugin or []), name)


def main() -> None:
    try:
        app(prog_name="calibrant")
    except InputError as error:
        print(f"calibrant: {error}", file=sys.stderr)
        sys.exit(2)

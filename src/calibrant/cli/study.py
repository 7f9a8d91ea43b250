"""The commands of studies."""

import json
import os
from pathlib import Path
from typing import Annotated

import typer

from calibrant.errors import InputError, unknown
from calibrant.registry import KINDS

Folder = Annotated[Path, typer.Option("--dir", help="The folder of config.yaml and results/.")]


def run(
    study: Annotated[
        str | None, typer.Option(metavar="NAME|FILE", help="quick, cpu, thesis, or a YAML file.")
    ] = None,
    folder: Folder = Path(),
    data_dir: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Files already downloaded, under the publishers' names."),
    ] = None,
    slurm: Annotated[bool, typer.Option("--slurm", help="Submit the jobs to SLURM.")] = False,
    snakemake_options: Annotated[
        list[str] | None, typer.Argument(metavar="OPTION", help="After --, for Snakemake.")
    ] = None,
) -> None:
    """Run a study, or what is left of it, and write its report."""
    from calibrant.pipeline.launch import snakemake_command

    command = snakemake_command(study, folder, data_dir, slurm, snakemake_options or [])
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(
            f"{folder} cannot be made ({error.strerror}). Give another --dir."
        ) from None
    # Become Snakemake, so that Ctrl-C and other signals reach it directly.
    os.execv(command[0], command)


def list_registered(
    kind: Annotated[str, typer.Argument(metavar="KIND", help=", ".join(KINDS) + "; or a plural.")],
    as_json: Annotated[bool, typer.Option("--json", help="A list of {name, family}.")] = False,
    folder: Folder = Path(),
) -> None:
    """List the registered names of one kind. Those of plug-ins are included."""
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


def job(
    name: str,
    study: Annotated[Path, typer.Option()],
    results: Annotated[Path, typer.Option()],
    plugin: Annotated[list[Path] | None, typer.Option()] = None,
    logits: Annotated[list[str] | None, typer.Option()] = None,
    table: Annotated[list[str] | None, typer.Option()] = None,
    data_dir: Annotated[Path | None, typer.Option()] = None,
) -> None:
    """Do one job. This is for the workflow's rules, and is not part of the public interface."""
    from calibrant.pipeline.execute import do_job
    from calibrant.progress import show_progress
    from calibrant.studies.plan import Plan
    from calibrant.studies.schema import LogitsFile, TableFile

    show_progress(f"[{name}] ")
    files = [LogitsFile.model_validate_json(text) for text in logits or []]
    tables = [TableFile.model_validate_json(text) for text in table or []]
    do_job(Plan(study, results, plugin or [], files, tables, data_dir), name)

"""The Snakemake command that runs the packaged workflow in any folder."""

import json
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from calibrant.config.project import shipped_studies, study_file, workflow_folder
from calibrant.errors import InputError


def snakemake_command(
    config: Mapping[str, str], folder: Path, slurm: bool, options: Sequence[str]
) -> list[str]:
    flags = {option.partition("=")[0] for option in options}
    if flags & {"--sdm", "--software-deployment-method", "--use-conda"}:
        raise InputError("jobs run in calibrant's own environment. For conda, use a checkout.")
    if flags & {"--config", "-C"}:
        raise InputError("Snakemake's --config would undo --study. Put those keys in config.yaml.")
    workflow = workflow_folder()
    command = [sys.executable, "-P", "-m", "snakemake", "--snakefile", str(workflow / "Snakefile")]
    if config:
        command += ["--config", *(f"{key}={_as_yaml(value)}" for key, value in config.items())]
    if slurm:
        command += ["--profile", str(workflow / "slurm")]
    else:
        command += ["--cores", "all", "--keep-going", "--rerun-incomplete"]
        if not {"-n", "--dry-run"} & flags:
            command += ["--quiet", "rules", "host"]
    return [*command, "--directory", str(folder), *options]


def command_line_config(study: str | None, data_dir: Path | None) -> dict[str, str]:
    """With absolute paths, since they were typed here and the work is done in another folder."""
    config = {}
    if study is not None:
        config["study"] = study if study in shipped_studies() else str(study_file(study).absolute())
    if data_dir is not None:
        config["data_dir"] = str(data_dir.expanduser().absolute())
    return config


def _as_yaml(path: str) -> str:
    """Snakemake strips a value's outer quotes and reads it as YAML. Spaces keep the quotes."""
    return f" {json.dumps(path, ensure_ascii=False)} " if set(path) & set("#:'\"") else path

"""The Snakemake command that runs the packaged workflow in any folder."""

import sys
from collections.abc import Sequence
from pathlib import Path

from calibrant.errors import InputError
from calibrant.studies.config import shipped_studies, study_file, workflow_folder


def snakemake_command(
    study: str | None, folder: Path, slurm: bool, options: Sequence[str]
) -> list[str]:
    flags = {option.partition("=")[0] for option in options}
    if flags & {"--sdm", "--software-deployment-method", "--use-conda"}:
        raise InputError("jobs run in calibrant's own environment. For conda, use a checkout.")
    if flags & {"--config", "-C"}:
        raise InputError("Snakemake's --config would undo --study. Put those keys in config.yaml.")
    workflow = workflow_folder()
    command = [sys.executable, "-P", "-m", "snakemake", "--snakefile", str(workflow / "Snakefile")]
    if study is not None:
        # Snakemake works in `folder`, but the path was typed here.
        chosen = study if study in shipped_studies() else study_file(study).absolute()
        command += ["--config", f"study={chosen}"]
    if slurm:
        command += ["--profile", str(workflow / "slurm")]
    else:
        command += ["--cores", "all", "--keep-going", "--rerun-incomplete"]
        if not {"-n", "--dry-run"} & flags:
            command += ["--quiet", "rules", "host"]
    return [*command, "--directory", str(folder), *options]

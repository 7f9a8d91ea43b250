"""The commands that look at a study without running it."""

import typer

from calibrant.cli.options import DataDir, Folder, Slurm, Study
from calibrant.cli.study import HERE, opened_plan


def doctor(
    study: Study = None, folder: Folder = HERE, data_dir: DataDir = None, slurm: Slurm = False
) -> None:
    """Check, in about a minute, that the data, the device and the cluster are usable."""
    from calibrant.audit.doctor import examine

    problems = 0
    for finding in examine(opened_plan(study, folder, data_dir, slurm), slurm):
        print(f"{finding.verdict:8}{finding.subject}: {finding.text}", flush=True)
        problems += finding.verdict == "problem"
    raise typer.Exit(1 if problems else 0)

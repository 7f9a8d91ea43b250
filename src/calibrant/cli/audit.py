"""The commands that look into a study, and those that amend one."""

import math
import sys
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from calibrant.cli.options import HERE, DataDir, Folder, Slurm, SnakemakeOptions, Study, Targets
from calibrant.cli.study import opened_plan
from calibrant.errors import InputError

if TYPE_CHECKING:
    from calibrant.report import grid
    from calibrant.studies.plan import Plan

Cell = Annotated[
    str, typer.Argument(metavar="CELL", help="The cell's id, from the report or a table's CSV.")
]
Everything = Annotated[bool, typer.Option("--all", help="List every run and file.")]


def doctor(
    study: Study = None, folder: Folder = HERE, data_dir: DataDir = None, slurm: Slurm = False
) -> None:
    """Check the data, the device and the cluster. It takes about a minute."""
    from calibrant.audit.doctor import examine

    problems = 0
    for verdict, subject, text in examine(opened_plan(study, folder, data_dir, slurm), slurm):
        print(f"{verdict:8}{subject}: {text}", flush=True)
        problems += verdict == "problem"
    raise typer.Exit(1 if problems else 0)


def plan(
    targets: Targets = None,
    study: Study = None,
    folder: Folder = HERE,
    data_dir: DataDir = None,
    slurm: Slurm = False,
    everything: Everything = False,
) -> None:
    """Show what would run, and why. It also lists missing data, and the rough cost."""
    from calibrant.audit.status import describe_plan

    print(describe_plan(opened_plan(study, folder, data_dir, slurm), everything, targets or []))


def status(study: Study = None, folder: Folder = HERE, everything: Everything = False) -> None:
    """Show how far a study has come. It lists the running jobs, and about how long is left."""
    from calibrant.audit.status import describe_status

    print(describe_status(_plan_of_results(study, folder), everything))


def report(study: Study = None, folder: Folder = HERE) -> None:
    """Make the tables, figures and report from whatever is finished. It fits nothing."""
    from calibrant.pipeline.execute import summarise

    study_plan = _unarchived(_plan_of_results(study, folder))
    summarise(study_plan)
    print(f"The report is {study_plan.layout.report.absolute()}")


def explain(
    cell: Cell,
    study: Study = None,
    folder: Folder = HERE,
    in_full: Annotated[
        bool, typer.Option("--all", help="Show every run's record, however many.")
    ] = False,
) -> None:
    """Show where a cell's value came from. It gives its runs, and the command that remakes it."""
    from calibrant.audit.explain import explanation

    print(explanation(_plan_of_results(study, folder), cell, study, folder, in_full))


def verify(study: Study = None, folder: Folder = HERE) -> None:
    """Check every checksum and every cell. Cells are recomputed from the stored predictions."""
    from calibrant.audit.verify import Verification

    verification = Verification(_with_results(_plan_of_results(study, folder)))
    kinds: Counter[str] = Counter()
    for fault in verification.faults():
        detail = f": {fault.detail}" if fault.detail else ""
        print(f"{fault.kind:9}{fault.subject}{detail}", flush=True)
        kinds[fault.kind] += 1
    for line in verification.scorer.states.other_versions():
        print(f"{'version':9}{line}")
    ending = ", ".join(f"{count} {kind}" for kind, count in kinds.items()) or "all is as recorded"
    print(
        f"Checked {verification.files} files and recomputed {verification.cells} cells: {ending}."
    )
    raise typer.Exit(1 if kinds else 0)


def rerun(
    cell: Cell,
    study: Study = None,
    folder: Folder = HERE,
    network: Annotated[
        bool, typer.Option("--network", help="Retrain the networks under the cell's runs too.")
    ] = False,
    data_dir: DataDir = None,
    slurm: Slurm = False,
    snakemake_options: SnakemakeOptions = None,
) -> None:
    """Fit one cell's runs again. It refreshes the tables, and shows the old value and the new."""
    from calibrant.audit.cells import present_cell, written_value
    from calibrant.pipeline.amend import refit, runs_to_refit
    from calibrant.pipeline.execute import summarise
    from calibrant.pipeline.locking import study_lock
    from calibrant.pipeline.score import Scorer
    from calibrant.studies.stored_study import archive_in

    if archive := archive_in(folder, study):
        from calibrant.audit.recompute import recompute

        _print_change(*recompute(archive, cell, folder, network))
        return
    study_plan = opened_plan(study, folder, data_dir, slurm)
    if study is None:  # with --study, a rerun may be the first work in that study
        _with_results(study_plan)
    runs = runs_to_refit(study_plan, present_cell(Scorer(study_plan), cell).runs, network)
    if not runs:
        raise InputError(f"{cell} has no runs. Choose a cell that this study measures.")
    print("Refitting:", *(run.id for run in runs), sep="\n  ", file=sys.stderr)
    if {"-n", "--dry-run"} & {*(snakemake_options or [])}:
        return
    with study_lock(study_plan.layout):
        old = written_value(study_plan, cell)
        if not refit(study_plan, runs, slurm, snakemake_options or []):
            raise typer.Exit(1)
        summarise(study_plan)
        _print_change(old, present_cell(Scorer(study_plan), cell))


def _print_change(old: float, new: "grid.Cell") -> None:
    before, after = ("none" if math.isnan(value) else repr(value) for value in (old, new.value))
    print(f"{new.id}\n  old     {before}\n  new     {after}, shown as {new.text}")
    if not math.isnan(change := new.value - old):
        print(f"  change  {change:+.3g}")


def keep(
    names: Annotated[
        list[str] | None,
        typer.Argument(metavar="NAME", help="Stages, methods, data sets or runs. By default all."),
    ] = None,
    note: Annotated[str, typer.Option(help="Why the change is harmless, for the records.")] = "",
    study: Study = None,
    folder: Folder = HERE,
) -> None:
    """Keep results whose code has changed harmlessly. Their records say that you did."""
    from calibrant.pipeline import amend
    from calibrant.pipeline.locking import study_lock

    study_plan = _with_results(_plan_of_results(study, folder))
    with study_lock(study_plan.layout):
        kept = Counter(run.stage for run in amend.keep(study_plan, names or [], note))
    said = ", ".join(f"{count} of {stage}" for stage, count in kept.items())
    print(f"Kept {kept.total()} runs: {said}." if kept else "None of those runs' code has changed.")


def _with_results(plan: "Plan") -> "Plan":
    if not plan.layout.root.is_dir():
        raise InputError(f"there are no results in {plan.layout.root}. Check --study and --dir.")
    return _unarchived(plan)


def _unarchived(plan: "Plan") -> "Plan":
    if plan.layout.is_archive:
        raise InputError(
            f"{plan.layout.root} is an archive, which has few predictions. Use `explain`, `status` "
            "or `rerun` on it, or make results of your own with another --study."
        )
    return plan


def _plan_of_results(study: str | None, folder: Path) -> "Plan":
    """The plan stored with results that were copied away from their study, or else its own."""
    from calibrant.studies.stored_study import copied_plan

    if copied := copied_plan(folder, study):
        where = f"{len(copied.runs)} runs; results in {copied.layout.root}"
        names = " and ".join(each.name for each in (*copied.others, copied))
        print(f"Study: {names} (found with its results). {where}", file=sys.stderr)
        return copied
    return opened_plan(study, folder)

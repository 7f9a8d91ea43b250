"""`rerun` in an archive: a cell made again from the networks' logits that it keeps."""

import shlex
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from calibrant.audit.cells import present_cell, written_value
from calibrant.config.project import CONFIG_FILE, read_config
from calibrant.errors import InputError
from calibrant.experiments.stages.calibrate import calibrate
from calibrant.experiments.stages.ensemble import average_members
from calibrant.pipeline.archive import HELD_OUT, ArchivedScorer
from calibrant.report.grid import Cell
from calibrant.runtime.progress import logger
from calibrant.studies.plan import Plan
from calibrant.studies.runs import Run
from calibrant.studies.stored_study import archived_plan


def recompute(archive: Path, cell_id: str, folder: Path, with_networks: bool) -> tuple[float, Cell]:
    """The archived value, and the cell as it comes out now. Nothing is written.

    The plug-ins of the config.yaml in `folder` have cells too.
    """
    plugins = read_config({}, folder / CONFIG_FILE).plugins
    plan = archived_plan(archive, [folder / plugin for plugin in plugins])
    archived = ArchivedScorer(plan)
    run_ids = present_cell(archived, cell_id).runs
    if not run_ids:
        raise InputError(f"{cell_id} has no runs. Choose a cell that this study measures.")
    if why := "it keeps no images" if with_networks else not_recomputable(plan, run_ids):
        raise InputError(
            f"{archive} is an archive, and {why}. Remake the cell from its data with: "
            + from_the_start(plan, cell_id, run_ids)
        )
    scorer = ArchivedScorer(plan, {key: _outputs(plan.runs[key], archived) for key in run_ids})
    scorer.states.trust(run_ids)
    return written_value(plan, cell_id), present_cell(scorer, cell_id)


def not_recomputable(plan: Plan, run_ids: Sequence[str]) -> str:
    """Why the kept logits do not suffice for those runs, or ""."""
    for run in map(plan.runs.__getitem__, run_ids):
        networks = run.inputs if run.stage in ("calibrate", "ensemble") else [run]
        if not all((plan.layout.run(each.id) / HELD_OUT).exists() for each in networks):
            return f"{run.id} needs more than the logits that it keeps"
        if run.stage == "calibrate" and _needs_training_rows(run):
            return f"{run.id} needs the training rows' logits, which it does not keep"
    return ""


def from_the_start(plan: Plan, cell_id: str, run_ids: Sequence[str]) -> str:
    """The command that remakes an archive's cell in a study of the user's own."""
    command = f"calibrant rerun {shlex.quote(cell_id)} --study {plan.study_of(run_ids[0])}"
    earlier = [source for key in run_ids for source in plan.runs[key].inputs]
    return f"{command} --network" if any(run.stage == "train" for run in earlier) else command


def _needs_training_rows(run: Run) -> bool:
    method = run.methods["method"]
    return method.settings.get("recipe") == "thesis" and method.name != "ts"


def _outputs(run: Run, archived: ArchivedScorer) -> Callable[[str], Any]:
    if run.stage == "train":
        return partial(archived.output, run)
    logger.info("refitting %s", run.id)
    networks = [archived.output(network, "logits.parquet") for network in run.inputs]
    if run.stage == "ensemble":
        return average_members(*networks).files.get
    method = run.methods["method"].bind(seed=run.seed, device="cpu")
    return calibrate(*networks, method=method).files.get

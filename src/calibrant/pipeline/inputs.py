"""A study's inputs: the user's own files, and the data sets and weights that it lacks."""

import pkgutil
import warnings
from collections.abc import Iterable

from calibrant.config.gp_models import require_suitable
from calibrant.datasets.raw_files import require_folder
from calibrant.errors import within
from calibrant.pipeline.reuse import States
from calibrant.studies.jobs import Job
from calibrant.studies.plan import Plan
from calibrant.studies.runs import FETCHING, STAGES, Run


def check_inputs(plan: Plan, stale_jobs: Iterable[str]) -> None:
    """A faulty file or folder is bad input, so it is refused before any job starts."""
    if plan.config.data_dir:
        require_folder(plan.config.data_dir)
    stale, states = {run for name in stale_jobs for run in plan.job(name).runs}, States(plan)
    tasks = {}
    for run in (run for run in plan.runs.values() if run.own_files):
        if run in stale and all(path.exists() for path in run.own_files):
            with warnings.catch_warnings(action="ignore"):  # its job records them
                read = pkgutil.resolve_name(STAGES[run.stage].function)(**run.options)
        else:
            read = states.record(run)
        tasks[run.id] = read and read.fitted.get("task")
    for run in plan.runs.values():
        if run.stage == "gp" and run.origin.id in tasks:
            with within("tables"):
                model, table = run.methods["method"].entry, run.origin
                require_suitable(model, table.label, tasks[table.id])


def refusals(states: States, jobs: Iterable[Job]) -> list[str]:
    """Why those jobs could not get a data set or weights. The next start tries them again."""
    records = {r.label: states.record(r) for job in jobs for r in job.runs if r.stage in FETCHING}
    return [f"{name}: {r.reason}" for name, r in records.items() if r and r.status == "failed"]


def awaiting_files(plan: Plan) -> dict[str, str]:
    """For each job that waits for a file to be supplied by hand, the job that asks for it."""
    jobs, states = plan.batches.values(), States(plan)
    asking = {run.id: job.name for job in jobs for run in job.runs if _lacks_a_file(states, run)}
    return {
        job.name: asking[job.runs[0].origin.id]
        for job in jobs
        if all(run.origin.id in asking for run in job.runs)
    }


def _lacks_a_file(states: States, run: Run) -> bool:
    if run.stage != "data" or ((record := states.record(run)) and record.status == "done"):
        return False
    from calibrant.datasets.inventory import whereabouts

    files = whereabouts(run.methods["dataset"].name, states.plan.config.data_dir)
    return any(file.state == "by hand" for file in files)

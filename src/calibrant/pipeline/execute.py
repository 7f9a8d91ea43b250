"""Doing a job: each of its runs is reused if it still holds, and otherwise computed and stored."""

import pkgutil
import traceback
from collections import defaultdict
from contextlib import ExitStack, suppress
from pathlib import Path

from calibrant.experiments.fit_table import SplitStack
from calibrant.pipeline.compute import do_run
from calibrant.pipeline.locking import job_lock, require_own_folder
from calibrant.pipeline.reuse import States, reusable_record
from calibrant.runtime.digest import digest
from calibrant.runtime.progress import logger
from calibrant.store.files import write_atomically
from calibrant.store.manifests import remove_outdated, write_manifest
from calibrant.store.records import Record
from calibrant.studies.jobs import Job
from calibrant.studies.plan import Plan
from calibrant.studies.runs import Run
from calibrant.studies.summaries import EXHIBIT, SUMMARIES


def do_job(plan: Plan, name: str) -> None:
    job = plan.job(name)
    fingerprint = job.fingerprint  # now, since the source may be edited while the job runs
    with job_lock(plan.layout, name):
        if job.runs:
            records = _do_runs(plan, job)
            _score_ahead(plan, job)
            return note_job(plan, job, records)
        if name in SUMMARIES:
            files = _summary(plan, name)
        else:
            files = pkgutil.resolve_name(EXHIBIT)(plan, name.partition("/")[2])
            logger.info("wrote %s", ", ".join(map(str, files)))
        return write_manifest(plan.layout, name, fingerprint, files, {})


def _do_runs(plan: Plan, job: Job) -> list[Record]:
    """A run that raises does not stop the others. The job fails once they are done."""
    layout, stacks = plan.layout, _stacks_of_splits(job)
    records: list[Record] = []
    errors: list[Exception] = []
    for number, run in enumerate(job.runs, 1):
        layout.crash(run.id).unlink(missing_ok=True)
        try:
            record, ending = _reused_or_done(plan, run, stacks.get(run.id))
        except Exception as error:
            errors.append(error)
            ending = " ".join(f"{type(error).__name__}: {error}".split())
            with suppress(OSError):  # as on the full disk that ended the run
                write_atomically(layout.crash(run.id), f"{traceback.format_exc()}\n{ending}\n")
            ending = f"CRASHED: {ending}"
        else:
            records.append(record)
        logger.info("run %d of %d, %s, %s", number, len(job.runs), run.label, ending)
    if errors:
        raise errors[0]
    return records


def _stacks_of_splits(job: Job) -> dict[str, SplitStack]:
    """By run id. Finished runs stay in their stack, or a resumed job would round differently."""
    alike = defaultdict(list)
    for run in (run for run in job.runs if run.stage == "gp"):
        alike[digest(run.settings | {"split": None})].append(run)
    stacks = [(runs, SplitStack([run.options["split"] for run in runs])) for runs in alike.values()]
    return {run.id: stack for runs, stack in stacks for run in runs}


def note_job(plan: Plan, job: Job, records: list[Record]) -> None:
    """Write the manifest of a job whose runs have these records."""
    files = [plan.layout.record(record.run_id) for record in records]
    files += [plan.layout.run(each.run_id) / name for each in records for name in each.outputs]
    sources = {path: sha256 for record in records for path, sha256 in record.sources.items()}
    write_manifest(plan.layout, job.name, job.fingerprint, files, sources)


def summarise(plan: Plan) -> None:
    """Make the scores, tables, figures and report from whatever is finished."""
    require_own_folder(plan.layout)
    with ExitStack() as turns:
        for name in SUMMARIES:  # a running study's summaries wait, and then replace these
            turns.enter_context(job_lock(plan.layout, name))
        states = States(plan)
        is_whole = all(states.of(run) in ("done", "failed") for run in plan.runs.values())
        for name in SUMMARIES:
            logger.info("making the %s", name.replace("score", "scores"))
            fingerprint = plan.jobs[name].fingerprint if is_whole else "incomplete"
            write_manifest(plan.layout, name, fingerprint, _summary(plan, name), {})


def _summary(plan: Plan, name: str) -> list[Path]:
    files = pkgutil.resolve_name(SUMMARIES[name][0])(plan)
    remove_outdated(plan.layout, name, files)  # or a figure whose runs have gone would stay
    return files


def _score_ahead(plan: Plan, job: Job) -> None:
    """Score the job's results on this node, so that the login node need not."""
    own = {run.id for run in job.runs}
    if results := [result for result in plan.results if result.run.id in own]:
        from calibrant.pipeline.score import Scorer

        with suppress(Exception):  # a faulty metric should fail the job `score`, not a fit
            Scorer(plan).rows(results)


def _reused_or_done(plan: Plan, run: Run, stack: SplitStack | None) -> tuple[Record, str]:
    """Its record, and how it ended."""
    path, replaced = plan.layout.record(run.id), (plan.redo or {}).get(run.id)
    is_to_replace = path.exists() and path.stat().st_mtime_ns == replaced
    record, ending = None if is_to_replace else reusable_record(plan, run), "is up to date"
    if record is None:
        record = do_run(plan, run, stack=stack)
        ending = f"took {record.seconds:.1f} s"
    return record, f"FAILED: {record.reason}" if record.status == "failed" else ending

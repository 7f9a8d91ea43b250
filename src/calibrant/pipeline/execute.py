"""Doing a job: each of its runs is reused if it still holds, and otherwise computed and stored."""

import inspect
import pkgutil
import time
import traceback
import warnings
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from calibrant.data.raw_files import Unavailable
from calibrant.errors import InputError, NumericalFailure
from calibrant.pipeline.reuse import States, inputs_of, reusable_record
from calibrant.pipeline.stages import Outcome
from calibrant.progress import logger
from calibrant.store.checkpoints import CheckpointFile
from calibrant.store.environment import describe_environment
from calibrant.store.files import checksum, write_atomically
from calibrant.store.manifests import write_manifest
from calibrant.store.outputs import read_output, write_output
from calibrant.store.records import Record, read_record, write_record
from calibrant.studies.jobs import Job
from calibrant.studies.plan import Plan
from calibrant.studies.runs import STAGES, Run, digest
from calibrant.studies.summaries import EXHIBIT, SUMMARIES


def do_job(plan: Plan, name: str) -> None:
    """A run that raises does not stop the others. The job fails once they are done."""
    job, layout = plan.job(name), plan.layout
    job.fingerprint  # noqa: B018, now, since the source may be edited while the job runs
    records: list[Record] = []
    errors: list[Exception] = []
    for number, run in enumerate(job.runs, 1):
        layout.crash(run.id).unlink(missing_ok=True)
        try:
            record, ending = _reused_or_done(plan, run)
        except Exception as error:
            errors.append(error)
            ending = " ".join(f"{type(error).__name__}: {error}".split())
            write_atomically(layout.crash(run.id), f"{traceback.format_exc()}\n{ending}\n")
            ending = f"CRASHED: {ending}"
        else:
            records.append(record)
        logger.info("run %d of %d, %s, %s", number, len(job.runs), run.label, ending)
    if errors:
        raise errors[0]
    if job.runs:
        _score_ahead(plan, job)
        return note_job(plan, job, records)
    if name in SUMMARIES:
        files = pkgutil.resolve_name(SUMMARIES[name][0])(plan)
    else:
        files = pkgutil.resolve_name(EXHIBIT)(plan, name.partition("/")[2])
        logger.info("wrote %s", ", ".join(map(str, files)))
    return write_manifest(layout, name, job.fingerprint, files, {})


def note_job(plan: Plan, job: Job, records: list[Record]) -> None:
    """Write the manifest of a job whose runs have these records."""
    names = [
        (record.run_id, name) for record in records for name in ["record.json", *record.outputs]
    ]
    files = [plan.layout.run(run_id) / name for run_id, name in names]
    sources = {path: sha256 for record in records for path, sha256 in record.sources.items()}
    write_manifest(plan.layout, job.name, job.fingerprint, files, sources)


def summarise(plan: Plan) -> None:
    """Make the scores, tables, figures and report from whatever is finished."""
    states = States(plan)
    is_whole = all(states.of(run) in ("done", "failed") for run in plan.runs.values())
    for outdated in [*plan.layout.figures.glob("*.png"), *plan.layout.figures.glob("*.pdf")]:
        outdated.unlink()  # or a figure whose runs have gone would stay
    for name, (function, _) in SUMMARIES.items():
        logger.info("making the %s", name.replace("score", "scores"))
        files = pkgutil.resolve_name(function)(plan)
        fingerprint = plan.jobs[name].fingerprint if is_whole else "incomplete"
        write_manifest(plan.layout, name, fingerprint, files, {})
        for stamp in plan.layout.root.glob(f"{name}/.snakemake_timestamp"):
            stamp.touch()  # or Snakemake would take the folder for older than the scores


def _score_ahead(plan: Plan, job: Job) -> None:
    """On this node, so that tables made on the login node find the scores already known."""
    own = {run.id for run in job.runs}
    if results := [result for result in plan.results if result.run.id in own]:
        from calibrant.pipeline.score import Scorer

        with suppress(Exception):  # a faulty metric is to fail the job that scores, and no fit
            Scorer(plan).rows(results)


def _reused_or_done(plan: Plan, run: Run) -> tuple[Record, str]:
    """Its record, and how it ended."""
    path, replaced = plan.layout.record(run.id), (plan.redo or {}).get(run.id)
    is_to_replace = path.exists() and path.stat().st_mtime_ns == replaced
    record, ending = None if is_to_replace else reusable_record(plan, run), "is up to date"
    if record is None:
        record = do_run(plan, run)
        ending = f"took {record.seconds:.1f} s"
    return record, f"FAILED: {record.reason}" if record.status == "failed" else ending


def do_run(plan: Plan, run: Run) -> Record:
    layout, device = plan.layout, plan.resources(run).device
    key = digest([run.id, plan.code_hash(run), inputs_of(layout, run)])
    interval = 60 * plan.resources(run).checkpoint_minutes
    checkpoints = CheckpointFile(layout.checkpoint(run.id), key, interval)
    compute, folder = _computation(plan, run, checkpoints), layout.run(run.id)
    started = time.perf_counter()
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            outcome = compute()
            for name, content in outcome.files.items():  # large images are decoded only now
                write_output(folder / name, content)
        except NumericalFailure as failure:
            outcome = Outcome({}, failure=str(failure))
        except Unavailable as refusal:
            if _has_fits(plan, run):  # which would fail in turn, and lose their predictions
                raise
            outcome = Outcome({}, failure=str(refusal))
    seconds = time.perf_counter() - started + checkpoints.earlier_seconds
    messages = Counter(str(warning.message) for warning in caught)
    for message in messages:
        logger.warning("%s: %s", run.label, message)

    record = Record(
        run_id=run.id,
        stage=run.stage,
        status="done" if outcome.failure is None else "failed",
        reason=outcome.failure,
        settings=run.settings,
        seed=run.seed,
        code_hash=plan.code_hash(run),
        inputs=inputs_of(layout, run),
        sources={str(path): checksum(path) for path in outcome.sources},
        outputs={name: checksum(folder / name) for name in outcome.files},
        fitted=outcome.fitted,
        warnings=dict(messages),
        device=device,
        seconds=round(seconds, 3),
        environment=describe_environment(),
    )
    # Last, so that a run killed before now is not taken for a finished one.
    write_record(layout.record(run.id), record)
    for outdated in [*folder.glob("*.parquet"), layout.checkpoint(run.id)]:
        if outdated.name not in record.outputs:
            outdated.unlink(missing_ok=True)
    return record


def _computation(plan: Plan, run: Run, checkpoints: CheckpointFile) -> Callable[[], Outcome]:
    """The stage with its arguments. Imports and reading happen here, outside the run's time."""
    layout, resources = plan.layout, plan.resources(run)
    device = resources.device
    records = {source.id: read_record(layout.record(source.id)) for source in run.inputs}
    for record in records.values():
        if record.status == "failed" and run.stage != "search":  # which chooses among the rest
            return partial(_fail, f"{record.run_id} failed: {record.reason}")

    def output_of(source: Run) -> Any:
        record = records[source.id]
        if record.status == "failed":
            return None
        return read_output(record.checked_output(layout.run(source.id), run.reads(source)))

    if device == "cuda":
        _require_gpu(run.label)
    supplied = {"seed": run.seed, "device": device, "data_dir": plan.config.data_dir}
    offered = {
        **(records[run.parent.id].fitted if run.parent else {}),
        **{role: choice.bind(**supplied) for role, choice in run.methods.items()},
        **{role: output_of(source) for role, source in run.aids.items()},
        **run.options,
        **supplied,
        "predictors": {choice.name: choice.bind(**supplied) for choice in run.predictors},
        "compiled": resources.compile,
        "checkpoints": checkpoints,
    }
    stage = pkgutil.resolve_name(STAGES[run.stage])
    taken = inspect.signature(stage).parameters
    inputs = map(output_of, [run.parent, *run.siblings] if run.parent else [])
    return partial(stage, *inputs, **{name: offered[name] for name in offered if name in taken})


def _has_fits(plan: Plan, source: Run) -> bool:
    fits = [run for run in plan.runs.values() if source.id in run.ancestry]
    return any(any(plan.layout.run(run.id).glob("*.parquet")) for run in fits)


def _fail(reason: str) -> Outcome:
    raise NumericalFailure(reason)


def _require_gpu(label: str) -> None:
    import torch

    if not torch.cuda.is_available():
        raise InputError(
            f"{label} is set to run on a GPU, and torch finds none here. Run it where there "
            "is one, or set `device: cpu` in the study's `resources`."
        )

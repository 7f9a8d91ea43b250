"""Doing a job: each of its runs is reused if it still holds, and otherwise computed and stored."""

import inspect
import pkgutil
import time
import warnings
from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path

from calibrant.data import Images, Table
from calibrant.data.raw_files import Unavailable
from calibrant.errors import InputError, NumericalFailure, unknown
from calibrant.pipeline.stages import Outcome
from calibrant.progress import logger
from calibrant.store.datasets import read_dataset, write_dataset
from calibrant.store.environment import describe_environment
from calibrant.store.files import checksum
from calibrant.store.formats import DamagedFile
from calibrant.store.layout import Layout
from calibrant.store.manifests import write_manifest
from calibrant.store.predictions import read_predictions, write_predictions
from calibrant.store.records import Record, read_record, write_record
from calibrant.studies.plan import SUMMARIES, Plan
from calibrant.studies.runs import HANDED_ON, STAGES, Run


def do_job(plan: Plan, name: str) -> None:
    if name not in plan.jobs:
        raise unknown("job", name, plan.jobs)
    job = plan.jobs[name]
    files: list[Path] = []
    sources: dict[str, str] = {}
    for number, run in enumerate(job.runs, 1):
        record = reusable_record(plan, run)
        ending = "is up to date"
        if record is None:
            record = do_run(plan, run)
            ending = f"took {record.seconds:.1f} s"
        if record.status == "failed":
            ending = f"FAILED: {record.reason}"
        logger.info("run %d of %d, %s, %s", number, len(job.runs), run.label, ending)
        folder = plan.layout.run(run.id)
        files += [plan.layout.record(run.id), *(folder / output for output in record.outputs)]
        sources |= record.sources
    if name in SUMMARIES:
        files += pkgutil.resolve_name(SUMMARIES[name][0])(plan)
    write_manifest(plan.layout, name, job.fingerprint, files, sources)


def reusable_record(plan: Plan, run: Run) -> Record | None:
    """The stored record, if the run's code, inputs and outputs match it. The id covers settings."""
    try:
        record = read_record(plan.layout.record(run.id))
        for name in record.outputs:
            record.checked_output(plan.layout.run(run.id), name)
    except DamagedFile:
        return None
    if run.stage == "data" and record.status == "failed":  # its file may have come since
        return None
    same = record.code_hash == plan.code_hash(run) and record.inputs == _inputs(plan.layout, run)
    edited = any(Path(p).exists() and checksum(Path(p)) != was for p, was in record.sources.items())
    return record if same and not edited else None


def do_run(plan: Plan, run: Run) -> Record:
    layout, device = plan.layout, plan.resources(run).device
    compute = _computation(plan, run, device)
    reason = None
    started = time.perf_counter()
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            outcome = compute()
        except NumericalFailure as failure:
            outcome, reason = Outcome({}), str(failure)
        except Unavailable as refusal:
            if _has_fits(plan, run):  # which would fail in turn, and lose their predictions
                raise
            outcome, reason = Outcome({}), str(refusal)
    seconds = time.perf_counter() - started
    messages = Counter(str(warning.message) for warning in caught)
    for message in messages:
        logger.warning("%s: %s", run.label, message)

    folder = layout.run(run.id)
    for name, content in outcome.files.items():
        if isinstance(content, Images | Table):
            write_dataset(folder / name, content)
        else:
            write_predictions(folder / name, content)
    record = Record(
        run_id=run.id,
        stage=run.stage,
        status="done" if reason is None else "failed",
        reason=reason,
        settings=run.settings,
        seed=run.seed,
        code_hash=plan.code_hash(run),
        inputs=_inputs(layout, run),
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
    for outdated in {path.name for path in folder.glob("*.parquet")} - set(record.outputs):
        (folder / outdated).unlink()
    return record


def _computation(plan: Plan, run: Run, device: str) -> Callable[[], Outcome]:
    """The stage with its arguments. Imports and reading happen here, outside the run's time."""
    layout, inputs, found = plan.layout, [], {}
    if run.parent:
        parent = read_record(layout.record(run.parent.id))
        if parent.status == "failed":
            return partial(_fail, f"{parent.run_id} failed: {parent.reason}")
        found = parent.fitted  # which a stage may take as arguments
        path = parent.checked_output(layout.run(parent.run_id), HANDED_ON[parent.stage])
        inputs.append(read_predictions(path) if path.suffix == ".parquet" else read_dataset(path))
    if device == "cuda":
        _require_gpu(run)
    supplied = {"seed": run.seed, "device": device, "data_dir": plan.data_dir}
    predictors = {choice.name: choice.bind(**supplied) for choice in run.predictors}
    methods = {role: choice.bind(**supplied) for role, choice in run.methods.items()}
    offered = found | methods | run.options | supplied | {"predictors": predictors}
    stage = pkgutil.resolve_name(STAGES[run.stage])
    taken = inspect.signature(stage).parameters
    return partial(stage, *inputs, **{name: offered[name] for name in offered if name in taken})


def _has_fits(plan: Plan, data: Run) -> bool:
    fits = [run for run in plan.runs.values() if run.origin.id == data.id]
    return any(any(plan.layout.run(run.id).glob("*.parquet")) for run in fits)


def _inputs(layout: Layout, run: Run) -> dict[str, str]:
    if run.parent is None:
        return {}
    parent = read_record(layout.record(run.parent.id))
    name = HANDED_ON[parent.stage]
    return {f"{parent.run_id}/{name}": parent.outputs[name]} if parent.status == "done" else {}


def _fail(reason: str) -> Outcome:
    raise NumericalFailure(reason)


def _require_gpu(run: Run) -> None:
    import torch

    if not torch.cuda.is_available():
        raise InputError(
            f"{run.label} is set to run on a GPU, and torch finds none here. Run it where there "
            "is one, or set `device: cpu` in the study's `resources`."
        )

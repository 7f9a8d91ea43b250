"""Doing one run: its stage is given what it takes, and its outputs and record are stored."""

import pkgutil
from collections.abc import Callable
from functools import partial
from typing import Any

from calibrant.datasets.raw_files import Unavailable
from calibrant.errors import InputError, NumericalFailure
from calibrant.experiments.attempt import attempt
from calibrant.experiments.fit_table import SplitStack
from calibrant.experiments.stages import Outcome
from calibrant.pipeline.reuse import inputs_of
from calibrant.runtime.digest import digest
from calibrant.runtime.gpu import gpu_fault
from calibrant.runtime.progress import logger
from calibrant.store.checkpoints import CheckpointFile
from calibrant.store.environment import describe_environment
from calibrant.store.files import checksum
from calibrant.store.outputs import read_output, write_output
from calibrant.store.records import Record, read_record, write_record
from calibrant.studies.plan import Plan
from calibrant.studies.runs import STAGES, WEIGHTS, Run


def do_run(plan: Plan, run: Run, stack: SplitStack | None = None) -> Record:
    layout, device = plan.layout, plan.resources(run).device
    key = digest([run.id, plan.code_hash(run), inputs_of(layout, run)])
    interval = 60 * plan.resources(run).checkpoint_minutes
    checkpoints = CheckpointFile(layout.checkpoint(run.id), key, interval)
    compute = _computation(plan, run, checkpoints=checkpoints, stack=stack)
    folder = layout.run(run.id)

    def compute_and_store() -> Outcome:
        try:
            outcome = compute()
            if run.stage == "train" and not plan.keeps_weights(run):
                outcome.files.pop(WEIGHTS, None)
            for name, content in outcome.files.items():  # large images are decoded only now
                write_output(folder / name, content)
        except Unavailable as refusal:
            if _has_fits(plan, run):  # which would fail in turn, and lose their predictions
                raise
            return Outcome({}, failure=str(refusal))
        return outcome

    tried = attempt(compute_and_store)
    outcome = tried.value or Outcome({}, failure=tried.failure)
    for message in tried.warnings:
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
        warnings=tried.warnings,
        device=device,
        seconds=round(tried.seconds + checkpoints.earlier_seconds, 3),
        environment=describe_environment(device),
    )
    # Last, so that a run killed before now is not taken for a finished one.
    write_record(layout.record(run.id), record)
    for outdated in [*folder.glob("*.parquet"), folder / WEIGHTS, layout.checkpoint(run.id)]:
        if outdated.name not in record.outputs:
            outdated.unlink(missing_ok=True)
    return record


def _computation(plan: Plan, run: Run, **extras: Any) -> Callable[[], Outcome]:
    """The stage with its arguments. Imports and reading happen here, outside the run's time."""
    layout, resources = plan.layout, plan.resources(run)
    device = resources.device
    records = {source.id: read_record(layout.record(source.id)) for source in run.inputs}
    for record in records.values():
        if record.status == "failed" and run.stage != "search":  # which chooses among the rest
            return partial(_fail, f"{record.run_id} failed: {record.reason}")
    for source in run.inputs:
        record, name = records[source.id], run.reads(source)
        if record.status == "done" and name not in record.outputs:
            remedy = record.fitted.get(
                "not_saved", "Make it again: `calibrant rerun CELL --network`."
            )
            return partial(_fail, f"{source.id} kept no {name}. {remedy}")

    def output_of(source: Run) -> Any:
        record = records[source.id]
        if record.status == "failed":
            return None
        return read_output(record.checked_output(layout.run(source.id), run.reads(source)))

    if device == "cuda" and (fault := gpu_fault()):
        raise InputError(f"{run.label} is set to run on a GPU, but {fault}")
    supplied = {"seed": run.seed, "device": device, "data_dir": plan.config.data_dir}
    context = {
        **supplied,
        **extras,
        "masks": records[run.parent.id].fitted.get("masks", True) if run.parent else True,
        "predictors": {choice.name: choice.bind(**supplied) for choice in run.predictors},
        "compiled": resources.compile,
        "pretrained": run.aids["weights"].label if "weights" in run.aids else "",
    }
    # Before any output is read, since a saved plug-in must have been imported.
    methods = {role: choice.bind(**supplied) for role, choice in run.methods.items()}
    stage = STAGES[run.stage]
    return partial(
        pkgutil.resolve_name(stage.function),
        *map(output_of, [run.parent, *run.siblings] if run.parent else []),
        **methods,
        **{role: output_of(source) for role, source in run.aids.items()},
        **run.options | {name: context[name] for name in stage.context},
    )


def _has_fits(plan: Plan, source: Run) -> bool:
    fits = [run for run in plan.runs.values() if source.id in run.ancestry]
    return any(any(plan.layout.run(run.id).glob("*.parquet")) for run in fits)


def _fail(reason: str) -> Outcome:
    raise NumericalFailure(reason)

"""Amending a study by hand: refitting a cell's runs, or keeping runs whose code changed."""

import json
import secrets
import subprocess
from collections.abc import Collection, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from calibrant.errors import InputError, unknown
from calibrant.pipeline.execute import note_job
from calibrant.pipeline.launch import snakemake_command
from calibrant.pipeline.reuse import States
from calibrant.runtime.progress import logger
from calibrant.store.files import write_atomically
from calibrant.store.records import Record, write_record
from calibrant.studies.plan import RERUN, Plan
from calibrant.studies.runs import FETCHING, Run


def runs_to_refit(plan: Plan, run_ids: Sequence[str], with_networks: bool) -> list[Run]:
    """Those runs, their networks if asked, and any reading of files that they still need."""
    states, own = States(plan), set(run_ids)
    every = {key: run for run_id in run_ids for key, run in plan.runs[run_id].ancestry.items()}
    sources = [every[key].parent for key in own] + [s for key in own for s in every[key].siblings]
    networks = {step.id for source in sources if source for step in source.lineage[1:]}
    chosen = []
    for run in every.values():
        state = states.of(run)
        before = [step for step in run.ancestry.values() if step.stage in FETCHING]
        lacked_a_file = any(states.of(step) == "failed" for step in before)
        is_absent = state not in ("done", "failed") or lacked_a_file
        is_asked_for = run.id in own or (with_networks and run.id in networks)
        if is_asked_for or (is_absent and (with_networks or run.parent is None)):
            chosen.append(run)
        elif is_absent:
            raise InputError(
                f"the cell rests on {run.id}, and {states.why(run)}. Add --network to train that "
                "too or, after a harmless change of code, use `calibrant keep`."
            )
    return chosen


def refit(plan: Plan, runs: Sequence[Run], slurm: bool, options: Sequence[str]) -> bool:
    """Through Snakemake, in jobs of their own. Each old result stays until its new one is there."""
    layout, token = plan.layout, secrets.token_hex(4)
    records = {run.id: layout.record(run.id) for run in runs}
    times = {key: path.stat().st_mtime_ns if path.exists() else 0 for key, path in records.items()}
    request = layout.root / f"{RERUN}{token}.json"
    write_atomically(request, json.dumps(times))
    config = {"study": str(plan.file.absolute()), "rerun_request": str(request.absolute())}
    if plan.config.data_dir:
        config["data_dir"] = str(plan.config.data_dir)
    try:
        command = snakemake_command(config, Path(), slurm, options)
        return subprocess.run(command, check=False).returncode == 0
    finally:
        for folder in ("", "jobs/*/"):  # also what any killed rerun has left
            for path in layout.root.glob(f"{folder}{RERUN}*.json"):
                path.unlink()
        _renew_manifests(plan, times)


def keep(plan: Plan, names: Sequence[str], note: str) -> list[Run]:
    """Take runs whose code has changed for current ones, and say so in their records.

    Args:
        names: Stages, methods, data sets or run ids. A run is kept if it has any. None means all.
    """
    states, kept = States(plan), []
    valid = {name for run in plan.runs.values() for name in _names_of(run)}
    if wrong := set(names) - valid:
        raise unknown("stage, method, data set or run", min(wrong), valid - plan.runs.keys())
    for run in plan.runs.values():
        record, code_hash = states.record(run), plan.code_hash(run)
        if record and record.code_hash != code_hash and (not names or _names_of(run) & {*names}):
            if has_other_defaults(run, record):
                logger.warning("%s is not kept, since a default that it used has changed", run.id)
                continue
            when = datetime.now(UTC).isoformat(timespec="seconds")
            entry = {"when": when, "code_hash": record.code_hash, "note": note}
            record = replace(record, code_hash=code_hash, kept=[*record.kept, entry])
            write_record(plan.layout.record(run.id), record)
            kept.append(run)
    _renew_manifests(plan, {run.id for run in kept})
    return kept


def has_other_defaults(run: Run, record: Record) -> bool:
    """A setting that the method has gained since does not count."""
    return any(
        record.settings.get(role, {}).get(key, value) != value
        for role, choice in run.methods.items()
        for key, value in choice.settings.items()
    )


def _names_of(run: Run) -> set[str]:
    choices = [*run.methods.values(), *run.predictors]
    return {run.id, run.stage, run.origin.label, *(choice.name for choice in choices)}


def _renew_manifests(plan: Plan, changed: Collection[str]) -> None:
    """Rewrite, in order, those of these runs' jobs and of later jobs, so none is run again."""
    states = States(plan)
    renewed: set[str] = set()
    for job in plan.batches.values():
        if any(run.id in changed for run in job.runs) or renewed.intersection(job.needs):
            renewed.add(job.name)
            current = [run for run in job.runs if states.of(run) in ("done", "failed")]
            records = [r for r in map(states.record, current) if r]
            if len(records) == len(job.runs):
                note_job(plan, job, records)
            else:
                plan.layout.manifest(job.name).unlink(missing_ok=True)

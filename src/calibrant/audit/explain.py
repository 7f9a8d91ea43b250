"""`explain`: a cell's value, and every run behind it back to the raw files."""

import json
import shlex
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from calibrant.audit.cells import written_cell
from calibrant.audit.recompute import from_the_start, not_recomputable
from calibrant.errors import InputError
from calibrant.pipeline.reuse import States
from calibrant.report.grid import REHEARSAL
from calibrant.runtime.text import printable
from calibrant.store.records import Record
from calibrant.store.scores import read_scores
from calibrant.studies.plan import Plan
from calibrant.studies.runs import Run

MOST_RUNS = 10  # whose records are shown unasked


def explanation(
    plan: Plan, cell_id: str, study: str | None = None, folder: Path = Path(), in_full: bool = False
) -> str:
    """`study` and `folder` are the options as the user typed them."""
    cell, states = written_cell(plan, cell_id).dropna(), States(plan)
    run_ids = list(dict.fromkeys(str(cell.get("run_ids", "")).split()))
    if not plan.runs.keys() >= set(run_ids):
        raise InputError("the study has changed since that table was made. Run `calibrant report`.")
    every = {key: run for run_id in run_ids for key, run in plan.runs[run_id].ancestry.items()}
    earlier = [run for run in reversed(every.values()) if run.id not in run_ids]
    lines = [REHEARSAL] if plan.is_rehearsal else []
    if stale := next((run for run in every.values() if states.of(run) == "stale"), None):
        lines.append(f"STALE: this value rests on {stale.id}, and {states.why(stale)}.")
    lines += _summary(cell_id, cell)
    if len(run_ids) > MOST_RUNS and not in_full:
        lines += _in_brief([every[run_id] for run_id in run_ids], states)
    elif run_ids:
        scores = _test_scores(plan, cell["metric"])
        lines += ["", "Its runs:"]
        for run_id in run_ids:
            lines += _described(every[run_id], states, scores.get(run_id, ""))
        if earlier:
            lines += ["", "They rest on:"]
        lines += [line for run in earlier for line in _described(run, states)]
    if run_ids:
        lines += ["", "To remake it:", f"  {_command(plan, cell_id, run_ids, study, folder)}"]
    return printable("\n".join(lines))


def _command(plan: Plan, cell_id: str, run_ids: list[str], study: str | None, folder: Path) -> str:
    words = ["calibrant", "rerun", shlex.quote(cell_id)]
    if plan.layout.is_archive and not_recomputable(plan, run_ids):
        return from_the_start(plan, cell_id, run_ids)
    if study:
        words += ["--study", shlex.quote(study)]
    elif folder == Path() or plan.study_argument == plan.name:  # else that folder's config names it
        words += ["--study", plan.study_argument]
    if folder != Path():
        words += ["--dir", shlex.quote(str(folder))]
    return " ".join(words)


def _test_scores(plan: Plan, metric: str) -> dict[str, str]:
    """In words, by run, from any score file. A run may have those of several methods."""
    if not plan.layout.scores.exists():
        return {}
    scores = read_scores(plan.layout.scores).query("metric == @metric and status == 'done'")
    said = defaultdict(list)
    for row in scores.itertuples():
        said[row.run_id].append(f"test {metric} of {row.method} = {row.value!r}")
    return {run_id: "; ".join(each) for run_id, each in said.items()}


def _summary(cell_id: str, cell: pd.Series) -> Iterator[str]:
    yield f"{cell_id} = {cell['value']}" if "value" in cell else f"{cell_id} has no value"
    yield f"  {cell['metric']}: {cell['aggregation']}. Units are fractions, nats or the target's."
    if "stderr" in cell:
        yield f"  standard error {float(cell['stderr']):.6g}"
    if "low" in cell:
        yield f"  interval [{float(cell['low']):.6g}, {float(cell['high']):.6g}]"
    if int(cell["failed"]) or int(cell["waiting"]):
        yield f"  of {cell['runs']} runs, {cell['failed']} failed and {cell['waiting']} had not run"
    if "published" in cell:
        compared = f", difference {float(cell['difference']):+.6g}" if "difference" in cell else ""
        caveat = f", not comparable: {cell['not_comparable']}" if "not_comparable" in cell else ""
        yield f"  published {float(cell['published']):.6g}{compared}{caveat}"


def _in_brief(runs: list[Run], states: States) -> Iterator[str]:
    by_dataset: dict[str, Counter[str]] = defaultdict(Counter)
    for run in runs:
        by_dataset[run.origin.label][states.of(run)] += 1
        if (record := states.record(run)) and record.warnings:
            by_dataset[run.origin.label]["with a warning"] += 1
    yield from ("", f"Its {len(runs)} runs, whose records --all shows:")
    for dataset, counts in by_dataset.items():
        yield f"  {dataset}: {', '.join(f'{count} {state}' for state, count in counts.items())}"


def _described(run: Run, states: States, score: str = "") -> Iterator[str]:
    why, record = states.why(run), states.record(run)
    yield f"  {run.id}: {states.of(run)}" + (f", since {why}" if why else "")
    facts = [("score", score), ("settings", _flat(run.settings | {"parent": None}))]
    if record:
        facts += _recorded(record, record.code_hash == states.plan.code_hash(run))
    for name, text in facts:
        if text:
            yield f"    {name:9}{text}"


def _recorded(record: Record, is_current: bool) -> Iterator[tuple[str, str]]:
    where = record.environment
    yield "seed", str(record.seed)
    yield "fitted", _flat(record.fitted)
    yield from (("warning", message) for message in record.warnings)
    yield "ran", " on ".join(where[key] for key in ("finished", "host") if key in where)
    yield "took", f"{record.seconds} s on {record.device}"
    edited = ", with uncommitted edits" if where.get("git_dirty") else ""
    edited += "" if is_current else ". It has changed since."
    yield "code", f"{record.code_hash[:16]}, of commit {where.get('git_commit')}{edited}"
    for kept in record.kept:
        yield "kept", f"on {kept['when']}, from the code {kept['code_hash'][:16]}: {kept['note']}"
    files = {"wrote": record.outputs, "read": record.inputs, "raw file": record.sources}
    for name, checksums in files.items():
        yield from ((name, f"{path}  sha256 {sha256}") for path, sha256 in checksums.items())


def _flat(settings: dict[str, Any]) -> str:
    def text(value: Any) -> str:
        if not isinstance(value, dict):
            return json.dumps(value, ensure_ascii=False)
        return f"{value.get('name', '')}({_flat(value | {'name': None})})"

    return ", ".join(f"{key}={text(value)}" for key, value in settings.items() if value is not None)

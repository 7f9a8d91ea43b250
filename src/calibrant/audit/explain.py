"""`explain`: a cell's value, and every run behind it back to the raw files."""

import json
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from calibrant.audit.cells import written_cell
from calibrant.errors import InputError
from calibrant.pipeline.reuse import States
from calibrant.report.grid import REHEARSAL
from calibrant.studies.plan import Plan
from calibrant.studies.runs import Run


def explanation(plan: Plan, cell_id: str, study: str | None = None, folder: Path = Path()) -> str:
    """`study` and `folder` are the options as the user typed them."""
    cell, states = written_cell(plan, cell_id).dropna(), States(plan)
    run_ids = list(dict.fromkeys(str(cell.get("run_ids", "")).split()))
    if not plan.runs.keys() >= set(run_ids):
        raise InputError("the study has changed since that table was made. Run `calibrant report`.")
    every = {key: run for run_id in run_ids for key, run in plan.runs[run_id].ancestry.items()}
    earlier = [run for run in reversed(every.values()) if run.id not in run_ids]
    lines = [REHEARSAL] * plan.is_rehearsal + list(_summary(cell_id, cell))
    for heading, runs in {
        "Its runs": [every[key] for key in run_ids],
        "They rest on": earlier,
    }.items():
        lines += ["", f"{heading}:"] * bool(runs)
        lines += [line for run in runs for line in _described(run, states)]
    chosen = shlex.quote(study) if study else plan.study_argument
    options = [] if folder != Path() and not study and chosen != plan.name else ["--study", chosen]
    options += ["--dir", shlex.quote(str(folder))] * (folder != Path())
    command = " ".join(["calibrant rerun", shlex.quote(cell_id), *options])
    return "\n".join(lines + ["", "To remake it:", f"  {command}"] * bool(run_ids))


def _summary(cell_id: str, cell: pd.Series) -> Iterator[str]:
    yield f"{cell_id} = {cell['value']}" if "value" in cell else f"{cell_id} has no value"
    yield f"  {cell['metric']}: {cell['aggregation']}. Units are fractions, nats or the target's."
    if "stderr" in cell:
        yield f"  standard error {float(cell['stderr']):.6g}"
    if "low" in cell:
        yield f"  95% interval [{float(cell['low']):.6g}, {float(cell['high']):.6g}]"
    if int(cell["failed"]) or int(cell["waiting"]):
        yield f"  of {cell['runs']} runs, {cell['failed']} failed and {cell['waiting']} had not run"
    if "published" in cell:
        compared = f", difference {float(cell['difference']):+.6g}" if "difference" in cell else ""
        caveat = f", not comparable: {cell['not_comparable']}" if "not_comparable" in cell else ""
        yield f"  published {float(cell['published']):.6g}{compared}{caveat}"


def _described(run: Run, states: States) -> Iterator[str]:
    why, record = states.why(run), states.record(run)
    yield f"  {run.id}: {states.of(run)}" + (f", since {why}" if why else "")
    facts: list[tuple[str, str]] = [("settings", _flat(run.settings | {"parent": None}))]
    if record:
        where = record.environment
        commit = (
            f"{where.get('git_commit') or 'unknown'}{', edited' * bool(where.get('git_dirty'))}"
        )
        facts += [
            ("seed", str(record.seed)),
            ("fitted", _flat(record.fitted)),
            *(("warning", message) for message in record.warnings),
            ("ran", f"{where.get('finished')} on {where.get('host')}"),
            ("took", f"{record.seconds} s on {record.device}"),
            ("code", f"{record.code_hash[:16]}, of commit {commit}"),
            *(
                (
                    "kept",
                    f"on {k['when']}, though made by the code {k['code_hash'][:16]}: {k['note']}",
                )
                for k in record.kept
            ),
        ]
        for name, files in {
            "wrote": record.outputs,
            "read": record.inputs,
            "raw file": record.sources,
        }.items():
            facts += [(name, f"{path}  sha256 {sha256}") for path, sha256 in files.items()]
    yield from (f"    {name:9}{text}" for name, text in facts if text)


def _flat(settings: dict[str, Any]) -> str:
    def text(value: Any) -> str:
        if not isinstance(value, dict):
            return json.dumps(value, ensure_ascii=False)
        return f"{value.get('name', '')}({_flat(value | {'name': None})})"

    return ", ".join(f"{key}={text(value)}" for key, value in settings.items() if value is not None)

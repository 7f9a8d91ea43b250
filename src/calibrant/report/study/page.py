"""A study's report."""

import json
import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path
from typing import Any

from PIL import Image

from calibrant.pipeline.reuse import States
from calibrant.pipeline.score import Scorer
from calibrant.report.grid import REHEARSAL, Cell, ScoreTable
from calibrant.report.headings import full_names
from calibrant.report.html import render
from calibrant.report.study.figures import figures_of
from calibrant.report.study.tables import all_tables, views
from calibrant.report.winners import Resamples, winners
from calibrant.store.files import write_atomically
from calibrant.studies.exhibits import Exhibit
from calibrant.studies.plan import Plan
from calibrant.studies.runs import Run


def write_report(plan: Plan) -> list[Path]:
    scorer, of_datasets = Scorer(plan), views(plan)
    states, tables = scorer.states, dict(all_tables(scorer, of_datasets))
    records = [record for run in plan.runs.values() if (record := states.record(run))]
    sources = {run.label: states.record(run) for run in plan.runs.values() if run.parent is None}
    chapters: dict[str, list[Exhibit]] = {}
    for exhibit in plan.exhibits.values():
        chapters.setdefault(exhibit.chapter, []).append(exhibit)
    names = {result.labels.get(key) for result in plan.results for key in ("loss", "method")}
    resamples = _nll_resamples(scorer)
    page = render(
        "study.html.jinja",
        name=plan.name,
        description=plan.study.description,
        rehearsal=REHEARSAL if plan.is_rehearsal else "",
        counts=Counter(map(states.of, plan.runs.values())),
        records=records,
        warned={record.run_id: record.warnings for record in records if record.warnings},
        methods={
            name: title for name, title in full_names(plan.catalogue).items() if name in names
        },
        failures=_first_failures(states),
        chapters=chapters,
        has_thesis=plan.has_thesis,
        tables=tables,
        pictures=_pictures(plan, plan.exhibits),
        views=[
            (
                view,
                sources.get(view.dataset),
                winners(view, resamples),
                _pictures(plan, figures_of(view)),
            )
            for view in of_datasets
        ],
        provenance=_provenance(states, [table for each in tables.values() for table in each]),
    )
    write_atomically(plan.layout.report, page)
    return [plan.layout.report]


def _first_failures(states: States) -> dict[str, str]:
    """Why each run failed, unless that is because one before it did."""

    def has_failed(run: Run) -> bool:
        return states.of(run) in ("failed", "crashed")

    failed = filter(has_failed, states.plan.runs.values())
    return {run.id: states.why(run) for run in failed if not any(map(has_failed, run.inputs))}


def _nll_resamples(scorer: Scorer) -> Resamples:
    nll = scorer.plan.catalogue.find("metric", "nll")
    results = {result.key: result for result in scorer.plan.results}
    return lambda row: scorer.resamples(results[row.run_id, row.method, row.settings], nll)[1:]


def _pictures(plan: Plan, names: Iterable[str]) -> dict[str, tuple[str, bytes]]:
    """The caption and the PNG of each figure that has been drawn."""
    pictures = {}
    for name in names:
        if (path := plan.layout.figures / f"{name}.png").exists():
            with Image.open(path) as image:
                pictures[name] = image.info.get("Description", ""), path.read_bytes()
    return pictures


def _provenance(states: States, tables: list[ScoreTable]) -> str:
    """What the page's script shows of each cell and run, as JSON that is safe inside HTML.

    Runs are referred to by their place in the list, since a large study has thousands.
    """
    plan = states.plan
    place = {run_id: number for number, run_id in enumerate(plan.runs)}

    def described(run: Run) -> dict[str, Any]:
        record = states.record(run)
        stored = {key: value for key, value in asdict(record).items() if value} if record else {}
        after = [place[source.id] for source in run.inputs]
        own = {"run_id": run.id, "status": states.of(run), "reason": states.why(run)}
        return {"settings": run.settings} | stored | own | {"after": after}

    def own_scores(cell: Cell) -> list[str]:
        return ["" if math.isnan(score) else cell.measure.text(score) for score in cell.scores]

    cells = {
        cell.id: [cell.how, [place[run_id] for run_id in cell.runs], own_scores(cell)]
        for table in tables
        for _, cell in table.cells
    }
    content = {
        "study": plan.study_argument,
        "cells": cells,
        "runs": list(map(described, plan.runs.values())),
    }
    finite = json.loads(json.dumps(content), parse_constant=str)  # JSON has no NaN
    return json.dumps(finite, separators=(",", ":")).replace("<", "\\u003c")

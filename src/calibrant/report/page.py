"""A study's report."""

from pathlib import Path

from calibrant.report.cells import View, views
from calibrant.report.figures import figures_of
from calibrant.report.html import render
from calibrant.report.tables import tables_of
from calibrant.store.files import write_atomically
from calibrant.store.records import read_record
from calibrant.studies.plan import Plan


def write_report(plan: Plan) -> list[Path]:
    records = {run.id: read_record(plan.layout.record(run.id)) for run in plan.runs.values()}
    page = render(
        "study.html.jinja",
        name=plan.name,
        description=plan.study.description,
        sections=[(view, tables_of(view), _images(view, plan)) for view in views(plan)],
        records=list(records.values()),
        origins={run.label: records[run.id] for run in plan.runs.values() if run.parent is None},
    )
    write_atomically(plan.layout.report, page)
    return [plan.layout.report]


def _images(view: View, plan: Plan) -> list[tuple[str, bytes]]:
    """Each figure's caption, and its PNG."""
    paths = {figure.caption: figure.path(view, plan, "png") for figure in figures_of(view)}
    return [(caption, path.read_bytes()) for caption, path in paths.items() if path.exists()]

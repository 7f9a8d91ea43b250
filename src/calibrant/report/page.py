"""The report: one HTML file that loads nothing from anywhere."""

import base64
import json
from pathlib import Path

import jinja2

from calibrant.report.cells import View, views
from calibrant.report.figures import figures_of
from calibrant.report.tables import Table
from calibrant.store.files import write_atomically
from calibrant.store.records import read_record
from calibrant.studies.plan import TEMPLATE, Plan


def write_report(plan: Plan) -> list[Path]:
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters["json"] = lambda value: json.dumps(value, ensure_ascii=False)
    page = environment.from_string(TEMPLATE.read_text("utf-8")).render(
        name=plan.name,
        description=plan.study.description,
        sections=[(Table(view, view.rows()), _images(view, plan)) for view in views(plan)],
        records=[read_record(plan.layout.record(run_id)) for run_id in plan.runs],
    )
    write_atomically(plan.layout.report, page)
    return [plan.layout.report]


def _images(view: View, plan: Plan) -> list[tuple[str, str]]:
    """Each figure's caption, and its PNG in base64."""
    return [
        (figure.caption, base64.b64encode(figure.path(view, plan, "png").read_bytes()).decode())
        for figure in figures_of(view)
    ]

"""What `calibrant gp` found, as means and standard errors over its splits."""

import textwrap

import pyarrow as pa

from calibrant.experiments.gp_trials import FIRST, GPEvaluation
from calibrant.report.comparison.gp_verdict import Asked, verdict
from calibrant.report.comparison.terminal import WIDTH
from calibrant.report.headings import heading
from calibrant.report.views import View
from calibrant.runtime.text import aligned, printable
from calibrant.store.scores import SCHEMA, as_frame


def score_table(evaluation: GPEvaluation) -> pa.Table:
    name = {"dataset": printable(evaluation.problem.name)}
    return pa.Table.from_pylist([row | name for row in evaluation.rows()], SCHEMA)


def view_of(evaluation: GPEvaluation) -> View:
    """A model comes once for each inducing count, so it has no namesakes to tell apart."""
    scores = as_frame(score_table(evaluation)).assign(setup="", variant="")
    return View(evaluation.problem.name, evaluation.problem.table.task, scores, evaluation.metrics)


def caption(evaluation: GPEvaluation) -> str:
    table, splits = evaluation.problem.table, sorted({trial.split for trial in evaluation.trials})
    if table.is_test is not None:
        return f"Scores on the {table.is_test.sum()} rows of the fixed test set."
    whole = "" if table.groups is None else ", with each group on one side"
    whole = whole if table.times is None else ", forward in time"
    if len(splits) == 1:
        return f"Test scores on split {splits[0]}{whole}."
    return f"Test scores, as mean ± standard error over {len(splits)} splits{whole}."


def describe_gps(evaluation: GPEvaluation, asked: Asked) -> str:
    view, problem = view_of(evaluation), evaluation.problem
    shown = [name for name in FIRST if name in view.metrics]
    lines = [[key.capitalize() for key in view.keys] + [heading(view.metrics[n]) for n in shown]]
    for row in view.rows():
        cells = {cell.measure.name: cell.text for cell in row.cells if cell}
        lines.append([*map(str, row.labels.values()), *(cells[name] for name in shown)])
    paragraphs = [f"{printable(problem.summary)}\n{caption(evaluation)}", aligned(lines)]
    winner, command = verdict(evaluation, view, asked)
    if winner:
        paragraphs.append("\n".join(_filled(line) for line in [winner.headline, *winner.details]))
    if command:
        paragraphs.append(f"To save it:\n  {printable(command)}")
    return "\n\n".join([*paragraphs, *(_filled(f"Note: {note}") for note in problem.notes)])


def _filled(text: str) -> str:
    return textwrap.fill(text, WIDTH)

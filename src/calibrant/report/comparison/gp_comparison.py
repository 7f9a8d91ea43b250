"""What `calibrant gp` writes: the report, its figures, and the scores."""

from collections.abc import Sequence
from pathlib import Path

import matplotlib

from calibrant.experiments.gp_trials import GPEvaluation
from calibrant.report.comparison import gp_diagrams
from calibrant.report.comparison.folder import REPORT, ResultsFolder, figure_files, score_files
from calibrant.report.comparison.gp_summary import caption, score_table, view_of
from calibrant.report.comparison.gp_verdict import Asked, verdict
from calibrant.report.html import render
from calibrant.report.panels import READING_BINS, grid_images
from calibrant.report.style import theme

FIGURES = {
    "scores": (
        gp_diagrams.scores,
        "Test scores of each model: the mean, and its standard error if there are several splits.",
    ),
    "quantiles": (
        gp_diagrams.quantiles,
        "Quantile calibration, pooled over any splits. A calibrated model follows the diagonal, "
        "and a flatter curve has intervals that are too narrow.",
    ),
    "reliability": (
        gp_diagrams.reliability_diagrams,
        f"Reliability on the test rows, pooled over any splits. {READING_BINS}",
    ),
}
OF_TASK = {"regression": ("scores", "quantiles"), "classification": ("scores", "reliability")}


def write_gp_comparison(
    evaluation: GPEvaluation, asked: Asked, warnings: Sequence[str], folder: ResultsFolder
) -> Path:
    """`warnings` are those about the data. Returns the report."""
    matplotlib.use("agg")
    view, models = view_of(evaluation), evaluation.of_models
    names = OF_TASK[view.task] if any(trial.scores for trial in models.trials) else ()
    with theme():
        drawn = {name: grid_images(FIGURES[name][0](models, view_of(models))) for name in names}
    page = render(
        "gp.html.jinja",
        evaluation=evaluation,
        warnings=[*evaluation.problem.notes, *warnings, *evaluation.warnings],
        caption=caption(evaluation),
        tables=view.tables(),
        verdict=verdict(evaluation, view, asked),
        figures={name: (FIGURES[name][1], drawn[name]["png"]) for name in drawn},
        models={trial.model.name: trial.model for trial in models.trials},
        methods={t.model.name: t.model.entry.title for t in models.trials if t.model.entry.title},
    )
    files = score_files("scores", score_table(evaluation)) | {REPORT: page.encode()}
    folder.write(figure_files(drawn) | files)
    return folder.path / REPORT

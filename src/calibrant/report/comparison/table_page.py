"""What `calibrant gp` writes: the report, its figures, and the scores."""

from collections.abc import Sequence
from pathlib import Path

import matplotlib
import pandas as pd
import seaborn as sns

from calibrant.experiments.table_trials import TableScores
from calibrant.report.comparison.folder import REPORT, ResultsFolder, figure_files, score_files
from calibrant.report.comparison.table_summary import (
    SaveCommand,
    caption,
    inputs_that_mattered,
    score_table,
    verdict,
    view_of,
)
from calibrant.report.gp_panels import class_panels, count_title, quantile_panels, score_panels
from calibrant.report.html import render
from calibrant.report.panels import READING_BINS, grid_images
from calibrant.report.style import theme

HEADLINES = {"regression": ["nll", "rmse", "crps"], "classification": ["nll", "accuracy", "ece"]}


def _panels(name: str, evaluation: TableScores) -> sns.FacetGrid:
    if name == "scores":
        view = view_of(evaluation)
        return score_panels(view, HEADLINES[view.task], aspect=1.05)
    if name == "reliability":
        return class_panels(_fits(evaluation), lambda rows: [t.logits for t in rows["trial"]])
    return quantile_panels(
        _fits(evaluation),
        lambda rows: [(t.quantiles[0], t.quantiles[1], len(t.rows)) for t in rows["trial"]],
    )


def _fits(evaluation: TableScores) -> pd.DataFrame:
    """The finished trials, in a panel for each inducing count."""
    return pd.DataFrame(
        {"panel": count_title(str(trial.inducing or "none")), "trial": trial}
        | {"series": trial.model.name, "method": trial.model.name}
        for trial in sorted(evaluation.trials, key=lambda trial: trial.inducing or 0)
        if not trial.reason
    )


CAPTIONS = {
    "scores": (
        "Test scores of each model: the mean, and its standard error if there are several splits."
    ),
    "quantiles": (
        "Quantile calibration, pooled over any splits. A calibrated model follows the diagonal, "
        "and a flatter curve has intervals that are too narrow."
    ),
    "reliability": f"Reliability on the test rows, pooled over any splits. {READING_BINS}",
}
OF_TASK = {"regression": ("scores", "quantiles"), "classification": ("scores", "reliability")}


def write_page(
    evaluation: TableScores, command: SaveCommand, warnings: Sequence[str], folder: ResultsFolder
) -> Path:
    """`warnings` are those about the data. Returns the report."""
    matplotlib.use("agg")
    view, models = view_of(evaluation), evaluation.of_models
    names = OF_TASK[view.task] if any(trial.scores for trial in models.trials) else ()
    with theme():
        drawn = {name: grid_images(_panels(name, models)) for name in names}
    page = render(
        "table.html.jinja",
        evaluation=evaluation,
        warnings=[*evaluation.problem.notes, *warnings, *evaluation.warnings],
        caption=caption(evaluation),
        tables=view.tables(),
        verdict=verdict(evaluation, view, command),
        mattered=inputs_that_mattered(evaluation.problem, (t.importances for t in models.trials)),
        figures={name: (CAPTIONS[name], drawn[name]["png"]) for name in drawn},
        models={trial.model.name: trial.model for trial in models.trials},
        methods={t.model.name: t.model.entry.title for t in models.trials if t.model.entry.title},
    )
    files = score_files("scores", score_table(evaluation)) | {REPORT: page.encode()}
    folder.write(figure_files(drawn) | files)
    return folder.path / REPORT

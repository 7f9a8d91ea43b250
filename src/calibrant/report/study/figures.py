"""Each data set's figures, as PNG and PDF."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import matplotlib
import seaborn as sns

from calibrant.pipeline.score import Scorer
from calibrant.report.panels import READING_BINS, grid_images
from calibrant.report.study import gp_figures, network_figures
from calibrant.report.study.exhibits import write_figure
from calibrant.report.study.views import views
from calibrant.report.style import theme
from calibrant.report.views import View
from calibrant.runtime.progress import logger
from calibrant.store.files import write_atomically
from calibrant.studies.expand import TOY, TOY_METHODS
from calibrant.studies.plan import Plan


@dataclass(frozen=True)
class Drawing:
    name: str
    draw: Callable[[View, Plan], sns.FacetGrid | None]  # None if it has nothing to show
    caption: str

    def path(self, view: View, plan: Plan, suffix: str) -> Path:
        return plan.layout.figures / f"{view.dataset}-{self.name}.{suffix}"


FIGURES = {
    ("networks", "classification"): (
        Drawing(
            "training",
            network_figures.training,
            "Test scores of each way of training, before any calibrator, with the standard error "
            "where there are several seeds.",
        ),
        Drawing(
            "calibration",
            network_figures.calibration,
            "Test ECE and NLL of each network under each calibrator, with the standard error where "
            "there are several runs. Lower is better. An NLL that is off the scale is written out.",
        ),
        Drawing(
            "reliability",
            network_figures.reliability,
            f"Reliability on the test rows, by family and pooled over any seeds. {READING_BINS}",
        ),
        Drawing(
            "curves",
            network_figures.curves,
            "Training curves, a line for each run. The objective is the mean over an epoch's "
            "steps, with any penalty, so it is not comparable between losses.",
        ),
    ),
    ("gps", "regression"): (
        Drawing(
            "inducing",
            gp_figures.inducing,
            "Test NLL and RMSE by the number of inducing points: mean and standard error over "
            "the splits that every model has run. Lower is better.",
        ),
        Drawing(
            "quantiles",
            gp_figures.quantiles,
            "Quantile calibration of each model with its fewest and most inducing points, pooled "
            "over the splits. A curve flatter than the diagonal has intervals that are too narrow.",
        ),
    ),
    ("gps", "classification"): (
        Drawing(
            "inducing",
            gp_figures.inducing,
            "Test NLL and accuracy by the number of inducing points: mean and standard error over "
            "the splits that every model has run. Lower NLL is better.",
        ),
        Drawing(
            "reliability",
            gp_figures.reliability,
            "Reliability of each model with its fewest and most inducing points, pooled over the "
            f"splits. {READING_BINS}",
        ),
    ),
}


def figures_of(view: View) -> tuple[Drawing, ...]:
    is_toy = view.dataset == TOY and view.scores["method"].isin(TOY_METHODS).all()
    is_drawn = (view.scores["status"] == "done").any() and not is_toy
    return FIGURES[view.kind, view.task] if is_drawn else ()


def write_figures(plan: Plan) -> list[Path]:
    matplotlib.use("agg")
    plan.layout.figures.mkdir(parents=True, exist_ok=True)
    scorer, paths = Scorer(plan), []
    for exhibit in plan.exhibits.values():
        if exhibit.is_figure:
            logger.info("drawing %s", exhibit.name)
            paths += write_figure(exhibit, scorer)
    # Public sets are seen in the leaderboard.
    # A rehearsal draws one data set of each kind, since the rest would take most of its time.
    public = {run.label for run in plan.runs.values() if run.stage == "fetch"}
    every = [view for view in views(plan) if view.dataset not in public]
    of_kind = {(view.kind, view.task): view for view in reversed(every)}
    for view in of_kind.values() if plan.is_rehearsal else every:
        logger.info("drawing the figures of %s", view.dataset)
        for figure in figures_of(view):
            with theme():
                grid = figure.draw(view, plan)
                drawn = {} if grid is None else grid_images(grid, figure.caption, plan.is_rehearsal)
            for suffix, image in drawn.items():
                paths.append(figure.path(view, plan, suffix))
                write_atomically(paths[-1], image)
    return paths

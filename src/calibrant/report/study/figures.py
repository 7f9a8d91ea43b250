"""Each data set's figures, as PNG and PDF."""

from collections.abc import Callable
from pathlib import Path

import matplotlib

from calibrant.pipeline.score import Scorer
from calibrant.report.panels import Drawing, grid_images
from calibrant.report.study import gp_figures, network_figures
from calibrant.report.study.exhibits import write_figure, write_images
from calibrant.report.study.tables import views
from calibrant.report.style import theme
from calibrant.report.views import View
from calibrant.runtime.progress import logger
from calibrant.studies.expand import TOY, TOY_METHODS
from calibrant.studies.plan import Plan

Draw = Callable[[View, Plan], Drawing | None]  # None if it has nothing to show
FIGURES: dict[tuple[str, str], tuple[Draw, ...]] = {
    ("networks", "classification"): (
        network_figures.training,
        network_figures.calibration,
        network_figures.reliability,
        network_figures.curves,
    ),
    ("gps", "regression"): (gp_figures.inducing, gp_figures.quantiles),
    ("gps", "classification"): (gp_figures.inducing, gp_figures.reliability),
}


def figures_of(view: View) -> dict[str, Draw]:
    """By the name of its files."""
    is_toy = view.dataset == TOY and view.scores["method"].isin(TOY_METHODS).all()
    if is_toy or not (view.scores["status"] == "done").any():
        return {}
    return {f"{view.dataset}-{draw.__name__}": draw for draw in FIGURES[view.kind, view.task]}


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
        for name, draw in figures_of(view).items():
            with theme():
                if drawing := draw(view, plan):
                    paths += write_images(plan, name, grid_images(*drawing, plan.is_rehearsal))
    return paths

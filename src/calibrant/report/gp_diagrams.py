"""The figures of `calibrant gp`."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.artist import Artist

from calibrant.comparison.gp_trials import GPEvaluation, GPTrial
from calibrant.report.panels import (
    finished,
    metric_panels,
    pooled_bins,
    reliability_panels,
)
from calibrant.report.quantiles import Curve, draw_quantile_calibration
from calibrant.report.style import colour
from calibrant.report.views import View

HEADLINES = {"regression": ["nll", "rmse", "crps"], "classification": ["nll", "accuracy", "ece"]}
COLUMNS = 3


def scores(evaluation: GPEvaluation, view: View) -> sns.FacetGrid:
    """Against the inducing count or, if there is only one, side by side."""
    rows = finished(view).sort_values("inducing", kind="stable")
    rows["inducing"] = rows["inducing"].astype("string").fillna("none")
    has_curves, models = rows["inducing"].nunique() > 1, rows["series"].nunique()
    layout = {"x": "series", "linestyle": "none", "legend": False}
    if has_curves:
        layout = {"x": "inducing", "dodge": 0.25 if models > 1 else False}
    size = {"height": 3.3, "aspect": 1.05 if has_curves else max(1.05, 0.2 * models)}
    grid = metric_panels(
        view, rows, HEADLINES[view.task], y="shown", col="panel", sharey=False, **size, **layout
    )
    for title, axes in grid.axes_dict.items():
        axes.set(title="", xlabel="Inducing points" if has_curves else "", ylabel=title)
    return grid


def quantiles(evaluation: GPEvaluation, view: View) -> sns.FacetGrid:
    panels = _panels(evaluation)
    titles = pd.DataFrame({"panel": list(panels)})
    grid = sns.FacetGrid(titles, col="panel", col_wrap=min(COLUMNS, len(panels)), height=3.5)
    legend: dict[str, Artist] = {}
    for title, axes in grid.axes_dict.items():
        draw_quantile_calibration(axes, {m: _curve(each) for m, each in panels[title].items()})
        axes.set_title(title)
        legend |= {line.get_label(): line for line in axes.get_legend_handles_labels()[0]}
    return grid.add_legend(legend)


def reliability_diagrams(evaluation: GPEvaluation, view: View) -> sns.FacetGrid:
    panels = _panels(evaluation)
    bins = [
        pooled_bins(t.logits for t in trials if t.logits).assign(panel=title, series=model)
        for title, models in panels.items()
        for model, trials in models.items()
    ]
    columns = min(COLUMNS, len(panels))
    return reliability_panels(bins, finished(view), col="panel", col_wrap=columns, height=3.5)


def _panels(evaluation: GPEvaluation) -> dict[str, dict[str, list[GPTrial]]]:
    """The finished trials, by the title of their inducing count and by model."""
    panels: dict[str, dict[str, list[GPTrial]]] = defaultdict(lambda: defaultdict(list))
    for trial in sorted(evaluation.trials, key=lambda trial: trial.inducing or 0):
        if not trial.reason:
            panels[f"{trial.inducing or 'No'} inducing points"][trial.model.name].append(trial)
    return panels


def _curve(trials: Sequence[GPTrial]) -> Curve:
    levels, shares = zip(*(trial.quantiles for trial in trials if trial.quantiles), strict=True)
    pooled = np.average(shares, axis=0, weights=[trial.test_rows for trial in trials])
    return levels[0], pooled, colour(trials[0].model.name)

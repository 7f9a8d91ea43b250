"""The figures of `calibrant gp`."""

import pandas as pd
import seaborn as sns

from calibrant.experiments.gp_trials import GPEvaluation
from calibrant.report.gp_panels import class_panels, count_title, quantile_panels, score_panels
from calibrant.report.views import View

HEADLINES = {"regression": ["nll", "rmse", "crps"], "classification": ["nll", "accuracy", "ece"]}


def scores(evaluation: GPEvaluation, view: View) -> sns.FacetGrid:
    return score_panels(view, HEADLINES[view.task], aspect=1.05)


def quantiles(evaluation: GPEvaluation, view: View) -> sns.FacetGrid:
    return quantile_panels(
        _fits(evaluation), lambda rows: [(*t.quantiles, t.test_rows) for t in rows["trial"]]
    )


def reliability_diagrams(evaluation: GPEvaluation, view: View) -> sns.FacetGrid:
    return class_panels(_fits(evaluation), lambda rows: [t.logits for t in rows["trial"]])


def _fits(evaluation: GPEvaluation) -> pd.DataFrame:
    """The finished trials, in a panel for each inducing count."""
    return pd.DataFrame(
        {"panel": count_title(str(trial.inducing or "none")), "trial": trial}
        | {"series": trial.model.name, "method": trial.model.name}
        for trial in sorted(evaluation.trials, key=lambda trial: trial.inducing or 0)
        if not trial.reason
    )

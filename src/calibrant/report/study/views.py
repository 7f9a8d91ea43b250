"""A study's scores, by data set. Those on further test sets have exhibits of their own."""

import pandas as pd

from calibrant.report.variants import with_variants
from calibrant.report.views import View
from calibrant.store.scores import read_scores
from calibrant.studies.plan import Plan


def views(plan: Plan, scores: pd.DataFrame | None = None) -> list[View]:
    """Of some scores, or else of the study's score file."""
    found = []
    scores = read_scores(plan.layout.scores) if scores is None else scores
    scores = scores[scores["shift"].isna()]
    scores = scores.fillna({"task": "regression"})  # of a user's table that has not been read
    for (dataset, task), rows in scores.groupby(["dataset", "task"], sort=False):
        metrics = {name: plan.catalogue.find("metric", name) for name in rows["metric"].unique()}
        found.append(View(dataset, task, with_variants(rows), metrics))
    return found

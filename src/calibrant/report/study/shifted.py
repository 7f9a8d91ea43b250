"""The scores behind the tables and the figure of further test sets."""

import json
from collections.abc import Sequence

import pandas as pd

from calibrant.report.study.evidence import Evidence
from calibrant.report.variants import with_variants

METRICS = ("accuracy", "ece", "nll")
CLEAN = "none"  # the shift of the test set itself
KEYS = ["dataset", "backbone", "loss", "setup", "method", "variant"]  # of a method's row


def shifted_scores(evidence: Evidence, metrics: Sequence[str]) -> pd.DataFrame:
    """With `KEYS`, and each test set's `kind` and `severity`, which is 0 without a shift."""
    scores = evidence.scores(metrics)
    labels = [result.labels for result in scores["result"]]
    scores = scores.assign(
        kind=[own.get("kind", CLEAN) for own in labels],
        severity=pd.Series([own.get("severity", 0) for own in labels], dtype=float),
        settings=scores["settings"].map(json.dumps),
        recipe=[settings["training.recipe"] for settings in scores["settings"]],
    )
    scores = pd.concat(with_variants(rows) for _, rows in scores.groupby("dataset", sort=False))
    setup = scores["setup"].str.replace(r"backbone\.dropout=0\.0\b(, )?", "", regex=True)
    scores = scores.assign(setup=setup)
    return pd.concat(rows for _, rows in scores.groupby(KEYS[:4], sort=False))  # by network

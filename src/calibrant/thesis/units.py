"""Which results of a part of the thesis are rivals, and on what they meet."""

import pandas as pd

from calibrant.thesis.building import setting

UNIT = ["dataset", "replicate", "inducing"]


def with_units(scores: pd.DataFrame, part: str) -> pd.DataFrame:
    """Adds `rival`, and `replicate`: the network or the split. Rivals meet on each `UNIT`.

    Replicates that differ only in their seed have one `unseeded`.
    """
    is_of_losses = part == "chapter3"
    if is_of_losses:
        scores = scores[scores["method"] == "uncalibrated"]
    units = scores[["backbone", "seed", "split", *([] if is_of_losses else ["loss"])]]
    units = units.assign(dropout=setting(scores, "backbone.dropout"))
    return scores.assign(
        rival=scores["loss" if is_of_losses else "method"],
        replicate=_names(units),
        unseeded=_names(units.drop(columns="seed")),
        inducing=scores["inducing"].fillna(0),
    )


def on_shared_networks(scores: pd.DataFrame) -> pd.DataFrame:
    """Of the networks with all their data set's calibrators, so that means can be compared."""
    networks = with_units(scores, "chapter4").groupby(["dataset", "replicate"])
    of_dataset = scores.groupby("dataset")["method"].transform("nunique")
    return scores[networks["method"].transform("nunique") == of_dataset]


def _names(units: pd.DataFrame) -> pd.Series:
    return pd.Series(list(map(str, units.itertuples(index=False, name=None))), units.index, object)

"""The one rule by which rival methods are ranked."""

import numpy as np
import pandas as pd


def ranked(scores: pd.DataFrame, meeting: list[str]) -> pd.DataFrame:
    """Adds `rank`, by `value`, among the rivals that share the columns `meeting`.

    A failed run ranks last, and its `score` is infinite. There is no rank where some rival has yet
    to run, or all failed. A data set with one rival is left out, and so is a rival that any other
    data set lacks.
    """
    scores = scores[scores.groupby("dataset")["rival"].transform("nunique") > 1]
    datasets = scores.groupby("rival")["dataset"].transform("nunique")
    scores = scores[datasets == scores["dataset"].nunique()]
    scores = scores.assign(
        score=scores["value"].astype(float).fillna(np.inf), has_run=scores["status"] != "waiting"
    )
    meetings = scores.groupby(meeting)
    is_whole = meetings["has_run"].transform("sum") >= scores["rival"].nunique()
    is_whole &= meetings["value"].transform("count") > 0  # a missing data set is no tie
    return scores.assign(rank=meetings["score"].rank().where(is_whole))

"""Every method's score on every set, and how the methods stand by those scores."""

import json
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from calibrant.metrics.ranking import holm, signed_rank, win_rates
from calibrant.report.ranking import ranked
from calibrant.report.study.evidence import Evidence
from calibrant.report.variants import with_variants

METRICS = ["nll", "brier", "ece", "accuracy"]
MEETING = ["dataset", "draw"]
ONLY_IF_BINARY = "ece_positive"


@dataclass(frozen=True)
class Contest:
    """`fits` has a row for each set, method and draw, with a column for each metric."""

    fits: pd.DataFrame

    @classmethod
    def of(cls, evidence: Evidence) -> "Contest":
        """With all the calibration rows."""
        scores = evidence.scores([*METRICS, ONLY_IF_BINARY])
        values = scores.pivot(index="run_id", columns="metric", values="value")
        runs = _named(scores[scores["metric"] == "nll"])
        records = [evidence.record(result.run) for result in runs["result"]]
        fitted = [record.fitted if record else {} for record in records]
        fits = runs[["dataset", "method", "run_id", "status"]].join(values, on="run_id")
        binary = scores["dataset"][scores["metric"] == ONLY_IF_BINARY]
        return cls(
            fits.assign(
                shared_task=[result.labels["shared_task"] for result in runs["result"]],
                is_binary=fits["dataset"].isin(binary),
                seconds=[own.get("fit_seconds", np.nan) for own in fitted],
                by_rows=[own.get("by_rows", {}) for own in fitted],
                draw=0,
            )
        )

    def by_rows(self) -> dict[str, "Contest"]:
        """By the number of calibration rows: each size of draw that some set has, then "all"."""
        counts = sorted({int(count) for by_rows in self.fits["by_rows"] for count in by_rows})
        return {str(count): self._with_rows(count) for count in counts} | {"all": self}

    def _with_rows(self, count: int) -> "Contest":
        """On the sets that have draws of so many calibration rows."""
        fits = []
        for _, of_set in self.fits.groupby("dataset", sort=False):
            drawn = [by_rows.get(str(count)) for by_rows in of_set["by_rows"]]
            repeats = max(len(scores["nll"]) if scores else 0 for scores in drawn)
            for fit, scores in zip(of_set.to_dict("records"), drawn, strict=True):
                for draw in range(repeats):  # `uncalibrated` has no draws, and keeps its score
                    found = {name: values[draw] for name, values in (scores or {}).items()}
                    failure = {"status": "failed"} if None in found.values() else {}
                    fits.append(fit | found | failure | {"draw": draw})
        return Contest(pd.DataFrame(fits, columns=self.fits.columns))

    @cached_property
    def methods(self) -> list[str]:
        """From the highest win rate by Brier score."""
        rates = self.win_rates("brier").mean().reindex(self.fits["method"].unique())
        return list(rates.sort_values(ascending=False, kind="stable").index)

    @cached_property
    def shared_tasks(self) -> pd.Series:
        """By set, the name that it shares with the sets made from the same rows."""
        return self.fits.groupby("dataset")["shared_task"].first()

    def grid(self, column: str) -> pd.DataFrame:
        """A row for each set and draw, and a column for each method."""
        return self.fits.pivot(index=MEETING, columns="method", values=column)

    def win_rates(self, metric: str) -> pd.DataFrame:
        """By set and method, as means over any draws."""
        scores = self._ranked(metric, "score")
        return _by_set(pd.DataFrame(win_rates(scores.to_numpy()), scores.index, scores.columns))

    def ranks(self, metric: str) -> pd.DataFrame:
        """By task and method. A task's sets together give one ranking."""
        by_set = _by_set(self._ranked(metric, "rank"))
        return by_set.groupby(self.shared_tasks).mean().rank(axis=1)

    def differences(self, metric: str, baseline: str) -> pd.DataFrame:
        """By set and method. That of the NLL is the log of a ratio."""
        scores = self.grid(metric).astype(float)
        scores = np.log(scores.clip(lower=1e-300)) if metric == "nll" else scores
        return _by_set(scores.sub(scores.get(baseline, np.nan), axis=0))

    def p_values(self, baseline: str) -> pd.Series:
        """By method, that its NLL is below the baseline's, with Holm's correction."""
        by_task = self.differences("nll", baseline).groupby(self.shared_tasks).mean()
        others = by_task.drop(columns=baseline, errors="ignore").dropna(axis=1, how="all")
        return pd.Series(holm([signed_rank(others[m].dropna()) for m in others]), others.columns)

    def _ranked(self, metric: str, column: str) -> pd.DataFrame:
        """A grid of the `score` or the `rank`, wherever the methods have all run."""
        fits = self.fits.assign(rival=self.fits["method"], value=self.fits[metric])
        return Contest(ranked(fits, MEETING).dropna(subset="rank")).grid(column)


def _by_set(values: pd.DataFrame) -> pd.DataFrame:
    return values.groupby("dataset").mean()


def _named(runs: pd.DataFrame) -> pd.DataFrame:
    """With whatever tells a method from its namesakes as part of its name."""
    runs = runs.assign(method=[result.labels["method"] for result in runs["result"]])
    variants = with_variants(runs.assign(settings=runs["settings"].map(json.dumps)))["variant"]
    recipes = runs["recipe"].where(runs["recipe"] != runs["recipe"].mode().max(), "")
    words = zip(runs["method"], recipes, variants, strict=True)
    return runs.assign(method=[" ".join(filter(None, each)) for each in words])

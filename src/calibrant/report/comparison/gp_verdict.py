"""Which model of `calibrant gp` did best, whether its intervals hold, and how to save it."""

import json
import math
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from calibrant.experiments.gp_trials import CONSTANT, GPEvaluation, GPTrial
from calibrant.report.views import View
from calibrant.report.winners import Winner, winners

LEVEL = 0.95  # of the interval that `coverage` scores


@dataclass(frozen=True)
class Asked:
    """What the user typed, and would type again to save a model."""

    words: Sequence[str]  # the table, and the options that hold for every model
    settings: Mapping[str, Mapping[str, Any]]  # by model

    def command(self, model: str, inducing: int | None) -> str:
        words = ["calibrant", "gp", *self.words, "--models", model]
        words += ["--inducing", str(inducing)] if inducing else []
        for key, value in self.settings[model].items():
            words += ["--set", f"{key}={json.dumps(value)}"]
        return shlex.join([*words, "--save", "model.safetensors"])


def verdict(evaluation: GPEvaluation, view: View, asked: Asked) -> tuple[Winner | None, str]:
    """The winner, and the command that saves it, unless no model beat the constant."""
    winner = next(iter(winners(view)), None)
    if winner is None or (best := winner.scores.iloc[0])["method"] == CONSTANT:
        return winner, ""
    inducing = int(best["inducing"]) if winner.scores["inducing"].notna().all() else None
    own = [t for t in evaluation.trials if (t.model.name, t.inducing) == (best["method"], inducing)]
    coverage = _coverage(own, len(evaluation.problem.table.targets))
    winner = replace(winner, details=[*winner.details, *coverage])
    return winner, asked.command(best["method"], inducing)


def _coverage(trials: list[GPTrial], rows: int) -> list[str]:
    trials = [trial for trial in trials if "coverage" in trial.scores]
    if not trials:
        return []
    covered = np.mean([trial.scores["coverage"] for trial in trials])
    # Each split draws its test rows from the same table, so further splits add less and less.
    per_split = np.mean([1 / trial.test_rows for trial in trials])
    chance = 1.96 * math.sqrt(
        LEVEL * (1 - LEVEL) * (1 / rows + (per_split - 1 / rows) / len(trials))
    )
    judgement = "is as near as these rows can tell"
    if abs(covered - LEVEL) > chance:
        judgement = f"makes them too {'narrow' if covered < LEVEL else 'wide'}"
    return [f"Its 95% intervals cover {covered:.1%} of the test targets, which {judgement}."]

"""What `calibrant gp` found, in words: the scores, the winner, and how to save it."""

import json
import math
import shlex
import textwrap
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from calibrant.experiments.table_trials import CONSTANT, FIRST, SplitScores, TableScores
from calibrant.report.comparison.terminal import WIDTH
from calibrant.report.headings import heading
from calibrant.report.views import View
from calibrant.report.winners import Winner, winners
from calibrant.runtime.text import aligned, printable
from calibrant.store.scores import SCHEMA, as_frame

LEVEL = 0.95  # of the interval that `coverage` scores


@dataclass(frozen=True)
class SaveCommand:
    """What the user would type to save one of the models."""

    source: str
    options: Mapping[str, Any]  # that hold for every model
    settings: Mapping[str, Mapping[str, Any]]  # by model

    def of(self, model: str, inducing: int | None) -> str:
        sets = [f"{key}={json.dumps(value)}" for key, value in self.settings[model].items()]
        own = {"models": model, "inducing": inducing, "set": sets, "save": "model.safetensors"}
        words = ["calibrant", "gp", self.source]
        for name, value in {**self.options, **own}.items():
            for each in filter(None, value if isinstance(value, list | tuple) else [value]):
                words += [f"--{name.replace('_', '-')}", *([] if each is True else [str(each)])]
        return shlex.join(words)


def score_table(evaluation: TableScores) -> pa.Table:
    name = {"dataset": printable(evaluation.problem.name)}
    return pa.Table.from_pylist([row | name for row in evaluation.rows()], SCHEMA)


def view_of(evaluation: TableScores) -> View:
    """A model comes once for each inducing count, so it has no namesakes to tell apart."""
    scores = as_frame(score_table(evaluation)).assign(setup="", variant="")
    return View(evaluation.problem.name, evaluation.problem.table.task, scores, evaluation.metrics)


def caption(evaluation: TableScores) -> str:
    table, splits = evaluation.problem.table, sorted({trial.split for trial in evaluation.trials})
    if table.is_test is not None:
        return f"Scores on the {table.is_test.sum()} rows of the fixed test set."
    whole = "" if table.groups is None else ", with each group on one side"
    whole = whole if table.times is None else ", forward in time"
    if len(splits) == 1:
        return f"Test scores on split {splits[0]}{whole}."
    return f"Test scores, as mean ± standard error over {len(splits)} splits{whole}."


def describe(evaluation: TableScores, saving: SaveCommand) -> str:
    view, problem = view_of(evaluation), evaluation.problem
    shown = [name for name in FIRST if name in view.metrics]
    lines = [[key.capitalize() for key in view.keys] + [heading(view.metrics[n]) for n in shown]]
    for row in view.rows():
        cells = {cell.measure.name: cell.text for cell in row.cells if cell}
        lines.append([*map(str, row.labels.values()), *(cells[name] for name in shown)])
    paragraphs = [f"{printable(problem.summary)}\n{caption(evaluation)}", aligned(lines)]
    winner, command = verdict(evaluation, view, saving)
    if winner:
        paragraphs.append("\n".join(_filled(line) for line in [winner.headline, *winner.details]))
    if command:
        paragraphs.append(f"To save it:\n  {printable(command)}")
    return "\n\n".join([*paragraphs, *(_filled(f"Note: {note}") for note in problem.notes)])


def verdict(evaluation: TableScores, view: View, saving: SaveCommand) -> tuple[Winner | None, str]:
    """The winner, and the command that saves it, unless no model beat the constant."""
    winner = next(iter(winners(view)), None)
    if winner is None or (best := winner.scores.iloc[0])["method"] == CONSTANT:
        return winner, ""
    inducing = int(best["inducing"]) if winner.scores["inducing"].notna().all() else None
    own = [t for t in evaluation.trials if (t.model.name, t.inducing) == (best["method"], inducing)]
    coverage = _coverage(own, len(evaluation.problem.table.targets))
    winner = replace(winner, details=[*winner.details, *coverage])
    return winner, saving.of(best["method"], inducing)


def _coverage(trials: list[SplitScores], rows: int) -> list[str]:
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


def _filled(text: str) -> str:
    return textwrap.fill(text, WIDTH)

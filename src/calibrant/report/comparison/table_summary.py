"""What `calibrant gp` found, in words: the scores, the winner, and how to save it."""

import json
import math
import shlex
import textwrap
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from calibrant.data import Table
from calibrant.experiments.problems import Problem
from calibrant.experiments.table_trials import (
    CONSTANT,
    FIRST,
    TableScores,
    interval_over_rows,
)
from calibrant.metrics.paired import Interval
from calibrant.numerics import Floats
from calibrant.report.comparison.terminal import WIDTH
from calibrant.report.headings import heading
from calibrant.report.views import View
from calibrant.report.winners import Winner, winners
from calibrant.runtime.text import aligned, printable
from calibrant.store.scores import SCHEMA, as_frame

LEVEL = 0.95  # of the interval that `coverage` scores
MOST_INPUTS, LEAST_SHARE = 10, 0.02  # of those that are said to have mattered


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
    if evaluation.is_cut_short:
        paragraphs.insert(0, "Stopped early. These fits had finished, and nothing is written.")
    winner, command = verdict(evaluation, view, saving)
    if winner:
        paragraphs.append(
            "\n".join(textwrap.fill(line, WIDTH) for line in [winner.headline, *winner.details])
        )
    paragraphs += _what_mattered(
        inputs_that_mattered(problem, (t.importances for t in evaluation.trials))
    )
    if command:
        paragraphs.append(f"To save it:\n  {printable(command)}")
    notes = [textwrap.fill(f"Note: {note}", WIDTH) for note in problem.notes]
    return "\n\n".join([*paragraphs, *notes])


def describe_saved(model: Any, problem: Problem) -> str:
    """What `auto` found on the rows that it held out. Other models hold out none."""
    if not (scores := getattr(model, "held_out_", None)):
        return ""
    second = "Accuracy (%)" if problem.table.classes else "95% coverage (%)"
    lines = [["Method", "NLL (nats)", second]] + [
        [name, f"{nll:.3f}", f"{100 * share:.1f}"]
        for name, (nll, share) in ((name, own.values()) for name, own in scores.items())
    ]
    caption = (
        "Scores on rows held out in turn. They also set the weights, so flatter auto a little."
    )
    importances = inputs_that_mattered(problem, [model.importances_])
    return "\n\n".join([caption, aligned(lines), *_what_mattered(importances)])


def inputs_that_mattered(
    problem: Problem, importances: Iterable[Floats | None]
) -> dict[str, float]:
    """Each column's mean share of some fits' `importances` (D,), largest first, unless tiny."""
    if not (known := [each for each in importances if each is not None]):
        return {}
    encoding, shares = problem.encoding, pd.Series(np.mean(known, axis=0))
    names = (
        [f.name for f in encoding.origins] if encoding else [f"input {d + 1}" for d in shares.index]
    )
    shares = shares.groupby(np.array(names)).sum().nlargest(MOST_INPUTS)
    return shares[shares >= LEAST_SHARE].to_dict()


def _what_mattered(shares: dict[str, float]) -> list[str]:
    listed = ", ".join(f"{printable(name)} {share:.0%}" for name, share in shares.items())
    return [textwrap.fill(f"What auto's predictions vary with: {listed}.", WIDTH)] if shares else []


def verdict(evaluation: TableScores, view: View, saving: SaveCommand) -> tuple[Winner | None, str]:
    """The winner, and the command that saves it, unless no model beat the constant."""
    table = evaluation.problem.table
    by_key = {(t.model.name, t.inducing or 0, t.split): t for t in evaluation.trials}

    def trials_of(scores: pd.DataFrame) -> list[Any]:
        keys = zip(scores["method"], scores["inducing"].fillna(0), scores["split"], strict=True)
        return [by_key[key] for key in keys]

    def lead(ours: pd.DataFrame, theirs: pd.DataFrame) -> Interval:
        pairs = list(zip(trials_of(ours), trials_of(theirs), strict=True))
        differences = [first.losses - second.losses for first, second in pairs]
        return interval_over_rows(table, [first.rows for first, _ in pairs], differences)

    winner = next(iter(winners(view, lead=lead)), None)
    if winner is None or (own := trials_of(winner.scores))[0].model.name == CONSTANT:
        return winner, ""
    if not table.classes:
        winner = replace(winner, details=[*winner.details, _coverage(table, own)])
    return winner, saving.of(own[0].model.name, own[0].inducing)


def _coverage(table: Table, trials: list[Any]) -> str:
    rows, are_covered = zip(*((trial.rows, trial.is_covered) for trial in trials), strict=True)
    covered = np.mean([each.mean() for each in are_covered])
    low, high = interval_over_rows(table, rows, are_covered, LEVEL * (1 - LEVEL))
    judgement = (
        "so few rows or groups cannot judge"
        if math.isnan(low)
        else "is as near as these rows can tell"
    )
    if high < LEVEL or low > LEVEL:
        judgement = f"makes them too {'narrow' if covered < LEVEL else 'wide'}"
    if low > LEVEL and any(trial.is_tied for trial in trials):
        judgement = "is to be expected where targets are the very ends of intervals, as counts are"
    return f"Its 95% intervals cover {covered:.1%} of the test targets, which {judgement}."

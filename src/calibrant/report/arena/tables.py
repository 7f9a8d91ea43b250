"""The leaderboard's tables. Each is one float in LaTeX, with its winners in bold."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from calibrant.metrics.ranking import mean_over_tasks
from calibrant.report.arena.contest import Contest
from calibrant.report.grid import Cell, Measure, Row, ScoreTable
from calibrant.report.study.evidence import Evidence

Column = dict[str, Cell]  # by the row's label, which `_table` puts in front of each cell's id
METHODS_IN_A_TABLE = 12  # which a page is wide enough for

WIN_RATE = (
    "A win rate is the share of the other methods whose test score is worse, in mean over the "
    "sets. A failed fit loses."
)
RATIO = "A ratio is a geometric mean over the sets, unless it is called a median."
INTERVALS = "The 95% intervals are over whole tasks, since the sets of one task are alike."
P_VALUE = (
    "p is Wilcoxon's one-sided signed-rank test, over tasks, of an NLL below the baseline's. It "
    "has Holm's correction for the number of methods."
)


def leaderboard(evidence: Evidence) -> list[ScoreTable]:
    contest, baseline = Contest.of(evidence), evidence.plan.baselines[0]
    columns = {"Wins by Brier": _wins(contest, "brier", "wins")}
    for kind, own in _kinds(contest).items():
        columns[kind.capitalize()] = _wins(own, "brier", f"wins-{kind}")
    columns |= {
        "Wins by NLL": _wins(contest, "nll", "wins-nll"),
        f"Median NLL / {baseline}": _median_ratios(contest, baseline),
        f"NLL / {baseline}": _ratios(contest, baseline, f"nll-over-{baseline}"),
        "p": _p_values(contest, baseline),
        "Fit (s)": _seconds(contest),
    }
    tasks = contest.shared_tasks
    caption = (
        f"Calibrators on {len(tasks)} sets of logits from {tasks.nunique()} tasks, "
        "in order of their win rate by Brier score."
    )
    notes = [f"{WIN_RATE} {RATIO} {INTERVALS} {P_VALUE} The time is a median over the sets."]
    return [_table(evidence, caption, "method", contest.methods, columns, notes)]


def against_baselines(evidence: Evidence) -> list[ScoreTable]:
    contest, baselines, columns = Contest.of(evidence), evidence.plan.baselines, {}
    for baseline in baselines:
        columns[f"NLL / {baseline}"] = _ratios(contest, baseline, f"nll-over-{baseline}")
        columns[f"Sets below {baseline}"] = _sets_below(contest, baseline)
        columns[f"p, {baseline}"] = _p_values(contest, baseline)
    for metric, best in {"ece": min, "accuracy": max}.items():
        measure = evidence.measure(metric)
        values = contest.differences(metric, baselines[0])
        column = _means(contest, values, f"{metric}-less-{baselines[0]}", measure, baselines[0])
        columns[f"{measure.heading} less {baselines[0]}"] = _marked(column, best)
    sets = len(contest.shared_tasks)
    caption = f"Each calibrator against {' and '.join(baselines)}, on {sets} sets."
    notes = [f"{RATIO} {INTERVALS} {P_VALUE}"]
    return [_table(evidence, caption, "method", contest.methods, columns, notes)]


def by_rows(evidence: Evidence) -> list[ScoreTable]:
    whole, baseline = Contest.of(evidence), evidence.plan.baselines[0]
    contests = whole.by_rows()
    columns = {f"Wins, {n}": _wins(own, "brier", f"wins-{n}") for n, own in contests.items()}
    for n, own in contests.items():
        columns[f"NLL / {baseline}, {n}"] = _ratios(own, baseline, f"nll-over-{baseline}-{n}")
    caption = "Win rates by Brier score, and NLL, by the number of calibration rows."
    sizes = ", ".join(f"{len(own.shared_tasks)} sets for {n} rows" for n, own in contests.items())
    notes = [f"{WIN_RATE} {RATIO} {INTERVALS} There are {sizes}."]
    return [_table(evidence, caption, "method", whole.methods, columns, notes)]


def by_set(evidence: Evidence) -> list[ScoreTable]:
    contest, measure = Contest.of(evidence), Measure("nll", "NLL")
    sets = {
        dataset: _marked(
            {
                method: Cell.mean(f"{method}/nll", measure, fit.assign(value=fit["nll"]), "")
                for method, fit in fits.groupby("method")
            },
            min,
        )
        for dataset, fits in contest.fits.groupby("dataset", sort=False)
    }
    tables = []
    for start in range(0, len(contest.methods) or 1, METHODS_IN_A_TABLE):
        methods = contest.methods[start : start + METHODS_IN_A_TABLE]
        columns = {m: {name: own[m] for name, own in sets.items() if m in own} for m in methods}
        title = f"The calibrators from place {start + 1}" if start else ""
        caption = f"Test NLL of each calibrator on each set. {title and f'{title}.'}".strip()
        tables.append(replace(_table(evidence, caption, "set", [*sets], columns), title=title))
    return tables


def _table(
    evidence: Evidence,
    caption: str,
    key: str,
    labels: Sequence[str],
    columns: Mapping[str, Column],
    notes: Sequence[str] = (),
) -> ScoreTable:
    def placed(label: str, cell: Cell | None) -> Cell | None:
        return cell and replace(cell, id=evidence.cell_id(label, cell.id))

    rows = [Row({key: n}, [placed(n, each.get(n)) for each in columns.values()]) for n in labels]
    return ScoreTable(caption, list(columns), rows, notes)


def _kinds(contest: Contest) -> dict[str, Contest]:
    """Its binary sets and its others, if it has both."""
    kinds = contest.fits.groupby(np.where(contest.fits["is_binary"], "binary", "multiclass"))
    return {kind: Contest(fits) for kind, fits in kinds} if len(kinds) == 2 else {}


def _wins(contest: Contest, metric: str, id: str) -> Column:
    measure = Measure(f"win_rate_{metric}", "Win rate", decimals=2)
    cells = _means(contest, contest.win_rates(metric), id, measure)
    shares = {m: replace(c, interval=tuple(np.clip(c.interval, 0, 1))) for m, c in cells.items()}
    return _marked(shares, max)


def _ratios(contest: Contest, baseline: str, id: str) -> Column:
    def exponentiated(cell: Cell) -> Cell:
        value, low, high = np.exp([cell.value, *cell.interval]).tolist()
        return replace(cell, value=value, interval=(low, high), how=f"geometric {cell.how}")

    logs = contest.differences("nll", baseline)
    column = _means(contest, logs, id, Measure("nll_ratio", "NLL ratio"), baseline)
    return _marked({method: exponentiated(cell) for method, cell in column.items()}, min)


def _median_ratios(contest: Contest, baseline: str) -> Column:
    medians = np.exp(contest.differences("nll", baseline).median().dropna())
    id, measure = f"median-over-{baseline}", Measure("nll_ratio", "NLL ratio")
    return _marked(_cells(contest, medians, id, measure, "median over the sets", baseline), min)


def _sets_below(contest: Contest, baseline: str) -> Column:
    logs = contest.differences("nll", baseline).drop(columns=baseline, errors="ignore")
    counts, measure = (logs < 0).sum().where(logs.count() > 0), Measure("sets", "Sets", decimals=0)
    how = "the number of sets on which its NLL is lower"
    return _cells(contest, counts, f"below-{baseline}", measure, how, baseline)


def _p_values(contest: Contest, baseline: str) -> Column:
    how, measure = "signed-rank test over tasks, with Holm's correction", Measure("p", "p")
    return _cells(contest, contest.p_values(baseline), f"p-{baseline}", measure, how, baseline)


def _seconds(contest: Contest) -> Column:
    medians, measure = contest.grid("seconds").median().dropna(), Measure("seconds", "Seconds")
    return _cells(contest, medians, "seconds", measure, "median over the sets")


def _means(
    contest: Contest, values: pd.DataFrame, id: str, measure: Measure, baseline: str = ""
) -> Column:
    """From values by set and method."""
    known = {method: values[method].dropna() for method in values}
    found = {m: mean_over_tasks(own, contest.shared_tasks[own.index]) for m, own in known.items()}
    means = pd.Series({method: mean for method, (mean, _, _) in found.items()})
    how = "mean over the sets, with a 95% interval over tasks"
    cells = _cells(contest, means, id, measure, how, baseline)
    return {m: c if m == baseline else replace(c, interval=found[m][1:]) for m, c in cells.items()}


def _cells(
    contest: Contest, values: pd.Series, id: str, measure: Measure, how: str, baseline: str = ""
) -> Column:
    """From values by method. A cell lists the runs of its method, and of any baseline."""
    # A run has failed here if any of its draws has.
    runs = contest.fits.sort_values("status", kind="stable").drop_duplicates("run_id", keep="last")
    return {
        method: Cell.of_runs(id, measure, runs[runs["method"].isin([method, baseline])], value, how)
        for method, value in values.items()
    }


def _marked(cells: Column, best: Callable[..., float]) -> Column:
    top = best((cell.value for cell in cells.values() if math.isfinite(cell.value)), default=None)
    return {label: replace(cell, is_best=cell.value == top) for label, cell in cells.items()}

"""A study's tables: one for each data set, and any of the thesis's."""

import pkgutil
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import pandas as pd

from calibrant.pipeline.score import Scorer
from calibrant.report.grid import REHEARSAL, ScoreTable
from calibrant.report.headings import full_names
from calibrant.report.markup import csv, latex, markdown
from calibrant.report.paper import for_a_paper
from calibrant.report.study.evidence import Evidence
from calibrant.report.variants import with_variants
from calibrant.report.views import View
from calibrant.store.files import write_atomically
from calibrant.store.scores import read_scores
from calibrant.studies.exhibits import Exhibit
from calibrant.studies.plan import Plan


def write_tables(plan: Plan) -> list[Path]:
    every = all_tables(Scorer(plan), views(plan))
    return [path for name, tables in every for path in write_table(plan, name, tables)]


def all_tables(scorer: Scorer, of_datasets: list[View]) -> Iterator[tuple[str, list[ScoreTable]]]:
    """Under the name of its files, each table with its further ones."""
    for exhibit in scorer.plan.exhibits.values():
        if not exhibit.is_figure:
            yield exhibit.name, exhibit_tables(exhibit, scorer)
    for view in of_datasets:
        yield view.dataset, view.tables()


def views(plan: Plan, scores: pd.DataFrame | None = None) -> list[View]:
    """Of some scores, or else of the score file. Further test sets have exhibits of their own."""
    found = []
    scores = read_scores(plan.layout.scores) if scores is None else scores
    scores = scores[scores["shift"].isna()]
    scores = scores.fillna({"task": "regression"})  # of a user's table that has not been read
    for (dataset, task), rows in scores.groupby(["dataset", "task"], sort=False):
        metrics = {name: plan.catalogue.find("metric", name) for name in rows["metric"].unique()}
        found.append(View(dataset, task, with_variants(rows), metrics))
    return found


def exhibit_tables(exhibit: Exhibit, scorer: Scorer) -> list[ScoreTable]:
    tables = pkgutil.resolve_name(exhibit.function)(Evidence(exhibit, scorer))
    shown = exhibit.shown(scorer.plan.parts).values()
    sources = {result.run.origin for results in shown for result in results}
    missing = sorted(run.label for run in sources if scorer.states.of(run) == "failed")
    if not missing:
        return tables
    note = (
        f"Made without {', '.join(missing)}, whose files could not be had. See `calibrant status`."
    )
    return [replace(table, notes=[*table.notes, note]) for table in tables]


def write_table(plan: Plan, name: str, tables: list[ScoreTable]) -> list[Path]:
    texts = table_files(plan, name, tables)
    for path, text in texts.items():
        write_atomically(path, text)
    return list(texts)


def table_files(plan: Plan, name: str, tables: list[ScoreTable]) -> dict[Path, str]:
    """The content of a table's files. In LaTeX each further table has its own, under further/."""
    if plan.is_rehearsal:
        tables = [replace(table, caption=f"{REHEARSAL} {table.caption}") for table in tables]
    titles, texts = full_names(plan.catalogue) | {"uncalibrated": "Uncalibrated"}, {}
    for number, table in enumerate(tables, 1):
        folder, label = ("", name) if number == 1 else ("further/", f"{name}-{number}")
        texts[f"{folder}{label}.tex"] = latex(for_a_paper(table, titles), label)
    texts[f"{name}.md"] = "\n".join(map(markdown, tables))
    texts[f"{name}.csv"] = csv(tables, "rehearsal" if plan.is_rehearsal else "measured")
    return {plan.layout.tables / file: text for file, text in texts.items()}

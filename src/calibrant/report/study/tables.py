"""A study's tables: one for each data set, and any of the thesis's."""

from collections.abc import Iterator
from pathlib import Path

from calibrant.pipeline.score import Scorer
from calibrant.report.grid import ScoreTable
from calibrant.report.study.exhibits import exhibit_tables
from calibrant.report.study.table_files import write_table
from calibrant.report.study.views import views
from calibrant.report.views import View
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

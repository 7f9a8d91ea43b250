"""A study's table as its three files."""

from dataclasses import replace
from pathlib import Path

from calibrant.report.grid import REHEARSAL, ScoreTable
from calibrant.report.markup import csv, latex, markdown
from calibrant.store.files import write_atomically
from calibrant.studies.plan import Plan


def write_table(plan: Plan, name: str, tables: list[ScoreTable]) -> list[Path]:
    texts = table_files(plan, name, tables)
    for path, text in texts.items():
        write_atomically(path, text)
    return list(texts)


def table_files(plan: Plan, name: str, tables: list[ScoreTable]) -> dict[Path, str]:
    """The content of the three files of a table and its further ones."""
    if plan.is_rehearsal:
        tables = [replace(table, caption=f"{REHEARSAL} {table.caption}") for table in tables]
    texts = {
        "md": "\n".join(map(markdown, tables)),
        "tex": "\n".join(map(latex, tables)),
        "csv": csv(tables, "rehearsal" if plan.is_rehearsal else "measured"),
    }
    return {plan.layout.tables / f"{name}.{suffix}": text for suffix, text in texts.items()}

"""Finding a table's cell by its id: as last written, or as computed from its runs now."""

import pandas as pd

from calibrant.errors import InputError, nearest
from calibrant.pipeline.score import Scorer
from calibrant.report.grid import Cell
from calibrant.report.study.tables import exhibit_tables, views
from calibrant.store.scores import frame_of
from calibrant.studies.plan import Plan


def written_cells(plan: Plan, table: str) -> pd.DataFrame | None:
    """A table's CSV as text, indexed by the cells' ids, or None if it cannot be read."""
    try:
        path = plan.layout.tables / f"{table}.csv"
        return pd.read_csv(path, index_col="cell", dtype=str, keep_default_na=False, na_values="")
    except (OSError, ValueError):
        return None


def written_value(plan: Plan, cell_id: str) -> float:
    """The cell's value in its table's CSV, or NaN if that lacks it."""
    cells = written_cells(plan, cell_id.partition("/")[0])
    return float("nan" if cells is None else cells["value"].get(cell_id, "nan"))


def written_cell(plan: Plan, cell_id: str) -> pd.Series:
    cells = written_cells(plan, _table_of(plan, cell_id))
    if cells is None:
        raise InputError(
            f"{plan.layout.tables} does not have that table. Make it with `calibrant report`, or "
            "name another study with --study."
        )
    if cell_id not in cells.index:
        raise _no_such_cell(cell_id, list(cells.index))
    return cells.loc[cell_id]


def present_cell(scorer: Scorer, cell_id: str) -> Cell:
    """The cell computed afresh, whatever the written tables say."""
    plan = scorer.plan
    name = _table_of(plan, cell_id)
    if name in plan.exhibits:
        tables = exhibit_tables(plan.exhibits[name], scorer)
    else:
        unshifted = (result for result in plan.results if result.clean is None)
        results = [result for result in unshifted if result.labels["dataset"] == name]
        tables = [t for view in views(plan, frame_of(scorer.rows(results))) for t in view.tables()]
    cells = {cell.id: cell for table in tables for _, cell in table.cells}
    if cell_id not in cells:
        raise _no_such_cell(cell_id, list(cells))
    return cells[cell_id]


def _table_of(plan: Plan, cell_id: str) -> str:
    names = [*plan.datasets, *(name for name, each in plan.exhibits.items() if not each.is_figure)]
    if (name := cell_id.partition("/")[0]) not in names:
        raise InputError(
            f"the {plan.layout.root.name} study has no table {name!r}. A cell's id begins with one "
            f"of: {', '.join(names)}. For another study, give --study."
        )
    return name


def _no_such_cell(cell_id: str, valid: list[str]) -> InputError:
    hint = f"Did you mean {nearest(cell_id, valid)}? " if valid else ""
    return InputError(f"there is no cell {cell_id}. {hint}Ids are in the tables' CSV files.")

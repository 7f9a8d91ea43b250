"""What `calibrant gp` is asked to learn: a user's table, or a data set of the catalogue."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from calibrant.config.choices import choose
from calibrant.config.published import dataset_notes
from calibrant.data import Table
from calibrant.data.encoding import Encoding
from calibrant.data.splits import Indices, table_split
from calibrant.data.user_tables import TASKS, read_table
from calibrant.errors import InputError, nearest, warn, within
from calibrant.experiments.stages.data import built
from calibrant.registry.catalogue import Catalogue

FEWEST_ROWS = 5  # to train on
FEW_TEST_ROWS = 10
USUAL_SPLITS = 5


@dataclass(frozen=True)
class Problem:
    name: str  # of the data set, or of the file
    table: Table
    notes: Sequence[str] = ()  # on a data set, to go beside its results
    reading: Sequence[str] = ()  # what was made of a user's table
    encoding: Encoding | None = None  # which only a user's table has

    @property
    def training_rows(self) -> Indices:
        """All but those of a fixed test set."""
        is_test = self.table.is_test
        return np.arange(len(self.table.targets)) if is_test is None else np.flatnonzero(~is_test)

    @property
    def summary(self) -> str:
        rows, inputs = self.table.inputs.shape
        task = f"{len(self.table.classes)} classes" if self.table.classes else "regression"
        noun = "inputs" if inputs > 1 else "input"
        return f"{self.name}: {rows} rows, {inputs} {noun}, {task}."


def read_problem(
    source: str, catalogue: Catalogue, data_dir: Path | None, **options: Any
) -> Problem:
    """`options` are those of `read_table`. A file has the last word over a data set of its name."""
    path = Path(source)
    names = [entry.name for entry in catalogue.entries("dataset") if entry.family in TASKS]
    if source not in names or path.is_file():
        if not (path.exists() or path.suffix or len(path.parts) > 1):
            raise InputError(
                f"{source!r} is neither a file nor a data set of tables. Did you mean "
                f"{nearest(source, names)!r}? Valid: {', '.join(sorted(names))}."
            )
        found = read_table(path, **options)
        return Problem(path.name, found.table, reading=found.notes, encoding=found.encoding)
    if option := next((name for name, value in options.items() if value), None):
        raise InputError(
            f"--{option.replace('_', '-')} is for a table of your own, and {source} is a data set "
            "of the catalogue. Remove it, or give the path of a file."
        )
    dataset = choose(catalogue, "dataset", source).bind(data_dir=data_dir)
    table = built(dataset)
    assert isinstance(table, Table), "its family is that of a table"
    return Problem(source, table, dataset_notes(source))


def usable_splits(problem: Problem, asked: Sequence[int]) -> list[int]:
    """Those asked for, or else the usual ones. Each is made once here, to refuse it early."""
    table = problem.table
    splits = list(asked or range(1, 1 + (table.folds or USUAL_SPLITS)))
    if table.is_test is not None:
        if len(asked) > 1:
            warn("The test set is fixed, so all splits are the same and only the first is run.")
        splits = [1]
    with within(problem.name):
        parts = [table_split(table, split) for split in splits]
        if (count := min(len(train) for train, _ in parts)) < FEWEST_ROWS:
            raise InputError(
                f"a split leaves {count} rows to train on. Give {FEWEST_ROWS} or more."
            )
    if (fewest := min(len(test) for _, test in parts)) < FEW_TEST_ROWS:
        warn(f"A split has only {fewest} test rows, so its scores are rough.")
    if repeats := len(parts) - len({frozenset(test.tolist()) for _, test in parts}):
        warn(f"{repeats} of the splits repeat another, so the standard errors are too small.")
    return splits

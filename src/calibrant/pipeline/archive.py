"""Scores in an archive, which keeps what was found from predictions and few of the predictions."""

import json
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from calibrant.pipeline.score import Scorer
from calibrant.registry.catalogue import Entry
from calibrant.registry.source import Symbol
from calibrant.store.checksummed import checksummed_bytes
from calibrant.store.files import write_atomically
from calibrant.store.outputs import read_output
from calibrant.store.scores import read_scores
from calibrant.studies.plan import Plan
from calibrant.studies.runs import Result, Run

HELD_OUT = "held-out.parquet"  # a network's logits, without its training rows


class ArchivedScorer(Scorer):
    """What was found stands, whatever code has changed since. Nothing is written unasked.

    Args:
        fresh: For the runs to score anew, by id, a function that gives each output by its name.
    """

    def __init__(self, plan: Plan, fresh: Mapping[str, Callable[[str], Any]] = {}) -> None:
        super().__init__(plan)
        self.fresh = fresh
        self._known = {run_id: {} for run_id in fresh}
        self._scores: dict[tuple[str, str], list[Any]] = defaultdict(list)
        if plan.layout.scores.exists():
            for row in read_scores(plan.layout.scores).itertuples():
                self._scores[row.run_id, row.method].append(row)

    def output(self, run: Run, name: str) -> Any:
        if run.id in self.fresh:
            return self.fresh[run.id](name)
        path = self.kept(run, name)
        return read_output(path) if path else None

    def kept(self, run: Run, name: str) -> Path | None:
        """The archive's file for one of a run's outputs, if it has one."""
        record, name = self.states.record(run), HELD_OUT if name == "logits.parquet" else name
        folder = self.plan.layout.run(run.id)
        return record.checked_output(folder, name) if record and (folder / name).exists() else None

    def write_memos(self) -> None:
        """Keep what was found from the fresh runs' predictions, but for the test scores."""
        for run_id in self.fresh:
            known = self._known[run_id].items()
            if memo := {key: value for key, value in known if " test score " not in key}:
                write_atomically(self.plan.layout.memo(run_id), checksummed_bytes("memo", memo))

    def _values(self, result: Result, metrics: list[Entry], split: str) -> dict[str, float | None]:
        if split != "test" or result.run.id in self.fresh:
            return super()._values(result, metrics, split)
        variant = {f"method.{key}": value for key, value in result.variant.items()}
        return {
            row.metric: row.value
            for row in self._scores[result.run.id, result.labels["method"]]
            if row.status == "done" and variant.items() <= json.loads(row.settings).items()
        }

    def _key(self, results: Sequence[Result], what: str, code: str | Symbol) -> str:
        return f"{results[0].file} {what}"

    def _remember(self, result: Result) -> None:
        """See `write_memos`."""

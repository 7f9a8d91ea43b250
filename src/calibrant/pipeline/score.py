"""Every metric on every stored prediction of a study, each computed once."""

import json
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from calibrant.data.predictions import Logits, on_rows
from calibrant.experiments.evaluate import evaluate, resample
from calibrant.metrics import Categorical
from calibrant.metrics.arguments import as_weights
from calibrant.metrics.intervals import RESAMPLES, estimate, worth
from calibrant.numerics import Floats
from calibrant.pipeline.reuse import States
from calibrant.registry.catalogue import Entry
from calibrant.registry.source import Symbol
from calibrant.runtime import progress
from calibrant.store.checksummed import checksummed_bytes, read_checksummed
from calibrant.store.files import write_atomically
from calibrant.store.formats import DamagedFile
from calibrant.store.outputs import read_output
from calibrant.store.records import Record
from calibrant.store.scores import write_scores
from calibrant.studies.plan import Plan
from calibrant.studies.runs import Result, Run

SCORING = "calibrant.pipeline.score.Scorer", "calibrant.store.predictions.read_predictions"
STATUS = {"done": "done", "failed": "failed", "crashed": "failed"}  # any other state is "waiting"


def score_study(plan: Plan) -> list[Path]:
    write_scores(plan.layout.scores, Scorer(plan).rows(plan.results, check=True))
    return [plan.layout.scores]


class Scorer:
    """Scores are remembered beside each run, under the checksums of the predictions and the metric.

    Args:
        afresh: Whether to compute every score again, and to remember none.
    """

    def __init__(self, plan: Plan, afresh: bool = False) -> None:
        self.plan, self.states, self.afresh = plan, States(plan), afresh
        self._known: dict[str, dict[str, Any]] = {}

    def rows(
        self,
        results: Sequence[Result],
        metrics: Collection[str] | None = None,
        split: str = "test",
        check: bool = False,
    ) -> list[dict[str, Any]]:
        """Those of the score file. A run that failed or waits has its rows too, with no value.

        With `check`, a file that is not as its run left it is refused though its scores are known.
        """
        scored = []
        for number in progress.count(len(results), "result"):
            result = results[number - 1]
            origin = self.states.record(result.run.origin)
            # Whether a user's table has classes shows only once it has been read.
            task = (origin.fitted if origin else {}).get("task", result.labels["task"])
            every = self.plan.catalogue.metrics(task, binary=True)
            wanted = [metric for metric in every if metrics is None or metric.name in metrics]
            if check and self.states.of(result.run) == "done":
                self._path(result.run, result.file)
            scored.append((result, task, wanted, self._values(result, wanted, split)))
        # Whether a data set has two classes shows only in its finished runs.
        measured: dict[str, set[str]] = defaultdict(set)
        for result, *_, values in scored:
            measured[result.labels["dataset"]] |= {n for n, v in values.items() if v is not None}
        rows = []
        for result, task, wanted, values in scored:
            shared = result.labels | {
                "task": task,
                "status": STATUS.get(self.states.of(result.run), "waiting"),
                "reason": self.states.why(result.run) or None,
                "run_id": result.run.id,
                "settings": json.dumps(result.settings),
            }
            rows += [
                shared | {"metric": metric.name, "value": values.get(metric.name)}
                for metric in wanted
                if metric.family != "binary" or metric.name in measured[result.labels["dataset"]]
            ]
        return rows

    def interval(self, result: Result, metric: Entry, split: str = "test") -> tuple[float, float]:
        """The ends of the 95% bootstrap interval of a finished classifier's score."""

        def count(stored: Logits) -> float:
            rows = stored.of(split)
            return worth(as_weights(rows.weights, len(rows.labels)), rows.groups)

        units = self.remembered([result], f"{split} worth", f"{worth.__module__}.worth", count)
        values = self.resamples(result, metric, split)
        return estimate(metric.load(), values, units=units or np.inf)[1:]

    def resamples(
        self, result: Result, metric: Entry, split: str = "test", count: int = RESAMPLES
    ) -> Floats:
        """(1 + R,): a finished classifier's score, then that on each resample of its rows.

        Results on the same rows share their resamples, so they can be paired.
        """

        def compute(stored: Logits) -> Floats:
            prediction, truth, weights = on_rows(stored, split)
            assert isinstance(prediction, Categorical)
            groups = stored.of(split).groups
            return resample([(prediction, metric)], truth, weights, groups, count=count)[0]

        what = f"{split} resamples {metric.name}" + (f" {count}" if count != RESAMPLES else "")
        found = self.remembered([result], what, metric.symbol, compute)
        return np.full(1 + count, np.nan) if found is None else found

    def remembered(
        self, results: Sequence[Result], what: str, code: str | Symbol, compute: Callable[..., Any]
    ) -> Any:
        """`compute` of the predictions of finished results, or None if they were not kept.

        It is computed again once they or the definition `code` have changed.
        """
        key, known = self._key(results, what, code), self._known_of(results[0])
        if key not in known:
            predictions = [self.output(result.run, result.file) for result in results]
            if any(each is None for each in predictions):
                return None
            known[key] = compute(*predictions)
            self._remember(results[0])
        return known[key]

    def output(self, run: Run, name: str) -> Any:
        """One of a finished run's files, read."""
        return read_output(self._path(run, name))

    def _values(self, result: Result, metrics: list[Entry], split: str) -> dict[str, float | None]:
        """None for a metric that does not apply."""
        if self.states.of(result.run) != "done":
            return {}
        known = self._known_of(result)
        keys = {m: self._key([result], f"{split} score {m.name}", m.symbol) for m in metrics}
        lacking = [metric for metric in metrics if keys[metric] not in known]
        if lacking and (stored := self.output(result.run, result.file)):
            groups = stored.of(split).groups if isinstance(stored, Logits) else None
            scores = evaluate(*on_rows(stored, split), lacking, groups)
            known |= {keys[metric]: scores[metric.name] for metric in lacking}
            self._remember(result)
        return {metric.name: known.get(key) for metric, key in keys.items()}

    def _key(self, results: Sequence[Result], what: str, code: str | Symbol) -> str:
        files = [self._record(result.run).outputs[result.file] for result in results]
        hashes = [*files, self.plan.hash_of(code), self.plan.hash_of(*SCORING)]
        return " ".join([*(each[:16] for each in hashes), what])

    def _path(self, run: Run, name: str) -> Path:
        return self._record(run).checked_output(self.plan.layout.run(run.id), name)

    def _record(self, run: Run) -> Record:
        record = self.states.record(run)
        assert record is not None
        return record

    def _known_of(self, result: Result) -> dict[str, Any]:
        run_id = result.run.id
        if run_id not in self._known:
            self._known[run_id] = {}
            if not self.afresh:
                with suppress(DamagedFile):
                    self._known[run_id] = read_checksummed(self.plan.layout.memo(run_id), "memo")[1]
        return self._known[run_id]

    def _remember(self, result: Result) -> None:
        if not self.afresh:
            with suppress(OSError):  # a folder that may only be read can still be scored
                content = checksummed_bytes("memo", self._known[result.run.id])
                write_atomically(self.plan.layout.memo(result.run.id), content)

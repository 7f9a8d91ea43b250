"""What one table or figure may draw on: its own results, as they now stand."""

import json
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from calibrant.metrics.intervals import RESAMPLES
from calibrant.numerics import Floats
from calibrant.pipeline.score import STATUS, Scorer
from calibrant.report.grid import Measure
from calibrant.store.records import Record
from calibrant.store.scores import frame_of
from calibrant.studies.exhibits import Exhibit
from calibrant.studies.runs import Result, Run


class Evidence:
    def __init__(self, exhibit: Exhibit, scorer: Scorer) -> None:
        self.exhibit, self.scorer, self.plan = exhibit, scorer, scorer.plan
        self._parts = exhibit.shown(self.plan.parts)
        calibrated = [r.labels for r in self.results() if r.run.stage == "calibrate"]
        self._as_published = {own["method"] for own in calibrated if own["recipe"] == "thesis"}

    def results(self, part: str | None = None) -> list[Result]:
        """Of one of its parts, or of all, finished or not."""
        return [r for name, results in self._parts.items() if part in (None, name) for r in results]

    def finished(self, part: str | None = None) -> list[Result]:
        return [result for result in self.results(part) if self.status(result) == "done"]

    def scores(
        self, metrics: Sequence[str], part: str | None = None, split: str = "test"
    ) -> pd.DataFrame:
        """The columns of the score file, with `settings` as dictionaries, and each row's `result`.

        A row whose `status` is not "done" has no value. A GP with a plug-in's flow is a method of
        its own here, so that it is not taken for the thesis's. So is a tuned calibrator that stands
        beside its published form.
        """
        results = self.results(part)
        scores = frame_of(self.scorer.rows(results, metrics, split))
        by_key = {result.key: result for result in results}
        keys = zip(scores["run_id"], scores["method"], scores["settings"], strict=True)
        own = [by_key[key] for key in keys]
        return scores.assign(
            result=pd.Series(own, dtype=object),
            method=pd.Series(list(map(self._method_name, own)), dtype=scores["method"].dtype),
            settings=scores["settings"].map(json.loads),
        )

    def fitted(self, name: str, part: str | None = None) -> pd.DataFrame:
        """As `scores`, for a number in the run records. `{method}` in its name is the result's."""
        rows = self.scores(["nll"], part)
        found = [
            self._found(result.run).get(name.format(method=result.labels["method"]))
            for result in rows["result"]
        ]
        return rows.assign(metric=name, value=pd.Series(found, dtype=float))

    def resamples(self, results: Iterable[Result], metric: str, count: int = RESAMPLES) -> Floats:
        """(results, R): the scores of finished classifiers on resamples of their test rows."""
        entry = self.plan.catalogue.find("metric", metric)
        return np.array([self.scorer.resamples(each, entry, count=count)[1:] for each in results])

    def measure(self, metric: str) -> Measure:
        return Measure.of(self.plan.catalogue.find("metric", metric))

    def cell_id(self, *labels: Any) -> str:
        return "/".join([self.exhibit.name, *map(str, labels)]).replace(" ", "-")

    def status(self, result: Result) -> str:
        """As in the score file: done, failed or waiting."""
        return STATUS.get(self.scorer.states.of(result.run), "waiting")

    def record(self, run: Run) -> Record | None:
        """None unless it has finished."""
        return self.scorer.states.record(run) if self.scorer.states.of(run) == "done" else None

    def output(self, run: Run, name: str) -> Any:
        """One of a run's files, read, or None if it has not finished or keeps no such file."""
        record = self.record(run)
        if record is None or name not in record.outputs:
            return None
        return self.scorer.output(run, name)

    def why_absent(self, results: Sequence[Result]) -> str:
        """Why none of these has a file to draw."""
        statuses = set(map(self.status, results))
        if "done" in statuses:
            return "not kept by this fit"
        return "failed" if "failed" in statuses else "not run"

    def gaps(self) -> str:
        """A sentence on the results that it lacks, or ""."""
        counts = Counter(map(self.status, self.results()))
        lacking = {"failed": counts["failed"], "have not run": counts["waiting"]}
        said = " and ".join(f"{count} {what}" for what, count in lacking.items() if count)
        return said and f"Of its {counts.total()} results, {said}."

    def _found(self, run: Run) -> dict[str, Any]:
        record = self.record(run)
        return record.fitted if record else {}

    def _method_name(self, result: Result) -> str:
        name = result.labels["method"]
        if name in self._as_published and result.labels["recipe"] == "tuned":
            return f"{name} tuned"
        parts = [part for choice in result.run.methods.values() for part in choice.parts]
        return "+".join([name, *dict.fromkeys(part.name for part in parts if part.is_plugin)])

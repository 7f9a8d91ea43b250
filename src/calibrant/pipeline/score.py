"""The one evaluator: every metric on every stored prediction."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

from calibrant import progress
from calibrant.data.predictions import on_test_rows
from calibrant.metrics import Categorical
from calibrant.store.predictions import read_predictions
from calibrant.store.records import Record, read_record
from calibrant.store.scores import write_scores
from calibrant.studies.plan import Plan
from calibrant.studies.runs import Result


def score_study(plan: Plan) -> list[Path]:
    origins = {result.run.origin.id for result in plan.results}
    found = {run_id: read_record(plan.layout.record(run_id)).fitted for run_id in origins}
    results = [_with_task(result, found[result.run.origin.id]) for result in plan.results]
    scored = [
        _values(plan, results[number - 1]) for number in progress.count(len(results), "result")
    ]
    # Whether a data set has two classes shows only in its finished runs.
    pairs = list(zip(results, scored, strict=True))
    measured = {(result.labels["dataset"], name) for result, (_, names) in pairs for name in names}
    rows = []
    for result, (record, values) in pairs:
        shared = result.labels | {
            "status": record.status,
            "reason": record.reason,
            "run_id": record.run_id,
            "settings": json.dumps(result.settings),
        }
        # A failed run has its rows too, with a reason and no value.
        rows += [
            shared | {"metric": metric.name, "value": values.get(metric.name)}
            for metric in plan.catalogue.metrics(result.labels["task"], binary=True)
            if metric.family != "binary" or (result.labels["dataset"], metric.name) in measured
        ]
    write_scores(plan.layout.scores, rows)
    return [plan.layout.scores]


def _with_task(result: Result, found: dict[str, Any]) -> Result:
    """Whether a user's table has classes shows only once it has been read."""
    task = found.get("task", result.labels["task"])
    return replace(result, labels=result.labels | {"task": task})


def _values(plan: Plan, result: Result) -> tuple[Record, dict[str, float]]:
    record = read_record(plan.layout.record(result.run.id))
    if record.status != "done":
        return record, {}
    path = record.checked_output(plan.layout.run(record.run_id), result.file)
    prediction, truth = on_test_rows(read_predictions(path))
    binary = isinstance(prediction, Categorical) and prediction.log_probs.shape[1] == 2
    metrics = plan.catalogue.metrics(result.labels["task"], binary)
    return record, {metric.name: float(metric.load()(prediction, truth)) for metric in metrics}

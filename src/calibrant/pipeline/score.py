"""The one evaluator: every metric on every stored prediction."""

import json
from pathlib import Path
from typing import Any

from calibrant import progress
from calibrant.data.predictions import on_test_rows
from calibrant.store.predictions import read_predictions
from calibrant.store.records import read_record
from calibrant.store.scores import write_scores
from calibrant.studies.plan import Plan
from calibrant.studies.runs import Result


def score_study(plan: Plan) -> list[Path]:
    rows = []
    for number in progress.count(len(plan.results), "result"):
        rows += _scores(plan, plan.results[number - 1])
    write_scores(plan.layout.scores, rows)
    return [plan.layout.scores]


def _scores(plan: Plan, result: Result) -> list[dict[str, Any]]:
    """A row for each metric. A failed run has its rows too, with a reason and no value."""
    record = read_record(plan.layout.record(result.run.id))
    metrics = [
        m for m in plan.catalogue.entries("metric") if m.family in (result.labels["task"], "any")
    ]
    values = {}
    if record.status == "done":
        path = record.checked_output(plan.layout.run(record.run_id), result.file)
        test_set = on_test_rows(read_predictions(path))
        values = {metric.name: float(metric.load()(*test_set)) for metric in metrics}
    shared = result.labels | {
        "status": record.status,
        "reason": record.reason,
        "run_id": record.run_id,
        "settings": json.dumps(result.settings),
    }
    return [
        shared | {"metric": metric.name, "value": values.get(metric.name)} for metric in metrics
    ]

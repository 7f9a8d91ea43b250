"""Rough costs of runs that have not been done."""

from collections import defaultdict
from statistics import fmean
from typing import NamedTuple

from calibrant.pipeline.reuse import States
from calibrant.runtime.digest import digest
from calibrant.studies.runs import Run
from calibrant.studies.sizes import IMAGES, SIZES, Size
from calibrant.studies.work import prediction_bytes


class Cost(NamedTuple):
    gpu_hours: float
    cpu_hours: float
    gigabytes: float


SMALL = Size(1_500, 150, 2, 12)  # for a data set of unknown size
WEIGHTS = 100e6  # bytes of a typical network


def costs_of(runs: list[Run], states: States) -> dict[str, Cost]:
    measured = defaultdict(list)
    for run in states.plan.runs.values():
        if (record := states.record(run)) and record.status == "done":
            measured[_kind(run), record.device].append(record.seconds / 3600)
    costs = {}
    for run in runs:
        needs, work = states.plan.resources(run), states.plan.work(run)
        seconds = work.seconds(needs, states.plan.config) if work else 60 * needs.minutes
        hours = fmean(measured.get((_kind(run), needs.device)) or [seconds / 3600])
        size = SMALL if states.plan.is_rehearsal else SIZES.get(run.origin.label, SMALL)
        gpu_hours = hours * (needs.device == "cuda")
        costs[run.id] = Cost(gpu_hours, hours * needs.threads, _bytes(run, size) / 1e9)
    return costs


def _kind(run: Run) -> str:
    """Runs of one kind take about as long."""
    methods = [[choice.name, choice.changed] for choice in run.methods.values()]
    return digest([run.stage, run.origin.label, methods])


def _bytes(run: Run, size: Size) -> float:
    match run.stage:
        case "data":
            return size.rows * size.inputs * (3 * size.inputs if run.label in IMAGES else 8)
        case "weights":
            return WEIGHTS
        case "train":
            keeps_weights = bool(run.methods["backbone"].settings.get("dropout"))
            return 4 * size.rows * size.classes + WEIGHTS * keeps_weights
        case "gp":
            return prediction_bytes(run, size)
        case _:
            return 8 * 1.5 * size.test_rows * size.classes  # the held-out rows too

"""Rough costs of runs that have not been done."""

from typing import NamedTuple

from calibrant.pipeline.estimates import Estimates
from calibrant.pipeline.reuse import States
from calibrant.studies.plan import Plan
from calibrant.studies.runs import Run
from calibrant.studies.sizes import IMAGES, SIZES, Size
from calibrant.studies.work import USUAL_WEIGHT_BYTES, prediction_bytes, weight_bytes


class Cost(NamedTuple):
    gpu_hours: float
    cpu_hours: float
    gigabytes: float
    is_untimed: bool  # and so it has a time limit, but no hours


SMALL = Size(1_500, 150, 2, 12)  # for a data set of unknown size


def costs_of(runs: list[Run], states: States) -> dict[str, Cost]:
    plan, costs = states.plan, {}
    estimates = Estimates(plan).learn(plan.runs.values(), states)
    for run in runs:
        needs, seconds = plan.resources(run), estimates.seconds(run)
        hours = (seconds or 0) / 3600
        gigabytes = _bytes(run, _size(plan, run)) / 1e9 + weight_gigabytes(plan, run)
        gpu_hours = hours * (needs.device == "cuda")
        costs[run.id] = Cost(gpu_hours, hours * needs.threads, gigabytes, seconds is None)
    return costs


def weight_gigabytes(plan: Plan, run: Run) -> float:
    is_kept = run.stage == "train" and plan.keeps_weights(run)
    return weight_bytes(run, _size(plan, run)) / 1e9 if is_kept else 0


def _size(plan: Plan, run: Run) -> Size:
    return SMALL if plan.is_rehearsal else SIZES.get(run.origin.label, SMALL)


def _bytes(run: Run, size: Size) -> float:
    match run.stage:
        case "data":
            return size.rows * size.inputs * (3 * size.inputs if run.label in IMAGES else 8)
        case "weights":
            return USUAL_WEIGHT_BYTES
        case "train":
            return 4 * size.rows * size.classes
        case "gp":
            return prediction_bytes(run, size)
        case _:
            return 8 * 1.5 * size.test_rows * size.classes  # the held-out rows too

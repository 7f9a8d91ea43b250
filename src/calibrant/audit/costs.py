"""Rough costs of runs that have not been done."""

from collections import defaultdict
from statistics import fmean
from typing import NamedTuple

from calibrant.pipeline.reuse import States
from calibrant.studies.runs import Run


class Cost(NamedTuple):
    gpu_hours: float
    cpu_hours: float
    gigabytes: float


class Size(NamedTuple):
    rows: int
    test_rows: int
    classes: int
    row_bytes: int


SIZES = {
    "cifar10": Size(60_000, 10_000, 10, 3072),
    "cifar100": Size(60_000, 10_000, 100, 3072),
    "svhn": Size(99_289, 26_032, 10, 3072),
    "fashion_mnist": Size(70_000, 10_000, 10, 784),
    "birds": Size(11_788, 5_794, 200, 270_000),
    "cars": Size(16_185, 8_041, 196, 270_000),
    "vggface2": Size(210_000, 11_500, 2, 12_288),
    "adience": Size(17_500, 3_500, 2, 12_288),
    "year": Size(515_345, 51_630, 0, 728),
    "airline": Size(2_000_000, 100_000, 0, 72),
    "protein": Size(45_730, 4_573, 0, 80),
    **dict.fromkeys(["kin8nm", "naval", "power"], Size(10_000, 1_000, 0, 100)),
}
SMALL = Size(1_500, 150, 2, 100)  # for any other data set
WEIGHTS = 100e6  # bytes of a typical network
MIXTURE_BYTES = {"batgp": 80_000}  # of a test row; other GPs have about a hundred components
USUAL_MIXTURE_BYTES = 2_000


def costs_of(runs: list[Run], states: States) -> dict[str, Cost]:
    measured = defaultdict(list)
    for run in states.plan.runs.values():
        if (record := states.record(run)) and record.status == "done":
            measured[_kind(run), record.device].append(record.seconds / 3600)
    costs = {}
    for run in runs:
        needs = states.plan.resources(run)
        hours = fmean(measured.get((_kind(run), needs.device)) or [needs.minutes / 60])
        size = SMALL if states.plan.is_rehearsal else SIZES.get(run.origin.label, SMALL)
        gpu_hours = hours * (needs.device == "cuda")
        costs[run.id] = Cost(gpu_hours, hours * needs.threads, _bytes(run, size) / 1e9)
    return costs


def _kind(run: Run) -> tuple[str, ...]:
    """Runs of one kind take about as long."""
    return run.stage, run.origin.label, *(choice.name for choice in run.methods.values())


def _bytes(run: Run, size: Size) -> float:
    match run.stage:
        case "data":
            return size.rows * size.row_bytes
        case "weights":
            return WEIGHTS
        case "train":
            keeps_weights = bool(run.methods["backbone"].settings.get("dropout"))
            return 4 * size.rows * size.classes + WEIGHTS * keeps_weights
        case "gp":
            row = sum(MIXTURE_BYTES.get(p.name, USUAL_MIXTURE_BYTES) for p in run.predictors)
            return size.test_rows * row
        case _:
            return 8 * 1.5 * size.test_rows * size.classes  # the held-out rows too

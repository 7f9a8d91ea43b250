"""How long runs take and how much memory they need, learned from those that have finished."""

import math
from collections import defaultdict
from collections.abc import Iterable
from functools import cache
from statistics import fmean

from calibrant.pipeline.reuse import States
from calibrant.runtime.digest import digest
from calibrant.studies.jobs import Job
from calibrant.studies.plan import Plan
from calibrant.studies.resources import TIME_TO_SPARE
from calibrant.studies.runs import Run

MEMORY_TO_SPARE = 1.5  # a request over the peak that was measured
# What a job takes besides its runs: two Snakemakes, imports, reading and scoring.
OVERHEAD_MINUTES, OVERHEAD_MB = 10, 1000


class Estimates:
    """They leave `plan.resources` alone, by which every process must make the same jobs."""

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        # By kind and device, then by run: its seconds and its peak of memory.
        self._measured: dict[tuple[str, str], dict[str, tuple[float, int]]] = defaultdict(dict)

    def learn(self, runs: Iterable[Run], states: States | None = None) -> "Estimates":
        states = states or States(self.plan)
        for run in runs:
            if (record := states.record(run)) and record.status == "done":
                peak = record.environment.get("peak_memory_mb", 0)
                self._measured[_kind(run), record.device][run.id] = record.seconds, peak
        return self

    def seconds(self, run: Run) -> float | None:
        """The mean of its kind, or else by its counted operations. None if it has only a limit."""
        if like := self._like(run):
            return fmean(seconds for seconds, _ in like)
        work = self.plan.sizing.work(run)
        return work.seconds(self.plan.resources(run), self.plan.config) if work else None

    def request(self, job: Job) -> tuple[int, int]:
        """Minutes and megabytes. What the study states is kept."""
        minutes, overhead, memory = 0.0, 0, 0
        for run in job.runs:
            like, planned = self._like(run), self.plan.resources(run)
            stated = self.plan.sizing.stated(run).model_fields_set if like else set()
            if like and "minutes" not in stated:
                minutes += TIME_TO_SPARE * fmean(seconds for seconds, _ in like) / 60
                overhead = OVERHEAD_MINUTES
            else:
                minutes += planned.minutes
            if like and "memory_mb" not in stated:
                peak = max(megabytes for _, megabytes in like)
                memory = max(memory, math.ceil(MEMORY_TO_SPARE * peak) + OVERHEAD_MB)
            else:
                memory = max(memory, planned.memory_mb)
        needs = job.resources  # of a job with no runs
        return math.ceil(minutes + overhead) or needs.minutes, memory or needs.memory_mb

    def _like(self, run: Run) -> list[tuple[float, int]]:
        if not self._measured:
            return []
        return list(self._measured.get((_kind(run), self.plan.resources(run).device), {}).values())


@cache
def _kind(run: Run) -> str:
    """Runs of one kind differ only in their seed, their split or the network before them."""
    methods = [[choice.name, choice.changed] for choice in (*run.methods.values(), *run.predictors)]
    return digest([run.stage, run.origin.id, methods, run.options | {"split": None}])

"""Batching runs into jobs, since a job of seconds costs a cluster more than it computes."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from calibrant.studies.runs import STAGES, Run, digest
from calibrant.studies.schema import Resources

MINUTES_PER_JOB = 120  # a job takes further runs while their estimates stay within this


@dataclass(frozen=True)
class Job:
    name: str  # "STAGE/BATCH", or just the stage if there is one such job
    needs: tuple[str, ...]  # the names of the jobs that it follows
    resources: Resources
    fingerprint: str  # changes when, and only when, the job has something new to do
    runs: tuple[Run, ...] = ()


def batch(
    runs: Sequence[Run], resources: Callable[[Run], Resources], fingerprint: Callable[[Run], str]
) -> list[Job]:
    """Runs share a job if they have one group, one kind of hardware, and one job before them."""
    jobs: list[Job] = []
    job_of: dict[str, str] = {}
    for stage in STAGES:
        groups = defaultdict(list)
        for run in (run for run in runs if run.stage == stage):
            needs = (job_of[run.parent.id],) if run.parent else ()
            groups[run.group, needs, resources(run).device, resources(run).threads].append(run)
        numbers: Counter[str] = Counter()
        for (group, needs, *_), members in groups.items():
            for chunk in _chunks(members, resources):
                numbers[group] += 1
                name = f"{stage}/{group}-{numbers[group]}"
                total = _total([resources(run) for run in chunk])
                fingerprints = digest(sorted(map(fingerprint, chunk)))
                jobs.append(Job(name, needs, total, fingerprints, tuple(chunk)))
                job_of |= {run.id: name for run in chunk}
    return jobs


def _chunks(runs: list[Run], resources: Callable[[Run], Resources]) -> Iterator[list[Run]]:
    chunk: list[Run] = []
    for run in runs:
        if chunk and sum(resources(member).minutes for member in [*chunk, run]) > MINUTES_PER_JOB:
            yield chunk
            chunk = []
        chunk.append(run)
    yield chunk


def _total(needs: list[Resources]) -> Resources:
    """What runs need when they go one after another."""
    return needs[0].model_copy(
        update={
            "memory_mb": max(need.memory_mb for need in needs),
            "minutes": sum(need.minutes for need in needs),
        }
    )

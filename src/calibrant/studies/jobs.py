"""Batching runs into jobs, since a job of seconds costs a cluster more than it computes."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

from calibrant.config.schema import Resources
from calibrant.runtime.digest import digest
from calibrant.studies.runs import Run

MINUTES_PER_JOB = 120  # a job takes further runs while their estimates stay within this


@dataclass(frozen=True)
class Job:
    name: str  # "STAGE/BATCH", or just the stage if there is one such job
    needs: tuple[str, ...]  # the names of the jobs that it follows
    resources: Resources
    content: Callable[[], Any]  # put off, since hashing the code of every job takes seconds
    runs: tuple[Run, ...] = ()

    @cached_property
    def fingerprint(self) -> str:
        """Changes when, and only when, the job has something new to do."""
        return digest(self.content())


def batch(
    runs: Sequence[Run],
    resources: Callable[[Run], Resources],
    fingerprint: Callable[[Run], str],
    regroup: Callable[[Run], str] | None = None,
) -> list[Job]:
    """Runs share a job if they have one group, one kind of hardware, and the same jobs before.

    With `regroup` they have the groups that it gives, and share a job whatever they wait for.
    An input that is not among `runs` is taken to be there.
    """
    jobs: list[Job] = []
    job_of: dict[str, str] = {}
    numbers: Counter[str] = Counter()

    def content(members: list[Run]) -> list[str]:
        return sorted(map(fingerprint, members))

    def needs(members: list[Run]) -> tuple[str, ...]:
        sources = (source.id for run in members for source in run.inputs)
        return tuple(dict.fromkeys(job_of[source] for source in sources if source in job_of))

    for wave in _waves(runs):
        groups = defaultdict(list)
        for run in wave:
            group, before = (regroup(run), ()) if regroup else (run.group, needs([run]))
            hardware = resources(run).device, resources(run).threads
            held_out = run.options.get("validation")  # with other rows, it is another table's
            groups[f"{run.stage}/{group}", before, hardware, held_out].append(run)
        for (group, *_), members in groups.items():
            for chunk in _chunks(members, resources):
                numbers[group] += 1
                name = f"{group}-{numbers[group]}"
                total = _total([resources(run) for run in chunk])
                jobs.append(Job(name, needs(chunk), total, partial(content, chunk), tuple(chunk)))
                job_of |= {run.id: name for run in chunk}
    return jobs


def _waves(runs: Sequence[Run]) -> list[list[Run]]:
    """The runs by how many others lead up to them, so that no wave needs itself."""
    depths: dict[str, int] = {}
    waves = defaultdict(list)
    for run in runs:
        depths[run.id] = max((depths.get(source.id, -1) + 1 for source in run.inputs), default=0)
        waves[depths[run.id]].append(run)
    return [waves[depth] for depth in sorted(waves)]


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

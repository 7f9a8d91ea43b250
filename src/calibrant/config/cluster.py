"""The keys of `config.yaml` that describe a cluster and its GPUs."""

import math
import re

from pydantic import field_validator

from calibrant.config.yaml_files import Strict
from calibrant.settings import Positive

SLURM_TIME = re.compile(r"(?:(\d+)-)?(\d+(?::\d+){0,2})")


class Cluster(Strict):
    slurm_account: str | None = None
    slurm_partition: str | None = None
    slurm_qos: str | None = None
    slurm_constraint: str | None = None
    slurm_gpu_partition: str | None = None
    slurm_gpu_qos: str | None = None
    slurm_gpu_constraint: str | None = None
    slurm_gpu_type: str | None = None
    slurm_time_limit: str | None = None
    gpu_tflops: Positive = 20.0  # sustained by a network in mixed precision
    gpu_float64_tflops: Positive = 1.0

    @field_validator("slurm_time_limit")
    @classmethod
    def _as_slurm_writes_it(cls, time: str | None) -> str | None:
        if time is not None and not minutes_of(time):
            raise ValueError(f"{time!r} is no time limit. Write it as 240, 4:00:00 or 2-00:00:00.")
        return time

    def within_limit(self, minutes: int) -> int:
        return min(minutes, minutes_of(self.slurm_time_limit or "") or minutes)

    def placement(self, on_gpu: bool) -> dict[str, str | None]:
        """Options of sbatch. A GPU job takes the general one unless it has its own."""
        return {
            "account": self.slurm_account,
            "partition": (on_gpu and self.slurm_gpu_partition) or self.slurm_partition,
            "qos": (on_gpu and self.slurm_gpu_qos) or self.slurm_qos,
            "constraint": (on_gpu and self.slurm_gpu_constraint) or self.slurm_constraint,
        }


def minutes_of(time: str) -> int | None:
    """From M, M:S, H:M:S, D-H, D-H:M or D-H:M:S. None for any other text, such as "infinite"."""
    if not (match := SLURM_TIME.fullmatch(time)):
        return None
    days, clock = match[1], list(map(int, match[2].split(":")))
    units = (3600, 60, 1) if days or len(clock) == 3 else (60, 1)
    seconds = sum(count * unit for count, unit in zip(clock, units, strict=False))
    return 24 * 60 * int(days or 0) + math.ceil(seconds / 60)

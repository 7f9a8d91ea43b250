"""Runs, and the results that they give."""

import hashlib
import json
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from calibrant.studies.choices import Choice

# Each stage's computation. The code that it refers to counts as the stage's code.
STAGES = {
    "data": "calibrant.pipeline.stages.data.prepare",
    "read": "calibrant.pipeline.stages.read.read_logits",
    "read_table": "calibrant.pipeline.stages.read_table.read_own_table",
    "train": "calibrant.pipeline.stages.train.train_network",
    "calibrate": "calibrant.pipeline.stages.calibrate.calibrate",
    "gp": "calibrant.pipeline.stages.gp.fit_gp",
}

# The output of each stage that the next one reads.
HANDED_ON = {
    "data": "data.safetensors",
    "read": "logits.parquet",
    "read_table": "data.safetensors",
    "train": "logits.parquet",
}


def digest(content: Any) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


@dataclass(frozen=True, eq=False)
class Run:
    """One fit, of one of its parent's outputs."""

    stage: str
    label: str  # the readable part of its id
    group: str  # runs of one group may share a job
    parent: "Run | None"
    methods: dict[str, Choice]  # by the stage's argument names, as are `options`
    options: dict[str, Any] = field(default_factory=dict)
    replicate: int | None = None  # tells apart runs that differ in nothing but their seed
    predictors: tuple[Choice, ...] = ()  # other methods that predict from this fit

    @cached_property
    def id(self) -> str:
        return f"{self.label}-{self._identity[:10]}"

    @property
    def seed(self) -> int:
        return int(self._identity[:8], 16)

    @property
    def settings(self) -> dict[str, Any]:
        """Its own settings, with the defaults filled in."""
        methods = {role: {"name": c.name, **c.settings} for role, c in self.methods.items()}
        parent = {"parent": self.parent.id} if self.parent else {}
        replicate = {} if self.replicate is None else {"seed": self.replicate}
        return methods | self.options | replicate | parent

    @property
    def lineage(self) -> list["Run"]:
        """From the data set down to this run."""
        return [*self.parent.lineage, self] if self.parent else [self]

    @property
    def origin(self) -> "Run":
        """The run that read its data set, whose label is that data set's name."""
        return self.parent.origin if self.parent else self

    @property
    def own_files(self) -> list[Path]:
        """The user's files that it reads."""
        source = self.options.get("source", {})
        return [Path(source[key]).expanduser() for key in ("file", "test") if key in source]

    @cached_property
    def _identity(self) -> str:
        # Defaults are left out, so that a method can gain a setting without reseeding its runs.
        # A changed default is a change of code, and reruns them all the same.
        methods = {role: [choice.name, choice.changed] for role, choice in self.methods.items()}
        parent = self.parent.id if self.parent else None
        return digest([self.stage, parent, methods, self.options, self.replicate])


@dataclass(frozen=True)
class Result:
    """One file of predictions, and the columns that describe it in the score file."""

    run: Run
    file: str
    labels: dict[str, Any]

    @property
    def settings(self) -> dict[str, Any]:
        """Every setting behind it, under keys such as `loss.alpha`."""
        flat: dict[str, Any] = {}
        for run in self.run.lineage:
            flat |= run.options
            for role, choice in run.methods.items():
                flat |= {f"{role}.{key}": value for key, value in choice.settings.items()}
        return flat

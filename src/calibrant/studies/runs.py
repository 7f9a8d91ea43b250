"""Runs, and the results that they give."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from calibrant.config.choices import Choice
from calibrant.runtime.digest import digest

# Each stage's computation. The code that it refers to counts as the stage's code.
STAGES = {
    "data": "calibrant.experiments.stages.data.prepare",
    "read": "calibrant.experiments.stages.read.read_logits",
    "read_table": "calibrant.experiments.stages.read_table.read_own_table",
    "read_images": "calibrant.experiments.stages.read_images.read_own_images",
    "weights": "calibrant.experiments.stages.weights.fetch_weights",
    "train": "calibrant.experiments.stages.train.train_network",
    "search": "calibrant.experiments.stages.search.choose_settings",
    "ensemble": "calibrant.experiments.stages.ensemble.average_members",
    "mc_dropout": "calibrant.experiments.stages.train.predict_under_dropout",
    "calibrate": "calibrant.experiments.stages.calibrate.calibrate",
    "toy": "calibrant.thesis.toy.stage.fit_toy",
    "gp": "calibrant.experiments.stages.gp.fit_gp",
}

# The output of each stage that the next one reads.
HANDED_ON = {
    "data": "data.safetensors",
    "read": "logits.parquet",
    "read_table": "data.safetensors",
    "read_images": "data.safetensors",
    "weights": "network.safetensors",
    "train": "logits.parquet",
    "search": "search.json",
}
FETCHING = ("data", "weights")  # whose files may be missing today, and there tomorrow


@dataclass(frozen=True, eq=False)
class Run:
    """One fit. Its stage takes the outputs of its parent and siblings, then its aids' by name."""

    stage: str
    label: str  # the readable part of its id
    group: str  # runs of one group may share a job
    parent: "Run | None"
    methods: dict[str, Choice]  # by the stage's argument names, as are `options`
    options: dict[str, Any] = field(default_factory=dict)
    replicate: int | None = None  # tells apart runs that differ in nothing but their seed
    predictors: tuple[Choice, ...] = ()  # other methods that predict from this fit
    siblings: tuple["Run", ...] = ()  # of its parent, such as an ensemble's other members
    aids: dict[str, "Run"] = field(default_factory=dict)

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
    def inputs(self) -> list["Run"]:
        return [self.parent, *self.siblings, *self.aids.values()] if self.parent else []

    @cached_property
    def ancestry(self) -> dict[str, "Run"]:
        """By id, every run that it rests on, each after its own inputs, and last itself."""
        before = {key: run for source in self.inputs for key, run in source.ancestry.items()}
        return before | {self.id: self}

    def reads(self, source: "Run") -> str:
        """The name of the output that it takes from one of its inputs."""
        if (self.stage, source.stage) == ("mc_dropout", "train"):
            return "network.safetensors"
        return HANDED_ON[source.stage]

    @property
    def origin(self) -> "Run":
        """The run that read its data set, whose label is that data set's name."""
        return self.parent.origin if self.parent else self

    @property
    def own_files(self) -> list[Path]:
        """The user's files that it reads."""
        source = self.options.get("source", {})
        return [
            Path(source[key]).expanduser() for key in ("file", "test", "folder") if key in source
        ]

    @cached_property
    def _identity(self) -> str:
        # Defaults are left out, so that a method can gain a setting without reseeding its runs.
        # A changed default is a change of code, and reruns them all the same.
        methods = {role: [choice.name, choice.changed] for role, choice in self.methods.items()}
        parent = self.parent.id if self.parent else None
        others = [run.id for run in self.inputs[1:]]
        return digest([self.stage, parent, methods, self.options, self.replicate, *others])


@dataclass(frozen=True)
class Result:
    """One file of predictions, and the columns that describe it in the score file."""

    run: Run
    file: str
    labels: dict[str, Any]
    variant: dict[str, Any] = field(default_factory=dict)  # of a method that has no `Choice`

    @property
    def settings(self) -> dict[str, Any]:
        """Every setting behind it, under keys such as `loss.alpha`."""
        flat: dict[str, Any] = {}
        for run in self.run.lineage[: -1 if self.variant else None]:
            flat |= run.options
            for role, choice in run.methods.items():
                flat |= {f"{role}.{key}": value for key, value in choice.settings.items()}
        return flat | {f"method.{key}": value for key, value in self.variant.items()}

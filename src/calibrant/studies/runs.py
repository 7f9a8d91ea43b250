"""Runs, and the results that they give."""

import json
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from calibrant.config.choices import Choice
from calibrant.runtime.digest import digest


@dataclass(frozen=True)
class Stage:
    """One kind of run. The code that `function` and `storage` refer to counts as the run's code."""

    function: str
    context: tuple[str, ...] = ()  # its arguments that are neither inputs nor settings
    storage: tuple[str, ...] = ()  # what reads its inputs and writes its outputs
    handed_on: str = ""  # the output that the next stage reads


OURS = "calibrant.experiments.stages"
WRITE_DATA = "calibrant.store.datasets.write_dataset"
READ_IMAGES = "calibrant.store.datasets.read_images"
READ_TABLE = "calibrant.store.datasets.read_table"
READ_LOGITS = "calibrant.store.predictions.logits_of"
WRITE_LOGITS = "calibrant.store.predictions.write_logits"
WRITE_ANY = "calibrant.store.predictions.write_predictions"
DATA, LOGITS = "data.safetensors", "logits.parquet"
WEIGHTS, MODEL = "network.safetensors", "model.safetensors"
PREDICT = Stage(
    f"{OURS}.predict.predict", ("seed", "device", "pretrained"), (READ_IMAGES, WRITE_LOGITS), LOGITS
)
STAGES = {
    "data": Stage(f"{OURS}.data.prepare", (), (WRITE_DATA,), DATA),
    "read": Stage(f"{OURS}.read.read_logits", (), (WRITE_LOGITS,), LOGITS),
    "fetch": Stage(f"{OURS}.read.fetch_logits", ("data_dir",), (WRITE_LOGITS,), LOGITS),
    "read_table": Stage(f"{OURS}.read.read_own_table", (), (WRITE_DATA,), DATA),
    "read_images": Stage(f"{OURS}.read.read_own_images", (), (WRITE_DATA,), DATA),
    "weights": Stage(f"{OURS}.read.fetch_weights", ("data_dir",), (), WEIGHTS),
    "train": Stage(
        f"{OURS}.train.train_network",
        ("seed", "device", "pretrained", "compiled", "checkpoints"),
        (READ_IMAGES, WRITE_LOGITS),
        LOGITS,
    ),
    "search": Stage(f"{OURS}.search.choose_settings", (), (READ_LOGITS,), "search.json"),
    "ensemble": Stage(f"{OURS}.ensemble.average_members", (), (READ_LOGITS, WRITE_LOGITS)),
    "mc_dropout": PREDICT,
    "predict": PREDICT,
    "calibrate": Stage(
        f"{OURS}.calibrate.calibrate", ("masks", "checkpoints"), (READ_LOGITS, WRITE_LOGITS), MODEL
    ),
    "apply": Stage(f"{OURS}.calibrate.apply", (), (READ_LOGITS, WRITE_LOGITS)),
    "toy": Stage("calibrant.thesis.toy.experiment.fit_toy", ("seed",), (WRITE_LOGITS,)),
    "gp": Stage(
        f"{OURS}.gp.fit_gp", ("predictors", "checkpoints", "stack"), (READ_TABLE, WRITE_ANY)
    ),
}
FETCHING = ("data", "fetch", "weights")  # whose files may be missing today, and there tomorrow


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
        if source.stage == "train" and STAGES[self.stage] is PREDICT:
            return WEIGHTS
        return STAGES[source.stage].handed_on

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
    clean: "Result | None" = None  # the same method's on the test images, if this is on others

    @property
    def key(self) -> tuple[str, str, str]:
        """Its `run_id`, `method` and `settings` in the score file, which no other shares."""
        return self.run.id, self.labels["method"], json.dumps(self.settings)

    @property
    def settings(self) -> dict[str, Any]:
        """Every setting behind it, under keys such as `loss.alpha`."""
        if self.clean:
            return self.clean.settings
        flat: dict[str, Any] = {}
        for run in self.run.lineage[: -1 if self.variant else None]:
            flat |= run.options if run.stage != "fetch" else {}  # its name says all of that
            for role, choice in run.methods.items():
                flat |= {f"{role}.{key}": value for key, value in choice.settings.items()}
        return flat | {f"method.{key}": value for key, value in self.variant.items()}

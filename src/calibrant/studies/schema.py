"""What a study's YAML file may hold. docs/studies.md explains each key."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from calibrant.errors import InputError
from calibrant.settings import Count, Recipe, Whole
from calibrant.studies.validation import Strict

# For a user's own logits, in a study and in `calibrant compare`.
USUAL_CALIBRATORS = ("ts", "ets", "vs", "svs", "sms", "isotonic", "gpcal")


def _expand_ranges(items: list[Any]) -> list[Any]:
    """["1-3", 7] becomes [1, 2, 3, 7]."""
    numbers: list[Any] = []
    for item in items:
        if span := re.fullmatch(r"(\d{1,4}) *[-–] *(\d{1,4})", str(item)):
            if int(span[1]) > int(span[2]):
                raise InputError(f"the range {item} is empty. Put the smaller number first.")
            numbers += range(int(span[1]), int(span[2]) + 1)
        else:
            numbers.append(item)
    return numbers


Seed = Annotated[int, Field(ge=0, lt=2**32)]
Seeds = Annotated[list[Seed], Field(min_length=1), BeforeValidator(_expand_ranges)]
Counts = Annotated[list[Count], Field(min_length=1)]
# Each is a name, or a name with settings. The catalogue checks them.
Methods = Annotated[list[Any], Field(min_length=1)]


class Networks(Strict):
    """Every combination of data set, backbone, loss and seed, each through every calibrator."""

    datasets: Methods
    backbones: Methods
    losses: Methods = ["baseline"]
    seeds: Seeds = [1]
    training: dict[str, Any] = {}
    validation: Whole = 0
    calibrators: list[Any] = []


class GPs(Strict):
    """Every combination of data set, model, inducing count and split."""

    datasets: Methods
    models: Methods
    inducing: Counts = [100]
    splits: Seeds = [1]
    published: bool = True  # whether a model starts from the thesis's settings for the data set


class LogitsFile(Strict):
    """A user's file of logits or probabilities: its path alone, or with the commands' options."""

    file: Path
    name: str | None = None
    label: str | None = None
    logits: str | None = None
    probs: str | None = None
    split_column: str | None = None
    group: str | None = None
    binary: bool = False
    seed: Seed = 0  # of the split, if the file has none


def _as_entries(items: list[Any]) -> list[Any]:
    return [{"file": item} if isinstance(item, str | Path) else item for item in items]


LogitsFiles = Annotated[list[LogitsFile], BeforeValidator(_as_entries)]


class OwnLogits(Strict):
    """Each of these files and of those in config.yaml, through every calibrator."""

    files: LogitsFiles = []
    calibrators: list[Any] = list(USUAL_CALIBRATORS)


class TableFile(Strict):
    """A user's table, with the options of `calibrant gp`."""

    file: Path
    target: str
    name: str | None = None
    task: Literal["regression", "classification"] | None = None
    group: str | None = None
    test: Path | None = None
    drop: list[str] = []
    categorical: list[str] = []
    drop_missing: bool = False


TableFiles = Annotated[list[TableFile], BeforeValidator(_as_entries)]


class OwnTables(Strict):
    """Each of these files and of those in config.yaml, with every model, count and split."""

    files: TableFiles = []
    models: Methods = ["svgp", "tgp", "petgp", "batgp"]
    inducing: Counts = [50]
    splits: Seeds = [1, 2, 3, 4, 5]


class Resources(Strict):
    """What one run needs at its first attempt. None of it changes which runs are reused."""

    device: Literal["cpu", "cuda"] = "cpu"
    threads: Count = 1
    memory_mb: Count = 4000
    minutes: Count = 10


class Study(Strict):
    description: str = ""
    recipe: Recipe = "tuned"
    networks: list[Networks] = []
    logits: OwnLogits = OwnLogits()
    gps: list[GPs] = []
    tables: OwnTables = OwnTables()
    resources: dict[str, Resources] = {}

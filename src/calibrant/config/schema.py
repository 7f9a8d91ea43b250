"""What a study's YAML file may hold. docs/studies.md explains each key."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

from pydantic import AfterValidator, BeforeValidator, Field, field_validator, model_validator

from calibrant.config.yaml_files import Strict
from calibrant.errors import InputError
from calibrant.settings import Count, Positive, Rate, Recipe, Whole

# For a user's own logits, in a study and in `calibrant compare`.
USUAL_CALIBRATORS = ("ts", "ets", "vs", "svs", "sms", "isotonic", "gpcal")
MOST_SEEDS = 10_000  # or splits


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
        if len(numbers) > MOST_SEEDS:
            raise InputError(f"these are over the limit of {MOST_SEEDS:,}. Give fewer.")
    return numbers


Seed = Annotated[int, Field(ge=0, lt=2**32)]
Seeds = Annotated[list[Seed], Field(min_length=1), BeforeValidator(_expand_ranges)]
Counts = Annotated[list[Count], Field(min_length=1)]
# Each is a name, or a name with settings. The catalogue checks them.
Methods = Annotated[list[Any], Field(min_length=1)]


def _check_home(path: Path) -> Path:
    """`~` is expanded only where the path is used, so that run ids are the same for every user."""
    try:
        path.expanduser()
    except RuntimeError:
        raise InputError(f"{path} names no user's home. For your own, start with ~/.") from None
    return path


UserPath = Annotated[Path, AfterValidator(_check_home)]


def _check_held_out(value: Any) -> Any:
    if isinstance(value, str) and re.fullmatch(r"\d*\.?\d+", value):
        value = float(value)
    is_number = isinstance(value, int | float) and not isinstance(value, bool)
    if is_number and value >= 0 and (value < 1 or float(value).is_integer()):
        return value if 0 < value < 1 else int(value)
    if value != "published":
        raise InputError(
            f"give a number of images, a share below 1, or `published`, and not {value!r}."
        )
    return value


HeldOut = Annotated[int | float | Literal["published"], BeforeValidator(_check_held_out)]

# The thesis names the variants, bins and modes that it tried, but not its values of beta. These
# span the ones that it chose.
ARC_GRID: dict[str, list[Any]] = {
    "variant": ["v1", "v2"],
    "bins": [[1], [15], [5, 15, 30]],
    "beta": [0.5, 2, 8, 32],
}
MMCE_GRID: dict[str, list[Any]] = {"beta": [0.1, 0.2, 0.5, 1, 2]}
GRIDS = {
    "arc": ARC_GRID,
    "arc_mixup": ARC_GRID | {"mode": ["pair", "mixed"]},
    "mmce": MMCE_GRID,
    "mmce_mixup": MMCE_GRID,
}


class Search(Strict):
    """A loss's settings, chosen on the held-out rows of one cheap backbone (thesis 3.4.1)."""

    backbone: Any = "resnet18"
    dropout: Annotated[float, Field(gt=0, lt=1)] = 0.5  # in the search for networks with dropout
    validation: HeldOut = "published"
    tolerance: Rate = 0.01  # how far below the best accuracy the chosen one may be
    grids: dict[str, dict[str, Methods]] = {}  # by loss, in place of its usual one

    @field_validator("validation")
    @classmethod
    def _is_some(cls, value: Any) -> Any:
        if not value:
            raise InputError("a search needs held-out rows. Give a number of images.")
        return value

    def grid_of(self, loss: str) -> dict[str, list[Any]]:
        return (GRIDS | self.grids).get(loss, {})


Kind = Literal["backbone", "loss", "calibrator", "flow", "gp", "dataset", "shift"]


class Block(Strict):
    part: str = ""  # of the thesis, by which its tables and figures find their results
    plugins: list[Kind] = list(get_args(Kind))  # the kinds that join it unasked


class Training(Block):
    """Every combination of backbone, loss and seed, each through every calibrator."""

    backbones: Methods
    losses: Methods = ["baseline"]
    seeds: Seeds = [1]
    training: dict[str, Any] = {}
    validation: HeldOut = 0
    calibrators: list[Any] = []
    ensembles: list[Annotated[int, Field(ge=2)]] = []  # numbers of members
    mc_dropout: list[Count] = []  # numbers of passes
    shifts: list[Any] = []  # each a name, a name with settings, or {folder: PATH}
    unfamiliar: list[Any] = []  # data sets
    search: Search | None = None
    published: bool = True  # whether to start from the thesis's settings

    @model_validator(mode="before")
    @classmethod
    def _search_as_a_switch(cls, raw: Any) -> Any:
        if isinstance(raw, dict) and isinstance(raw.get("search"), bool):
            return raw | {"search": {} if raw["search"] else None}
        return raw


class Networks(Training):
    datasets: Methods


class GPs(Block):
    """Every combination of data set, model, inducing count and split."""

    datasets: Methods
    models: Methods
    inducing: Counts = [100]
    splits: Seeds = [1]
    published: bool = True  # whether a model starts from the thesis's settings for the data set


class LogitsFile(Strict):
    """A user's file of logits or probabilities: its path alone, or with the commands' options."""

    file: UserPath
    name: str | None = None
    label: str | None = None
    logits: str | None = None
    probs: str | None = None
    split_column: str | None = None
    group: str | None = None
    weight: str | None = None
    binary: bool = False
    seed: Seed = 0  # of the split, if the file has none
    calibrators: list[Any] = []  # for this file alone, beside the study's
    task: str | None = None  # files that share their rows or labels count as one in a leaderboard
    network_of: str | None = None  # an image data set, among whose chapter 4 networks it counts


def _as_entries(items: list[Any], key: str = "file") -> list[Any]:
    return [{key: item} if isinstance(item, str | Path) else item for item in items]


LogitsFiles = Annotated[list[LogitsFile], BeforeValidator(_as_entries)]


class Draws(Strict):
    """Further fits of each calibrator, to random draws of so many calibration rows."""

    rows: Annotated[list[Annotated[int, Field(ge=10)]], Field(min_length=1)]
    repeats: Count = 3


class OwnLogits(Block):
    """These files, those in config.yaml and these public sets, through every calibrator."""

    files: LogitsFiles = []
    public: list[str] = []
    calibrators: list[Any] = list(USUAL_CALIBRATORS)
    draws: Draws | None = None


class TableFile(Strict):
    """A user's table, with the options of `calibrant gp`."""

    file: UserPath
    target: str
    name: str | None = None
    task: Literal["regression", "classification"] | None = None
    group: str | None = None
    time: str | None = None
    test: UserPath | None = None
    drop: list[str] = []
    categorical: list[str] = []
    drop_missing: bool = False
    gap_codes: list[str] = []


TableFiles = Annotated[list[TableFile], BeforeValidator(_as_entries)]


class OwnTables(Block):
    """Each of these files and of those in config.yaml, with every model, count and split."""

    files: TableFiles = []
    models: Methods = ["svgp", "tgp"]
    inducing: Counts = [50]
    splits: Seeds = [1, 2, 3, 4, 5]


class ImageFolder(Strict):
    """A user's images, in a subfolder for each class."""

    folder: UserPath
    name: str | None = None
    size: Annotated[int, Field(ge=16, le=1024)] = 64
    test_share: Annotated[float, Field(gt=0, lt=1)] = 0.2
    seed: Seed = 0


ImageFolders = Annotated[
    list[ImageFolder], BeforeValidator(lambda items: _as_entries(items, "folder"))
]


class OwnImages(Training):
    """The networks of each of these folders and of those in config.yaml."""

    folders: ImageFolders = []
    backbones: Methods = ["resnet20"]
    training: dict[str, Any] = {"epochs": 30, "batch_size": 64, "augmentation": "crop_flip"}
    validation: HeldOut = 0.2
    calibrators: list[Any] = list(USUAL_CALIBRATORS)


class Toy(Strict):
    """The 2-D problem of thesis Figure 4.2, by HMC, MAP and MFVILR."""

    hidden: Annotated[list[Whole], Field(min_length=1)] = [0, 25, 50]
    prior_variances: Annotated[list[Positive], Field(min_length=1)] = [16.0, 32.0]
    steps: Annotated[int, Field(ge=8)] = 1000


Label = Literal["dataset", "backbone", "loss", "method", "inducing", "shift"]


class TableRequest(Strict):
    """A table of the study's scores. Each combination of `columns` has a column for each metric."""

    name: Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_-]{0,60}$")]
    title: str = ""
    rows: list[Label] = []
    columns: list[Label] = []
    metrics: Annotated[list[str], Field(min_length=1)] = ["nll"]
    where: dict[Label, Any] = {}  # for each label, the value or values to show
    baseline: dict[Literal["backbone", "loss", "method", "inducing"], str] = {}


class Resources(Strict):
    """What one run needs at its first attempt. None of it changes which runs are reused."""

    device: Literal["cpu", "cuda"] = "cpu"
    threads: Count = 1
    memory_mb: Count = 4000
    minutes: Count = 10
    checkpoint_minutes: Positive = 5
    compile: bool = False


class Study(Strict):
    description: str = ""
    recipe: Recipe = "tuned"
    networks: list[Networks] = []
    images: OwnImages = OwnImages()
    logits: OwnLogits = OwnLogits()
    gps: list[GPs] = []
    tables: OwnTables = OwnTables()
    toy: Toy | None = None
    exhibits: bool = False  # whether it builds the thesis's tables and figures
    score_tables: list[TableRequest] = []
    keep_weights: bool = True  # if not, only those that a later run reads are kept
    resources: dict[str, Resources] = {}
    rehearses: str | None = None  # another study, of which this is the rehearsal

"""Options that several commands share, and how they all print JSON."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from inspect import Signature, signature
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from calibrant.errors import InputError

File = Annotated[
    Path, Argument(metavar="FILE", help="Logits, probabilities, or a regression's predictions.")
]
Train = Annotated[
    Path | None,
    Option(metavar="FILE", help="The network's own training rows, for --recipe thesis."),
]
Recipe = Annotated[
    str,
    Option(metavar="tuned|thesis", help="tuned is our way to fit, and thesis the published one."),
]
Seed = Annotated[
    int, Option(min=0, max=2**32 - 1, metavar="N", help="The seed of every random choice.")
]
Settings = Annotated[
    list[str] | None, Option("--set", metavar="METHOD.KEY=VALUE", help="Change a method's setting.")
]
AsJson = Annotated[
    bool, Option("--json", help="Print JSON. Write no report, unless --out is given.")
]
Report = Annotated[Path | None, Option(metavar="DIR", help="The folder for the report.")]
Costs = Annotated[
    Path | None,
    Option(
        metavar="FILE",
        help="A table of costs, with a row for each action and a column for each class.",
    ),
]

Study = Annotated[
    str | None, Option(metavar="NAME|FILE", help="A shipped study's name, or a YAML file.")
]
HERE = Path()
Folder = Annotated[Path, Option("--dir", help="The folder of config.yaml and results/.")]
DataDir = Annotated[
    Path | None,
    Option(metavar="DIR", help="A folder of data sets' files that you have already downloaded."),
]
Slurm = Annotated[bool, Option("--slurm", help="Send the jobs to SLURM.")]

Targets = Annotated[
    list[str] | None,
    Argument(metavar="TARGETS", help="Tables or figures, such as table_3_1. By default all."),
]
SnakemakeOptions = Annotated[
    list[str] | None, Argument(metavar="OPTION", help="Options for Snakemake. Put -- before them.")
]

ColumnNames = Annotated[
    str | None,
    Option(
        "--columns",
        metavar="USUAL=YOURS,…",
        help="A regression's columns of other names, as in mean=mu,std=s or 'sample=draw_*'.",
    ),
]
LogitColumns = Annotated[
    str | None,
    Option(metavar="COLUMNS", help="The columns of logits, as a,b,c or 'z_*'. Default: logit_*."),
]
ProbColumns = Annotated[
    str | None, Option(metavar="COLUMNS", help="The columns of probabilities. Default: prob_*.")
]
Binary = Annotated[
    bool, Option("--binary", help="The file has one score, which is for class 1 of two.")
]
Group = Annotated[
    str | None,
    Option(metavar="COLUMN", help="Related rows: each group is held out or resampled whole."),
]
By = Annotated[str | None, Option(metavar="COLUMN", help="Also judge each period or subgroup.")]
DropMissing = Annotated[
    bool, Option("--drop-missing", help="Leave out a table's rows that lack any value.")
]


@dataclass
class Reading:
    """The options that say where a file of predictions has what, by their names in `Columns`."""

    label: Annotated[
        str | None,
        Option(
            "--label",
            "--target",
            metavar="COLUMN",
            help="The column of true values or, for a .npy, their file. Default: label or target.",
        ),
    ] = None
    logits: LogitColumns = None
    probs: ProbColumns = None
    binary: Binary = False
    multi_label: Annotated[
        bool, Option("--multi-label", help="A row may have several labels, though few here do.")
    ] = False
    split: Annotated[
        str | None,
        Option("--split-column", metavar="COLUMN|none", help="The column of train, val or test."),
    ] = None
    group: Group = None
    weight: Annotated[
        str | None,
        Option(metavar="COLUMN|none", help="The column of weights. Default: sample_weight."),
    ] = None
    level: Annotated[
        float | None,
        Option(metavar="SHARE", help="The level of a regression's intervals. Default: 0.95."),
    ] = None
    names: ColumnNames = None


def reads_predictions(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the options of `Reading`. It receives them as its first argument."""
    (_, *own), reading = signature(command).parameters.values(), signature(Reading).parameters

    def with_options(**given: Any) -> None:
        from calibrant.data.predicted import Columns

        command(Columns(**{name: given.pop(name) for name in reading}), **given)

    with_options.__name__, with_options.__doc__ = command.__name__, command.__doc__
    with_options.__signature__ = Signature([*own, *reading.values()])  # type: ignore[attr-defined]
    return with_options


def require_dir(folder: Path) -> None:
    if not folder.is_dir():
        raise InputError(f"there is no folder {folder}. Check --dir.")


def listed(option: str | None) -> list[str]:
    """The items between commas, each once."""
    return list(dict.fromkeys(filter(None, map(str.strip, (option or "").split(",")))))


def print_records(records: list[dict[str, Any]]) -> None:
    """As JSON, which has no infinity. That is written 1e999, which parsers read as infinite."""
    text = json.dumps(records, indent=1)
    print(re.sub(r"(?m)(: -?)Infinity(?=,?$)", r"\g<1>1e999", text))

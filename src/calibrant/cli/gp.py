"""`gp`: models of a user's table, or of a data set of the catalogue."""

import re
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from calibrant.cli import options
from calibrant.errors import InputError

NUMBERS = re.compile(r"(\d{1,9})(?: *[-–] *(\d{1,4}))?")


def gp(
    source: Annotated[
        str,
        Argument(
            metavar="TABLE|DATASET",
            help="A file of rows, or a name from `calibrant list datasets`.",
        ),
    ],
    target: Annotated[str | None, Option(metavar="COLUMN", help="The column to predict.")] = None,
    models: Annotated[
        str | None, Option(metavar="A,B", help="The models. By default, auto and svgp.")
    ] = None,
    inducing: Annotated[str, Option(metavar="5,100", help="Counts of inducing points.")] = "100",
    splits: Annotated[
        str | None, Option(metavar="1-10", help="The 90/10 splits to score. Default: 1-5.")
    ] = None,
    test: Annotated[
        Path | None, Option(metavar="FILE", help="A fixed test set, in place of splits.")
    ] = None,
    group: options.Group = None,
    time: Annotated[
        str | None,
        Option(
            metavar="COLUMN|none",
            help="Test on the latest rows by this column. Default: any dates.",
        ),
    ] = None,
    task: Annotated[
        str | None,
        Option(
            metavar="regression|classification", help="By default, text or two values are classes."
        ),
    ] = None,
    drop: Annotated[
        list[str] | None, Option(metavar="COLUMNS", help="Columns that are not inputs: a,b.")
    ] = None,
    categorical: Annotated[
        list[str] | None, Option(metavar="COLUMNS", help="Columns to read as categories: a,b.")
    ] = None,
    drop_missing: options.DropMissing = False,
    gap_codes: Annotated[
        list[str] | None,
        Option(
            metavar="-999,99|none", help="Numbers that mean a gap. Default: any that plainly do."
        ),
    ] = None,
    save: Annotated[
        Path | None, Option(metavar="MODEL", help="Fit one model to all the rows, for `apply`.")
    ] = None,
    out: options.Report = None,
    as_json: options.AsJson = False,
    data_dir: options.DataDir = None,
    recipe: options.Recipe = "tuned",
    seed: Annotated[
        int,
        Option(
            min=0, max=2**32 - 1, metavar="N", help="The fits' seed. It does not change the splits."
        ),
    ] = 0,
    settings: Annotated[
        list[str] | None,
        Option(
            "--set", metavar="MODEL.KEY=VALUE", help="Change a setting. Without MODEL, all get it."
        ),
    ] = None,
    device: Annotated[str, Option(metavar="cpu|cuda", help="Where to fit.")] = "cpu",
) -> None:
    """Score models of a table, or fit one and save it. They are `auto` and Gaussian processes."""
    from calibrant.report.comparison.table_models import compare_models

    def show(found: Any) -> None:
        if as_json:
            options.print_records(found.scores)
        elif found.summary:
            print(found.summary, flush=True)

    is_scored = not save or bool(splits or test or out or as_json)
    usual_out = Path("results", f"gp-{Path(source).stem}") if is_scored and not as_json else None
    compare_models(
        source, models=options.listed(models), inducing=_numbers("--inducing", inducing),
        splits=_numbers("--splits", splits) if is_scored else None, settings=settings or [],
        save=save, out=out or usual_out, replace=bool(out), show=show,
        recipe=recipe, seed=seed, device=device, data_dir=data_dir,
        drop=drop or [], categorical=categorical or [], drop_missing=drop_missing,
        target=target, task=task, group=group, time=time, test=test, gap_codes=gap_codes or [],
    )  # fmt: skip


def _numbers(option: str, text: str | None) -> list[int]:
    """From 1-3,7 to 1, 2, 3 and 7."""
    spans = [NUMBERS.fullmatch(item) for item in options.listed(text)]
    ranges = [range(int(s[1]), int(s[2] or s[1]) + 1) if s else range(0) for s in spans]
    if text is not None and not (ranges and all(span and span[0] > 0 for span in ranges)):
        raise InputError(f"{option} {text}: give whole numbers from 1, such as 5 or 5,100 or 1-10.")
    return list(dict.fromkeys(number for span in ranges for number in span))

"""The command that checks a method against its contract."""

import warnings
from collections import Counter
from contextlib import chdir
from typing import Annotated

import typer

from calibrant.cli.options import HERE, DataDir, Folder, require_dir
from calibrant.errors import InputError
from calibrant.runtime.progress import logger


def check(
    targets: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[TARGET]...",
            help="A plug-in's .py file, or a registered name. By default, every plug-in.",
        ),
    ] = None,
    folder: Folder = HERE,
    data_dir: DataDir = None,
) -> None:
    """Check that a method does what a study relies on. If not, it says how to mend it."""
    from calibrant.config.project import CONFIG_FILE, read_config
    from calibrant.contracts import contract_for, find_targets

    require_dir(folder)
    config = read_config({}, folder / CONFIG_FILE)
    catalogue, entries = find_targets(targets or [], [folder / file for file in config.plugins])
    if data_dir and not data_dir.expanduser().is_dir():
        raise InputError(f"there is no data folder {data_dir}. Check --data-dir.")
    data_dir = data_dir.expanduser().resolve() if data_dir else config.data_dir

    logger.setLevel("WARNING")  # the progress of many small fits would bury the findings
    verdicts: Counter[str] = Counter()
    # A study's jobs run in that folder. The awkward data are meant to draw warnings.
    with chdir(folder), warnings.catch_warnings(action="ignore"):
        for entry in entries:
            print(f"{entry.kind} {entry.name}", flush=True)
            for finding in contract_for(catalogue, entry, data_dir).findings():
                verdicts[finding.verdict] += 1
                line = f"  {finding.verdict:8}{finding.promise}"
                print(line, *finding.details, sep="\n" + 12 * " ", flush=True)
            print()
    print(f"Held: {verdicts['ok']}. Broken: {verdicts['BROKEN']}. Notes: {verdicts['note']}.")
    raise typer.Exit(1 if verdicts["BROKEN"] else 0)

"""`toy`: the thesis's 2-D problem."""

from pathlib import Path
from typing import Annotated

from typer import Option

from calibrant.cli import options
from calibrant.errors import InputError, warn
from calibrant.runtime.progress import logger

MIXED = 1.05  # the R-hat up to which chains count as agreeing


def toy(
    hidden: Annotated[
        str, Option(metavar="A,B", help="Units in the hidden layer; 0 is the linear model.")
    ] = "0,25,50",
    steps: Annotated[
        int, Option(min=8, metavar="N", help="Epochs, and HMC iterations with the warm-up.")
    ] = 1000,
    seed: options.Seed = 0,
    out: Annotated[Path | None, Option(metavar="DIR", help="The folder to write to.")] = None,
    as_json: options.AsJson = False,
) -> None:
    """Fit the thesis's 2-D toy problem by HMC, MAP and MFVILR."""
    if not all(units.strip().isdecimal() for units in hidden.split(",")):
        raise InputError(
            f"--hidden {hidden}: give whole numbers with commas between, such as 0,25."
        )
    from calibrant.report.comparison.folder import ResultsFolder

    out = out or (None if as_json else Path("results/toy"))
    folder = ResultsFolder(out, [], is_named=True) if out else None

    from calibrant.thesis.toy.experiment import run_experiment
    from calibrant.thesis.toy.report import describe_toy, toy_files, toy_records

    experiment = run_experiment(sorted({int(units) for units in hidden.split(",")}), steps, seed)
    rows = experiment.rows()
    if unmixed := [row for row in rows if row["values"].get("r_hat_predictions", 0) > MIXED]:
        warn(
            f"In {len(unmixed)} HMC fits the chains disagree on some prediction (R-hat above "
            f"{MIXED}), so those are rough posteriors. More --steps may help."
        )
    if as_json:
        options.print_records(toy_records(rows))
    else:
        print(describe_toy(rows), flush=True)
    if folder:
        folder.write(toy_files(experiment, rows))
        logger.info("The table and the figure are in %s", out)

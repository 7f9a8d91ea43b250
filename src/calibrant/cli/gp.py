"""`gp`: Gaussian processes on a user's table, or on a data set of the catalogue."""

import re
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from calibrant.cli import options
from calibrant.errors import InputError
from calibrant.runtime.progress import logger, show_progress
from calibrant.store.files import require_writable, write_atomically

if TYPE_CHECKING:
    from calibrant.experiments.gp_models import PlannedFit
    from calibrant.experiments.gp_trials import GPEvaluation
    from calibrant.experiments.problems import Problem
    from calibrant.report.comparison.folder import ResultsFolder
    from calibrant.report.comparison.gp_verdict import Asked

INDUCING = "100"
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
        str | None, Option(metavar="A,B", help="The models. By default, those that suit the table.")
    ] = None,
    inducing: Annotated[str, Option(metavar="5,100", help="Counts of inducing points.")] = INDUCING,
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
    from calibrant.experiments.gp_models import given_settings, plan_fits, try_briefly, usual_models
    from calibrant.experiments.gp_trials import compare_gps
    from calibrant.experiments.methods import require_recipe, with_plugins
    from calibrant.experiments.problems import read_problem, usable_splits
    from calibrant.report.comparison.folder import ResultsFolder
    from calibrant.report.comparison.gp_verdict import Asked

    show_progress()
    require_recipe(recipe)
    if not re.fullmatch(r"cpu|cuda(:\d+)?", device):
        raise InputError(f"--device {device}: give cpu, cuda, or a GPU such as cuda:1.")
    counts, numbers = _numbers("--inducing", inducing), _numbers("--splits", splits)
    is_scored = not save or bool(splits or test or out or as_json)
    is_named = out is not None
    if is_scored and not (out or as_json):
        out = Path("results", f"gp-{Path(source).stem}")
    if save:
        require_writable(save, [Path(source), test], option="--save")
    if save and out and out.resolve().is_relative_to(save.resolve()):
        raise InputError(f"{save} cannot be the model's file and a folder. Give another --save.")
    catalogue = with_plugins()
    columns: dict[str, Any] = {
        "drop": drop or [],
        "categorical": categorical or [],
        "drop_missing": drop_missing,
    }
    columns |= {"target": target, "task": task, "group": group, "time": time, "test": test}
    with warnings.catch_warnings(record=True, action="always") as caught:
        problem = read_problem(source, catalogue, data_dir, **columns)
        numbers = usable_splits(problem, numbers) if is_scored else []
    inputs = [Path(path) for path in problem.table.sources]
    folder = ResultsFolder(out, inputs, is_named) if out else None
    if save:
        require_writable(save, inputs, option="--save")
    if save and folder and folder.writes(save):
        raise InputError(f"{save} is a file of the report. Give another --save.")
    cautions = list(dict.fromkeys(str(warning.message) for warning in caught))
    is_of_gps = recipe != "tuned" or any(not each.startswith("auto.") for each in settings or [])
    is_of_gps |= bool(save) and (inducing != INDUCING or device != "cpu")
    names = options.listed(models) or usual_models(problem, bool(save), is_of_gps)
    given = given_settings(catalogue, names, settings or [])
    fits = plan_fits(catalogue, problem, given, counts, recipe, seed=seed, device=device)
    if save:
        _require_one_savable(fits)
    try_briefly(fits, given, problem)

    for line in [*problem.reading, *(() if is_scored and not as_json else problem.notes)]:
        logger.info(line)
    for caution in cautions:
        warnings.warn(caution, stacklevel=1)
    fitted = None
    if is_scored:
        evaluation = compare_gps(problem, fits, numbers, catalogue, seed)
        again = columns | {"test": None, "data_dir": data_dir, "seed": seed}
        again |= {"recipe": recipe != "tuned" and recipe, "device": device != "cpu" and device}
        _deliver(evaluation, Asked([source, *_words(again)], given), cautions, as_json, folder)
        fitted = evaluation.trials[0].fit
    if save:
        _save(fits[0], problem, save, fitted)


def _numbers(option: str, text: str | None) -> list[int]:
    """From 1-3,7 to 1, 2, 3 and 7."""
    spans = [NUMBERS.fullmatch(item) for item in options.listed(text)]
    ranges = [range(int(s[1]), int(s[2] or s[1]) + 1) if s else range(0) for s in spans]
    if text is not None and not (ranges and all(span and span[0] > 0 for span in ranges)):
        raise InputError(f"{option} {text}: give whole numbers from 1, such as 5 or 5,100 or 1-10.")
    return list(dict.fromkeys(number for span in ranges for number in span))


def _words(given: dict[str, Any]) -> Iterator[str]:
    """The options that have a value, as they are typed."""
    for name, value in given.items():
        for each in filter(None, value if isinstance(value, list) else [value]):
            yield f"--{name.replace('_', '-')}"
            if each is not True:
                yield str(each)


def _require_one_savable(fits: list["PlannedFit"]) -> None:
    from calibrant.store.models import savable_name

    if (count := sum(len(fit.models) for fit in fits)) > 1:
        raise InputError(
            f"--save writes one model, but {count} are asked for. Give one name to --models and "
            "one count to --inducing."
        )
    savable_name(fits[0].maker(fits[0].models[0])())


def _deliver(
    evaluation: "GPEvaluation",
    asked: "Asked",
    cautions: list[str],
    as_json: bool,
    folder: "ResultsFolder | None",
) -> None:
    from calibrant.report.comparison.gp_summary import describe_gps

    for message in evaluation.warnings:
        warnings.warn(message, stacklevel=1)
    if as_json:
        options.print_records(evaluation.records())
    else:
        print(describe_gps(evaluation, asked), flush=True)
    if folder:
        from calibrant.report.comparison.gp_comparison import write_gp_comparison

        logger.info("The report is %s", write_gp_comparison(evaluation, asked, cautions, folder))


def _save(fit: "PlannedFit", problem: "Problem", path: Path, fitted: Any) -> None:
    from calibrant.experiments.gp_models import fit_to_all
    from calibrant.store.models import serialised_gp

    if fitted is None:
        logger.info("Fitting %s to all %d training rows", fit.label, len(problem.training_rows))
    model = fit_to_all(fit.maker(fit.models[0]), problem, fitted)
    write_atomically(path, serialised_gp(model, problem.encoding))
    logger.info("The model is %s", path)

"""All that `calibrant gp` does: read a table, score its models, report on them, and save one."""

import re
import warnings
from collections.abc import Callable, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

from calibrant.errors import InputError, warn
from calibrant.experiments.methods import require_recipe, with_plugins
from calibrant.experiments.problems import read_problem, usable_splits
from calibrant.experiments.table_plans import (
    fit_to_all,
    given_settings,
    plan_fits,
    try_briefly,
    usual_models,
)
from calibrant.experiments.table_trials import score_fits
from calibrant.report.comparison.folder import ResultsFolder
from calibrant.report.comparison.table_summary import SaveCommand, describe, describe_saved
from calibrant.runtime.progress import logger
from calibrant.store.files import require_writable, write_atomically
from calibrant.store.models import savable_name, serialised_gp


class ComparedModels(NamedTuple):
    scores: list[dict[str, Any]]  # a record for each model, split and metric
    summary: str  # as the command prints it
    model: Any = None  # the one that was saved


def compare_models(
    source: str | PathLike[str],
    *,
    models: Sequence[str] = (),
    inducing: Sequence[int] = (100,),
    splits: Sequence[int] | None = (),
    settings: Sequence[str] = (),
    save: str | PathLike[str] | None = None,
    out: str | PathLike[str] | None = None,
    replace: bool = True,
    show: Callable[[ComparedModels], None] = lambda found: None,
    recipe: str = "tuned",
    seed: int = 0,
    device: str = "cpu",
    data_dir: Path | None = None,
    **columns: Any,
) -> ComparedModels:
    """Score models of a table, or of a data set of the catalogue, as `calibrant gp` does.

    Args:
        splits: Their numbers, or by default the usual ones. With None, nothing is scored.
        settings: As for `--set`, such as "tgp.blocks=2".
        save: The file for one model, fitted to all the training rows.
        out: The folder for a report.
        replace: Whether that may replace a report on other data.
        show: Called with the scores as soon as they are known.
        **columns: The options of `read_table`, such as `target`.
    """
    require_recipe(recipe)
    if not re.fullmatch(r"cpu|cuda(:\d+)?", device):
        raise InputError(f"--device {device}: give cpu, cuda, or a GPU such as cuda:1.")
    catalogue, file = with_plugins(), Path(save) if save else None
    with warnings.catch_warnings(record=True, action="always") as caught:
        problem = read_problem(str(source), catalogue, data_dir, **columns)
        splits = [] if splits is None else usable_splits(problem, splits)
    cautions = list(dict.fromkeys(str(warning.message) for warning in caught))
    inputs = [Path(path) for path in problem.table.sources]
    folder = ResultsFolder(Path(out), inputs, replace) if out else None
    if file:
        _require_free(file, inputs, folder)

    wants_gps = recipe != "tuned" or any(not each.startswith("auto.") for each in settings)
    wants_gps |= bool(save) and (list(inducing) != [100] or device != "cpu")
    names = models or usual_models(problem, wants_gps, settings)[: 1 if save else None]
    given = given_settings(catalogue, names, settings)
    fits = plan_fits(catalogue, problem, given, inducing, recipe, seed=seed, device=device)
    if save:
        if (count := sum(len(fit.models) for fit in fits)) > 1:
            raise InputError(
                f"--save writes one model, but {count} are asked for. Give one name to --models "
                "and one count to --inducing."
            )
        savable_name(fits[0].maker(fits[0].models[0])())
    try_briefly(fits, given, problem)
    for line in [*problem.reading, *(() if folder else problem.notes)]:  # or the report has them
        logger.info(line)
    for caution in cautions:
        warn(caution)

    found, fitted = ComparedModels([], ""), None
    if splits:
        scores = score_fits(problem, fits, splits, catalogue, seed)
        options = columns | {"test": None, "data_dir": data_dir, "seed": seed}
        options |= {"recipe": recipe != "tuned" and recipe, "device": device != "cpu" and device}
        command, fitted = SaveCommand(str(source), options, given), scores.trials[0].fit
        show(found := ComparedModels(scores.records(), describe(scores, command)))
        if scores.is_cut_short:
            raise KeyboardInterrupt
        if folder:
            from calibrant.report.comparison.table_page import write_page  # which is slow to import

            logger.info("The report is %s", write_page(scores, command, cautions, folder))
    if file:
        if fitted is None:
            rows = len(problem.training_rows)
            logger.info("Fitting %s to all %d training rows", fits[0].label, rows)
        model = fit_to_all(fits[0].maker(fits[0].models[0]), problem, fitted)
        model._encoding, found = problem.encoding, found._replace(model=model)
        write_atomically(file, serialised_gp(model))
        logger.info("The model is %s", file)
        if not splits:
            show(found := found._replace(summary=describe_saved(model, problem)))
    return found


def _require_free(file: Path, inputs: list[Path], folder: ResultsFolder | None) -> None:
    require_writable(file, inputs, option="--save")
    if folder and folder.path.resolve().is_relative_to(file.resolve()):
        raise InputError(f"{file} cannot be the model's file and a folder. Give another --save.")
    if folder and folder.writes(file):
        raise InputError(f"{file} is a file of the report. Give another --save.")

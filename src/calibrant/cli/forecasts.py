"""`score`, `compare` and `fit`, for a file of a regression's predictions."""

from collections.abc import Sequence
from pathlib import Path

from calibrant.cli import options
from calibrant.data.forecasts import read_forecasts
from calibrant.data.logits.rows import Columns
from calibrant.errors import InputError, warn, within
from calibrant.experiments import recalibration
from calibrant.recalibrators import Recalibrator
from calibrant.report.comparison.folder import MODEL, REPORT, ResultsFolder
from calibrant.report.comparison.recalibration import RegressionReport
from calibrant.runtime.progress import logger
from calibrant.store.files import write_atomically
from calibrant.store.models import serialised_recalibrator


def refuse(**given: object) -> None:
    for name in filter(given.get, given):
        raise InputError(f"--{name} is for a classifier, and this is a regression. Remove it.")


def score(
    file: Path,
    columns: Columns,
    level: float | None,
    split: str,
    seed: int,
    out: Path | None,
    as_json: bool,
) -> None:
    rows = read_forecasts(file, columns, level)
    with within(file):
        rows = rows.of(split)
    folder = ResultsFolder(out, [file], is_named=True) if out else None
    scores = recalibration.scores_of(rows.prediction, rows, seed)
    as_given = recalibration.Recalibration(
        Recalibrator.name, Recalibrator(), rows.prediction, scores
    )
    _deliver(RegressionReport(file.name, rows, [as_given]), None, folder, as_json)


def compare(
    file: Path,
    val: Path | None,
    columns: Columns,
    level: float | None,
    methods: Sequence[str],
    folds: int,
    seed: int,
    folder: ResultsFolder | None,
    as_json: bool,
) -> None:
    rows = read_forecasts(file, columns, level)
    with within(file):
        if val:
            held_out, test = (
                read_forecasts(val, columns, rows.layout.level).of("val"),
                rows.of("test"),
            )
        else:
            held_out, test, note = recalibration.halves(rows, seed)
            if note:
                logger.info(note)
    found, chosen = recalibration.compare_recalibrators(held_out, test, methods, folds, seed)
    for each in (each for each in found if each.reason):
        warn(f"{each.method} failed: {each.reason}")
    model = serialised_recalibrator(chosen.fit, held_out.layout) if chosen and chosen.fit else None
    _deliver(RegressionReport(file.name, test, found, chosen), model, folder, as_json)


def fit(file: Path, columns: Columns, level: float | None, method: str, out: Path) -> None:
    rows = read_forecasts(file, columns, level)
    with within(file):
        rows = rows.of("val")
    write_atomically(out, serialised_recalibrator(recalibration.fitted(method, rows), rows.layout))
    logger.info("Fitted %s with %d calibration rows: %s", method, len(rows), out)


def _deliver(
    report: RegressionReport, model: bytes | None, folder: ResultsFolder | None, as_json: bool
) -> None:
    if as_json:
        options.print_records(report.records())
    else:
        print(report.text(), flush=True)
    if folder:
        folder.write(report.files(model))
        for what, name in {"report": REPORT, "recalibrator": model and MODEL}.items():
            if name:
                logger.info("The %s is %s", what, folder.path / str(name))

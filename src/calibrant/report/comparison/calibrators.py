"""What `compare` and `score` write: the report, its figures, the scores, and the calibrator."""

import warnings
from pathlib import Path

import pyarrow as pa

from calibrant.errors import InputError
from calibrant.experiments.comparison import Comparison
from calibrant.report.comparison import diagrams
from calibrant.report.comparison.folder import (
    MODEL,
    REPORT,
    ResultsFolder,
    figure_files,
    score_files,
)
from calibrant.report.comparison.terminal import describe_gain, interval, number
from calibrant.report.headings import by_table, full_names, heading
from calibrant.report.html import render
from calibrant.report.style import images, theme
from calibrant.runtime.text import printable
from calibrant.store.models import serialised
from calibrant.store.scores import COMPARISON_SCHEMA

FIGURES = {
    "differences": (
        diagrams.differences,
        "Each method less ts on the same test rows, with its 95% interval. Left of the line is "
        "better, except for accuracy. A number stands for a point that is off the scale.",
    ),
    "reliability": (
        diagrams.reliability_diagrams,
        "Above: accuracy against confidence on the test rows. Below the diagonal is overconfident, "
        "and a perfectly calibrated model would fall within the grey band 95% of the time. "
        "Below: the rows in each bin.",
    ),
    "draws": (
        diagrams.ece_against_draws,
        "ECE against the number of draws of the weights that a prediction averages. "
        "The test curve plays no part in choosing K.",
    ),
}


def write_comparison(evaluation: Comparison, folder: ResultsFolder) -> dict[str, Path]:
    """Nothing is written until everything is made. Returns the files that a user wants first."""
    with theme():
        drawn = {name: images(f) for name, (draw, _) in FIGURES.items() if (f := draw(evaluation))}
    records = [{"dataset": printable(evaluation.name)} | record for record in evaluation.records()]
    scores = pa.Table.from_pylist(records, COMPARISON_SCHEMA)
    files = score_files("comparison", scores) | _recommended_model(evaluation)
    files[REPORT] = render(
        "comparison.html.jinja",
        evaluation=evaluation,
        tables=by_table(evaluation.metrics),
        figures={name: (FIGURES[name][1], drawn[name]["png"]) for name in drawn},
        model=MODEL if MODEL in files else None,
        gain=describe_gain(evaluation),
        methods=full_names(evaluation.catalogue, [trial.method for trial in evaluation.trials]),
        heading=heading,
        number=number,
        interval=interval,
    ).encode()
    folder.write(figure_files(drawn) | files)
    paths = {"calibrator": folder.path / MODEL, "report": folder.path / REPORT}
    if MODEL not in files and paths["calibrator"].exists():  # it may be in use, so it stays
        warnings.warn(f"{paths['calibrator']} is from an earlier comparison.", stacklevel=1)
    return {what: path for what, path in paths.items() if path.name in files}


def _recommended_model(evaluation: Comparison) -> dict[str, bytes]:
    fit = evaluation.calibrator
    try:
        return {MODEL: serialised(fit, evaluation.val)} if fit else {}
    except InputError as error:  # a plug-in's state may not be storable
        warnings.warn(str(error), stacklevel=1)
        return {}

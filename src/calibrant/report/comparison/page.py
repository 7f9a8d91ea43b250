"""What `compare` and `score` write: the report, its figures, the scores, and the calibrator."""

import shlex
import warnings
from collections.abc import Sequence
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from calibrant.errors import InputError
from calibrant.experiments.comparison import Comparison
from calibrant.metrics import Categorical
from calibrant.metrics.arguments import as_weights
from calibrant.report.comparison import diagrams, verdicts
from calibrant.report.comparison.folder import (
    LABELS,
    MODEL,
    REPORT,
    SUBGROUPS,
    ResultsFolder,
    figure_files,
    score_files,
)
from calibrant.report.headings import by_table, heading, interval, number
from calibrant.report.html import render
from calibrant.report.style import images, theme
from calibrant.store.exports import delimited
from calibrant.store.models import serialised
from calibrant.store.scores import COMPARISON_SCHEMA

COVERAGES = (0.8, 0.9, 0.95, 0.99)
OF_EITHER = {
    "periods": (
        diagrams.over_subgroups,
        "Each period or subgroup in turn, with 95% intervals. Above: the rate that was predicted, "
        "and the one observed. A verdict also weighs faults that this rate cannot show.",
    ),
}
OF_CLASSIFICATION = OF_EITHER | {
    "differences": (
        diagrams.differences,
        "Each method less ts on the same test rows, with its 95% interval. Left of the line is "
        "better, except for accuracy. A number stands for a point that is off the scale.",
    ),
    "reliability": (
        diagrams.reliability_diagrams,
        "Above: what happened against what was predicted, on the test rows. Below the diagonal the "
        "probabilities are too high, and a perfectly calibrated model would fall within the grey "
        "band 95% of the time. Below: the rows in each bin.",
    ),
    "subgroups": (
        diagrams.subgroup_diagrams,
        "The reliability diagram of each subgroup. A perfectly calibrated model would fall within "
        "the grey band 95% of the time.",
    ),
    "risk": (
        diagrams.risk_against_coverage,
        "Risk against coverage: the error rate on the test rows, if the model answers only those "
        "of which it is surest.",
    ),
    "draws": (
        diagrams.ece_against_draws,
        "ECE against the number of draws of the weights that a prediction averages. "
        "The test curve plays no part in choosing K.",
    ),
}
OF_REGRESSION = OF_EITHER | {
    "quantiles": (
        diagrams.quantile_calibration,
        "Quantile calibration on the test rows. A calibrated model follows the diagonal, and a "
        "flatter curve has intervals that are too narrow.",
    ),
}


def write_comparison(
    evaluation: Comparison, folder: ResultsFolder, applied: Sequence[str] = ()
) -> dict[str, Path]:
    """Nothing is written until everything is made. Returns the files that a user wants first.

    `applied` are the file and the options with which `apply` would read the test rows.
    """
    is_classifier = evaluation.test.task == "classification"
    figures: dict[str, Any] = OF_CLASSIFICATION if is_classifier else OF_REGRESSION
    with theme():
        drawn = {name: images(f) for name, (draw, _) in figures.items() if (f := draw(evaluation))}
    scores = pa.Table.from_pylist(evaluation.records(), COMPARISON_SCHEMA)
    files = score_files("comparison", scores) | _recommended_model(evaluation)
    parts = {SUBGROUPS: evaluation.subgroup_records(), LABELS: evaluation.label_records()}
    files |= {name: delimited(pa.Table.from_pylist(own), ",") for name, own in parts.items() if own}
    entries = evaluation.catalogue.entries(evaluation.task.kind)
    tried = {trial.method for trial in evaluation.trials}
    files[REPORT] = render(
        "comparison.html.jinja",
        evaluation=evaluation,
        tables=by_table(evaluation.metrics),
        figures={name: (figures[name][1], drawn[name]["png"]) for name in drawn},
        command=_command(evaluation, folder, applied) if MODEL in files else None,
        is_classifier=is_classifier,
        sets=_sets(evaluation) if is_classifier else [],
        verdicts=verdicts,
        methods={e.name: e.title for e in entries if e.title and e.name in tried},
        heading=heading,
        number=number,
        interval=interval,
    ).encode()
    folder.write(figure_files(drawn) | files)
    paths = {evaluation.task.kind: folder.path / MODEL, "report": folder.path / REPORT}
    if MODEL not in files and (folder.path / MODEL).exists():  # it may be in use, so it stays
        warnings.warn(f"{folder.path / MODEL} is from an earlier comparison.", stacklevel=1)
    return {what: path for what, path in paths.items() if path.name in files}


def _command(evaluation: Comparison, folder: ResultsFolder, applied: Sequence[str]) -> str:
    """With whole paths, so that it runs in any folder."""
    model, out = (str((folder.path / name).absolute()) for name in (MODEL, "applied.csv"))
    command = shlex.join(["calibrant", "apply", model, *applied, "--out", out])
    method = evaluation.catalogue.find(evaluation.task.kind, str(evaluation.recommended))
    # A plug-in may be known only to this folder's config.yaml.
    return f"cd {shlex.quote(str(Path.cwd()))} && {command}" if method.is_plugin else command


def _recommended_model(evaluation: Comparison) -> dict[str, bytes]:
    fit, rows = evaluation.to_save, evaluation.partition
    try:
        return {MODEL: serialised(fit, rows.val)} if fit and rows else {}
    except InputError as error:  # a plug-in's state may not be storable
        warnings.warn(str(error), stacklevel=1)
        return {}


def _sets(evaluation: Comparison) -> list[list[str]]:
    """How the recommended calibrator's sets do on the test rows, as the rows of a table."""
    decider, test = evaluation.to_save, evaluation.test
    if decider is None or decider.sets is None:
        return []
    scores = Categorical(decider.scorer.predict_log_proba(test.numbers))
    y, w, rows = test.truth, as_weights(test.weights, len(test)), []
    for by_class, coverage in product((False, True), COVERAGES):
        sets = decider.sets.predict(scores, coverage, by_class)
        is_held, sizes, counts = sets[np.arange(len(y)), y], sets.sum(axis=1), np.bincount(y, w)
        worst = (np.bincount(y, w * is_held)[counts > 0] / counts[counts > 0]).min()
        held, size, single, empty = np.array([is_held, sizes, sizes == 1, sizes == 0]) @ w / len(y)
        asked = f"{coverage:.0%}" + (" in each class" if by_class else "")
        rows.append(
            [asked, f"{held:.1%}", f"{worst:.1%}", f"{size:.2f}", f"{single:.1%}", f"{empty:.1%}"]
        )
    return rows

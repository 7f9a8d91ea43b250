"""The test scores and clock times of chapter 5's models (Figures 5.6, 5.8 to 5.12 and 5.15)."""

import pandas as pd
from matplotlib.figure import Figure

from calibrant.report.gp_panels import on_shared_splits
from calibrant.report.ranking import ranked
from calibrant.report.study.evidence import Evidence
from calibrant.report.style import colour
from calibrant.thesis.building import setting
from calibrant.thesis.figures.layouts import ROW, TRIM, by_dataset, by_inducing, side_by_side
from calibrant.thesis.figures.marks import dots, estimates
from calibrant.thesis.figures.naming import with_series
from calibrant.thesis.illustrations.palette import canvas
from calibrant.thesis.units import UNIT, with_units

LABELS = {"nll": "NLL (nats)", "rmse": "RMSE (target's units)", "accuracy": "Accuracy (%)"}
UNITS = {"air_quality": "µg/m³", "rainfall": "0.1 mm"}
DEVICES = {"cpu": "the CPU", "cuda": "a GPU"}
READING = (
    "Marks are means over the splits that every model has run, with one standard error either "
    "side. They are hollow where a fit is lacking, and a mean off the scale is given in figures."
)


def flows(evidence: Evidence) -> tuple[Figure, str]:
    """Figure 5.6."""
    return _by_dataset(evidence, "nll", "rmse"), (
        "Test NLL (above) and RMSE (below) with 100 inducing points, where left is better. SVGP "
        "has no flow, TGP has one flow for all inputs, and PETGP and BATGP share one fit of an "
        f"input-dependent flow, from which they predict with dropout off and on. {READING}"
    )


def large(evidence: Evidence) -> tuple[Figure, str]:
    """Figure 5.8."""
    return _by_dataset(evidence, "nll", "rmse"), (
        "Test NLL (above) and RMSE (below) on the largest regression sets, where left is better. "
        "A data set with a fixed test set has one fit of each model, and so no standard error. "
        "A score that is off the scale is given in figures."
    )


def nll(evidence: Evidence) -> tuple[Figure, str]:
    """Figure 5.9."""
    return _by_inducing(evidence, "nll")


def rmse(evidence: Evidence) -> tuple[Figure, str]:
    """Figure 5.10."""
    return _by_inducing(evidence, "rmse")


def classification(evidence: Evidence) -> tuple[Figure, str]:
    """Figure 5.11."""
    return _by_dataset(evidence, "nll", "accuracy"), (
        "Test NLL (above, where left is better) and accuracy (below, where right is better) of the "
        f"GP classifiers. {READING} A data set with a fixed test set has one fit, and so no bar."
    )


def timings(evidence: Evidence) -> tuple[Figure, str]:
    """Figure 5.12."""
    steps = {"Training": "fit_seconds", "Prediction": "{method}_predict_seconds"}
    times = {step: with_series(evidence.fitted(name)) for step, name in steps.items()}
    datasets, order = (list(times["Training"][key].unique()) for key in ("dataset", "series"))
    figure = canvas(9.5, len(datasets) * (TRIM + 1.4 * ROW * len(order)))
    grid = figure.subplots(len(datasets), len(steps), sharey=True, squeeze=False)
    for panels, dataset in zip(grid, datasets, strict=True):
        for axes, (step, rows) in zip(panels, times.items(), strict=True):
            rows = rows[rows["dataset"] == dataset]
            for each in estimates(rows).dropna(subset="mean").itertuples():
                axes.barh(order.index(each.series), each.mean, color=colour(each.method), alpha=0.3)
            dots(axes, rows, order, pin_far=False)
            axes.set(title=f"{step} on {dataset}", xlabel="Clock time (s)")
            axes.grid(False, axis="y")
    records = filter(None, (evidence.record(result.run) for result in evidence.results()))
    devices = sorted({DEVICES.get(record.device, record.device) for record in records})
    return figure, (
        "The time to fit each model, with its initialisation, and to predict the test rows, on "
        f"{' or '.join(devices)}. Marks are means over splits with one standard error either side, "
        "and are hollow where some splits are lacking. Times depend on the machine and on what "
        "else it was doing, so compare the models with each other and not with the thesis's times."
    )


def applications(evidence: Evidence) -> tuple[Figure, str]:
    """Figure 5.15."""
    labels: dict[str, str] = {}
    parts = []
    for part, unit in UNITS.items():
        parts.append(evidence.scores(["rmse"], part).sort_values("inducing", kind="stable"))
        labels |= dict.fromkeys(parts[-1]["dataset"], f"RMSE ({unit})")
    scores = with_series(pd.concat(parts, ignore_index=True), apart_from=["hold_noise"])
    schemes = [
        f"noise held for {share:.0%} of the steps" if share else "noise learned throughout"
        for share in setting(scores, "method.hold_noise")
    ]
    return side_by_side(scores.assign(scheme=schemes), "scheme", labels)[0], (
        "Test RMSE on the two applications, where left is better, with each way of training the "
        "noise variance in a column of its own. M counts inducing points, SAL is a "
        "sinh-arcsinh-linear block and SP a softplus, and a flow starts from the identity or from "
        f"a fit to the data. {READING}"
    )


def mean_ranks(scores: pd.DataFrame) -> pd.DataFrame:
    """As scores, each series' mean rank over the splits of each data set and inducing count."""
    ranks = ranked(with_units(scores, "regression").assign(rival=scores["series"]), UNIT)
    means = ranks.groupby(["series", "method", "inducing", "dataset"], sort=False)["rank"].mean()
    return means.astype(float).reset_index(name="value").assign(status="done")


def _by_dataset(evidence: Evidence, *metrics: str) -> Figure:
    scores = with_series(on_shared_splits(evidence.scores(metrics)))
    scores.loc[scores["metric"] == "accuracy", "value"] *= 100
    return by_dataset(scores, {metric: LABELS[metric] for metric in metrics})


def _by_inducing(evidence: Evidence, metric: str) -> tuple[Figure, str]:
    scores = with_series(on_shared_splits(evidence.scores([metric])), apart_from=["inducing"])
    scores["inducing"] = scores["inducing"].fillna(0)  # a plug-in may have none
    return by_inducing(scores, mean_ranks(scores), LABELS[metric]), (
        f"Test {metric.upper()} against the number of inducing points, where lower is better, as "
        "means over the splits that every model has run, with one standard error either side. A "
        "hollow mark lacks some fits; "
        "along the top, ▲ is a mean that is infinite or off the scale, and × a model whose fits "
        "failed. The last panel ranks the models on each split where all have run, with a failed "
        "fit last, and gives the mean and standard error over data sets, hollow if some are "
        "lacking. It leaves out any data set with one model, and any model that some other lacks."
    )

"""The figures of a comparison."""

import math
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import product
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure, FigureBase
from matplotlib.ticker import MaxNLocator, StrMethodFormatter

from calibrant.calibrators.base import Rows
from calibrant.data.forecasts.rows import Forecasts
from calibrant.data.predicted import Predicted
from calibrant.errors import InputError
from calibrant.experiments.comparison import Comparison
from calibrant.metrics import Estimate, MultiLabel, ece, ece_positive
from calibrant.metrics.arguments import as_weights
from calibrant.metrics.reliability import BINS, binned, by_width, if_calibrated, risks
from calibrant.numerics import Floats
from calibrant.recalibrators import Recalibrator
from calibrant.report.comparison.verdicts import STATUS
from calibrant.report.headings import heading
from calibrant.report.style import GREY, colour
from calibrant.runtime.text import one_line

COLUMNS = 4
MOST_DIAGRAMS, MOST_TICKS = 60, 24  # of subgroups
LEAST_ANSWERED = 0.05  # of the rows. The error rate of fewer is mostly noise.
DRAWN_LEVELS = [0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.95]
FAR = 8  # times the typical reach of an interval: a method further out is off the scale


def differences(evaluation: Comparison) -> Figure | None:
    methods = [method for method, scores in evaluation.scores.items() if scores["nll"].difference]
    if not (methods and evaluation.partition):
        return None
    figure = Figure((11, 1.3 + 0.27 * len(methods)), layout="constrained")
    panels = figure.subplots(1, 4, sharey=True)
    error = "ece" if "ece" in evaluation.task.headline else "ece_positive"
    for axes, name in zip(panels, ("nll", "brier", error, "accuracy"), strict=True):
        metric = evaluation.metrics[name]
        found = {method: evaluation.scores[method][name].difference for method in methods}
        _intervals(axes, {m: d for m, d in found.items() if d}, 100 if metric.percent else 1)
        axes.set_xlabel(f"{heading(metric)},\nless that of {evaluation.task.baseline}")
    panels[0].set(yticks=range(len(methods)), yticklabels=methods, ylim=(len(methods) - 0.5, -0.5))
    return figure


def reliability_diagrams(evaluation: Comparison) -> Figure:
    figure, parts = _grid(len(evaluation.predictions), width=2.8, height=3.6)
    for part, (method, prediction) in zip(parts, evaluation.predictions.items(), strict=False):
        _diagram(part, method, prediction, evaluation.test)
    return figure


def subgroup_diagrams(evaluation: Comparison) -> Figure | None:
    pairs = list(product(evaluation.subgroups, evaluation.before_and_after))
    if not 0 < len(pairs) <= MOST_DIAGRAMS:
        return None
    figure, parts = _grid(len(pairs), width=2.8, height=3.6, step=len(evaluation.before_and_after))
    for part, (subgroup, method) in zip(parts, pairs, strict=False):
        _diagram(part, method, subgroup.predictions[method], subgroup.test)
        name = one_line(str(subgroup.subgroup))[:24]
        part.text(0.23, 0.84, name, weight="bold", parse_math=False)
    return figure


def over_subgroups(evaluation: Comparison) -> Figure | None:
    """What was predicted beside what came, and the loss, for each period in turn."""
    if not (parts := evaluation.subgroups):
        return None
    methods, task, x = evaluation.before_and_after, evaluation.task, np.arange(len(parts))
    figure = Figure((5.6 * len(methods) + 1.6, 5.2), layout="constrained")
    panels = figure.subplots(2, len(methods), sharex=True, sharey="row", squeeze=False)
    statuses = {"calibrated": "#0072b2", "trivial": "#e69f00", "miscalibrated": "#d55e00"}
    for (upper, lower), method in zip(panels.T, methods, strict=True):
        events = [task.event(part.predictions[method], part.test) for part in parts]
        rates = [_rates(*event[1:], part.test) for event, part in zip(events, parts, strict=True)]
        said, came, reach = 100 * np.array(rates).T
        upper.plot(x, said, "_-", color=GREY, label="predicted")
        for (status, shade), marker in zip(statuses.items(), "osX", strict=True):
            if own := [k for k in x if parts[k].verdict(method).status == status]:
                label = f"observed: {STATUS[status]}"
                upper.errorbar(own, came[own], reach[own], fmt=marker, color=shade, label=label)
        value, low, high = np.array([part.scores[method][task.loss].estimate for part in parts]).T
        lower.plot(x, value, "o-", ms=4, color=GREY)
        lower.vlines(x, low, high, color=GREY)
        upper.legend(fontsize="small", ncols=2, loc="lower left", bbox_to_anchor=(0, 1))
        lower.set_xlabel(method if len(methods) > 1 else "", weight="bold", parse_math=False)
        ticks = x[:: math.ceil(len(x) / MOST_TICKS)]
        names = [one_line(str(parts[k].subgroup))[:16] for k in ticks]
        lower.set_xticks(ticks, names, rotation=45, ha="right", parse_math=False)
    panels[0, 0].set_ylabel(f"{one_line(events[0][0])[:32]} (%)", parse_math=False)
    panels[1, 0].set_ylabel(heading(evaluation.metrics[task.loss]))
    return figure


def _rates(said: Floats, came: Floats, rows: Predicted) -> tuple[float, float, float]:
    """Their means, and how far the second's 95% interval reaches."""
    w = as_weights(rows.weights, len(rows)) / len(rows)
    by_group = np.bincount(rows.units, w * (came - w @ came))
    return float(w @ said), float(w @ came), 1.96 * float(np.linalg.norm(by_group))


def risk_against_coverage(evaluation: Comparison) -> Figure | None:
    if evaluation.labels:
        return None
    figure, test = Figure((5.5, 3.4), layout="constrained"), evaluation.test
    axes = figure.subplots()
    for method in evaluation.before_and_after:
        prediction: Any = evaluation.predictions[method]
        answered, risk = risks(prediction, test.truth, test.weights)
        is_shown = answered >= LEAST_ANSWERED
        axes.plot(
            100 * answered[is_shown], 100 * risk[is_shown], color=colour(method), label=method
        )
    axes.set(xlabel="Rows answered, the most confident first (%)", ylabel="Errors among them (%)")
    axes.set(xlim=(0, 100), ylim=(0, None))
    axes.legend()
    return figure


def ece_against_draws(evaluation: Comparison) -> Figure | None:
    """Figure 4 of the Neurocomputing paper, for each calibrator that averages draws."""
    fits = {t.method: t.model for t in evaluation.trials if hasattr(t.model, "ece_by_draws")}
    if not fits or evaluation.labels:
        return None
    figure, parts = _grid(len(fits), width=3.7, height=3.1)
    for part, (method, fit) in zip(parts, fits.items(), strict=False):
        state, test = vars(fit), evaluation.test
        held_out = state.get("held_out_ece_")
        most = state["draws_"] if held_out is None else len(held_out)
        draws, axes = np.arange(1, most + 1), part.add_axes((0.18, 0.18, 0.76, 0.72))
        rows = Rows(test.numbers, test.truth, test.weights)
        errors = fit.ece_by_draws(rows, most)
        axes.plot(draws, 100 * errors, color=colour(method), label="test")
        if held_out is not None:
            axes.plot(draws, 100 * held_out, color=GREY, linewidth=1, label="calibration")
        axes.axvline(state["draws_"], color="black", linestyle=":", label=f"K = {state['draws_']}")
        axes.set(title=method, xscale="log", xlabel="Draws, K", ylabel="ECE (%)", ylim=(0, None))
        axes.xaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
        axes.legend(fontsize="small")
    return figure


def quantile_calibration(evaluation: Comparison) -> Figure:
    test, figure = evaluation.test, Figure((5, 4.6), layout="constrained")
    assert isinstance(test, Forecasts)
    is_whole = test.form in ("Gaussians", "samples") and test.layout.levels[0] <= DRAWN_LEVELS[0]
    levels = DRAWN_LEVELS if is_whole else test.layout.levels
    axes = figure.add_subplot(xlabel="Level", ylabel="Share of targets below the quantile")
    axes.plot([0, 1], [0, 1], color="0.7", linewidth=1)
    for trial in (trial for trial in evaluation.trials if not trial.reason):
        with suppress(InputError):  # conformal, on too few rows for these levels
            quantiles = (trial.model or Recalibrator()).quantiles(test.prediction, levels)
            below = np.average(test.truth[:, None] <= quantiles, 0, test.weights)
            axes.plot(levels, below, "o-", ms=4, color=colour(trial.method), label=trial.method)
    axes.legend(frameon=False)
    return figure


def _intervals(axes: Axes, estimates: Mapping[str, Estimate], scale: float) -> None:
    reaches = {m: scale * max(abs(e.low), abs(e.high)) for m, e in estimates.items()}
    finite = [reach for reach in reaches.values() if 0 < reach < math.inf] or [1.0]
    limit = 1.1 * max(reach for reach in finite if reach <= FAR * np.median(finite))
    for row, (method, estimate) in enumerate(estimates.items()):
        value, low, high = scale * np.array(estimate)
        if abs(value) <= limit:
            axes.plot([low, high], [row, row], color=colour(method))
            axes.plot(value, row, "o", color=colour(method), markersize=5)
        elif math.isnan(value):
            axes.text(0, row, " both are infinite", va="center", size="small")
        else:
            text, side = (f"{value:+.3g} →", "right") if value > 0 else (f"← {value:+.3g}", "left")
            axes.text(math.copysign(limit, value), row, text, ha=side, va="center", size="small")
    axes.axvline(0, color=colour("ts"), linewidth=1)
    axes.set_xlim(-limit, limit)
    axes.xaxis.set_major_locator(MaxNLocator(4, symmetric=True))


def _diagram(part: FigureBase, method: str, prediction: Any, test: Predicted) -> None:
    upper, lower = part.add_axes((0.2, 0.36, 0.72, 0.52)), part.add_axes((0.2, 0.14, 0.72, 0.18))
    y, w = test.truth, as_weights(test.weights, len(test))
    if y.ndim > 1 or prediction.log_probs.shape[1] == 2:
        error = f"Positive-class ECE {ece_positive(prediction, y, sample_weight=w):.2%}"
        if isinstance(prediction, MultiLabel):
            (prediction, y), w = prediction.pooled(y), w.repeat(y.shape[1])
        said, came, titles = prediction.probs[:, 1], y == 1, ("Probability", "Share of positives")
    else:
        error = f"ECE {ece(prediction, y, sample_weight=w):.2%}"
        said, came = prediction.confidence, prediction.is_right(y)
        titles = "Confidence", "Accuracy"
    found = binned(by_width(said), said, came, w)
    by_chance = [simulated.accuracy for simulated in if_calibrated(said, BINS, w)]
    low, high = np.quantile(by_chance, [0.025, 0.975], axis=0)
    upper.bar(found.bins / BINS, high - low, 1 / BINS, low, align="edge", color="0.87", linewidth=0)
    upper.axline((0, 0), slope=1, color=GREY, linestyle=":", linewidth=1)
    upper.plot(found.confidence, found.accuracy, "o-", color=colour(method), ms=4, clip_on=False)
    upper.set(xlim=(0, 1), ylim=(0, 1), xticks=[], yticks=[0, 0.5, 1], ylabel=titles[1])
    upper.set_title(f"{method[-24:]}\n{error}", parse_math=False)
    bars = lower.bar(
        found.bins / BINS, found.rows, 1 / BINS, align="edge", color=colour(method), lw=0
    )
    lower.bar_label(bars, fmt="%d", rotation=90, padding=2, fontsize=7)
    lower.set(xlim=(0, 1), xticks=[0, 0.5, 1], xlabel=titles[0])
    lower.set(ylim=(0, 1.9 * found.rows.max()), yticks=[], ylabel="Rows")
    lower.grid(False)


def _grid(
    count: int, width: float, height: float, step: int = 1
) -> tuple[Figure, Iterator[FigureBase]]:
    """Its columns come in multiples of `step`."""
    rows = math.ceil(count / COLUMNS)
    columns = step * math.ceil(count / rows / step)
    figure = Figure((width * columns, height * rows))
    return figure, iter(figure.subfigures(rows, columns, squeeze=False).flat)

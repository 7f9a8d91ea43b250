"""A comparison's tables as rows of text, and how a terminal shows them."""

import math
import textwrap

from calibrant.data.forecasts.rows import Forecasts
from calibrant.data.logits.rows import Outputs
from calibrant.experiments.comparison import Comparison
from calibrant.experiments.cross_validation import Trial
from calibrant.experiments.tasks import UNTOUCHED
from calibrant.metrics import Estimate
from calibrant.registry.catalogue import Entry
from calibrant.report.headings import heading, numeral
from calibrant.runtime.text import aligned, one_line

WIDTH = 100


def number(value: float | None, metric: Entry, sign: str = "") -> str:
    if value is None:
        return ""
    if metric.percent:
        return numeral(100 * value, 2, sign)
    in_targets_units = metric.family == "regression"  # which may be of any size
    return f"{value:{sign}z.4g}" if in_targets_units else numeral(value, 4, sign)


def interval(estimate: Estimate | None, metric: Entry, sign: str = "") -> str:
    if estimate is None or math.isnan(estimate.low):
        return ""
    return f"[{number(estimate.low, metric, sign)}, {number(estimate.high, metric, sign)}]"


def describe(found: Comparison) -> str:
    parts = _of_methods(found) if found.partition else _of_predictions(found)
    return "\n\n".join([*parts, *_subgroups(found)])


def _held(found: Comparison) -> str:
    """What the test rows hold, such as "10 classes"."""
    if isinstance(found.test, Forecasts):
        return found.test.form
    assert isinstance(found.test, Outputs)
    return f"{len(found.test.classes)} classes"


def describe_gain(found: Comparison) -> str:
    """What the recommended method does for the test rows."""
    method, gain, task = found.recommended, found.gain, found.task
    if not (method and gain):
        return ""

    def change(name: str, unit: str = "") -> str:
        values = (found.scores[m][name].estimate.value for m in (UNTOUCHED, method))
        before, after = (number(value, found.metrics[name]) for value in values)
        return f"from {before}{unit} to {after}{unit}"

    titles = {"ece": "ECE", "coverage": "coverage"}
    changes = [
        f"the {titles[name]} {change(name, '%')}" for name in titles if name in found.metrics
    ]
    changes.append(f"the {task.loss_name} {change(task.loss)}")
    text, loss = f"On the test rows it takes {', and '.join(changes)}", found.metrics[task.loss]
    if math.isnan(gain.low):
        return f"{text}."
    return f"{text}: a gain of {number(gain.value, loss)} {interval(gain, loss)}."


def _of_predictions(found: Comparison) -> list[str]:
    rows = [["Metric", "Value", "95% interval"]]
    for name, metric in found.metrics.items():
        estimate = found.scores[UNTOUCHED][name].estimate
        label = heading(metric) if isinstance(found.test, Forecasts) else name
        label += " (%)" if metric.percent and label == name else ""
        rows.append([label, number(estimate.value, metric), interval(estimate, metric)])
    return [f"{len(found.test)} rows, {_held(found)}", aligned(rows)]


def _of_methods(found: Comparison) -> list[str]:
    assert found.partition
    task, loss = found.task, found.metrics[found.task.loss]
    # A plug-in's metric is one that its user wants to see.
    plugins = [metric for metric in found.metrics.values() if metric.is_plugin]
    names = [name for name in task.headline if name != "rmse"]  # which no recalibrator changes
    shown = [found.metrics[name] for name in names if name in found.metrics] + plugins

    def cells(trial: Trial) -> list[str]:
        if trial.reason:
            return ["failed"]
        scores = found.scores[trial.method]
        values = [
            number(scores[m.name].estimate.value, m) if m.name in scores else "" for m in shown
        ]
        difference = interval(scores[loss.name].difference, loss, "+")
        return [*values, difference, number(trial.cv_loss, loss)]

    titles = [heading(metric).replace(" (nats)", "") for metric in shown]
    rows = [["Method", *titles, f"{loss.title} - {task.baseline}, 95%", f"CV {loss.title}"]]
    for trial in found.trials:
        name = f"{trial.method} *" if trial.method == found.recommended else trial.method
        rows.append([name, *cells(trial)])
    verdict = "Without a cross-validation there is no recommendation."
    if found.recommendation:
        verdict = f"* Recommended: {found.recommended}. {found.recommendation.reason}"
        verdict += f" {describe_gain(found)}"
    size = f"Scores on {len(found.test)} test rows of {_held(found)}, after calibrating on "
    size += f"{len(found.partition.val)} others."
    if recipe := found.trials[0].recipe:
        size += f" Recipe: {recipe}."
    return [size, aligned(rows), textwrap.fill(verdict, WIDTH)]


def _subgroups(found: Comparison) -> list[str]:
    """A table, if there are any."""
    names = ("accuracy", "ece", "ece_floor", "coverage", "width", found.task.loss)
    metrics = [found.metrics[name] for name in names if name in found.metrics]
    rows = [["Subgroup", "Method", "Rows", *map(heading, metrics)]]
    for part in found.subgroups:
        for method in part.before_and_after:
            pairs = [(part.scores[method][metric.name].estimate, metric) for metric in metrics]
            cells = [f"{number(e.value, m)} {interval(e, m)}".strip() for e, m in pairs]
            rows.append([one_line(str(part.subgroup)), method, str(len(part.test)), *cells])
    return [aligned(rows)] if found.subgroups else []

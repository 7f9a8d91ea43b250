"""A comparison's tables as rows of text, and how a terminal shows them."""

import textwrap

from calibrant.data.forecasts.rows import Forecasts
from calibrant.data.logits.rows import Outputs
from calibrant.experiments.comparison import Comparison
from calibrant.experiments.cross_validation import Trial
from calibrant.experiments.tasks import TEST
from calibrant.metrics import Estimate
from calibrant.registry.catalogue import Entry
from calibrant.report.comparison.verdicts import STATUS, of_gain, of_subgroups, opening
from calibrant.report.headings import heading, interval, number
from calibrant.runtime.text import aligned, one_line

WIDTH = 100


def describe(found: Comparison) -> str:
    parts = _of_methods(found) if found.partition else _of_predictions(found)
    return "\n\n".join([*parts, *_subgroups(found)])


def _held(found: Comparison) -> str:
    """What the test rows hold, such as "10 classes"."""
    if not isinstance(found.test, Outputs):
        return found.test.form
    return f"{len(found.test.classes)} {'labels' if found.test.truth.ndim > 1 else 'classes'}"


def _shown(found: Comparison, *omitted: str) -> list[Entry]:
    """The task's headline, and the plug-ins' metrics, since their users want to see those."""
    names = [name for name in found.task.headline if name in found.metrics and name not in omitted]
    return [found.metrics[name] for name in names] + [
        metric for metric in found.metrics.values() if metric.is_plugin
    ]


def _with_interval(estimate: Estimate | None, metric: Entry, sign: str = "") -> list[str]:
    return [number(estimate and estimate.value, metric, sign), interval(estimate, metric, sign)]


def _of_predictions(found: Comparison) -> list[str]:
    heads = [*found.predictions, "Second - first"] if found.is_pair else ["Value"]
    rows = [["Metric", *heads, "95% interval"]]
    for metric in [*_shown(found, "interval_score"), found.metrics[TEST]]:
        label = heading(metric) if isinstance(found.test, Forecasts) else metric.name
        label += " (%)" if metric.percent and label == metric.name else ""
        scores = [own.get(metric.name) for own in found.scores.values()]
        if found.is_pair:
            cells = [number(score and score.estimate.value, metric) for score in scores]
            cells += _with_interval(scores[1] and scores[1].difference, metric, "+")
        else:
            cells = _with_interval(scores[0] and scores[0].estimate, metric)
        rows.append([label, *cells])
    return ["\n".join(opening(found)), f"{len(found.test)} rows, {_held(found)}", aligned(rows)]


def _of_methods(found: Comparison) -> list[str]:
    assert found.partition
    task, loss = found.task, found.metrics[found.task.loss]
    shown = _shown(found, "rmse", "auc")  # which calibration hardly changes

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
        verdict += f" {of_gain(found)}"
    size = f"Scores on {len(found.test)} test rows of {_held(found)}, after calibrating on "
    size += f"{len(found.partition.val)} others."
    if recipe := found.trials[0].recipe:
        size += f" Recipe: {recipe}."
    return [size, aligned(rows), textwrap.fill(verdict, WIDTH)]


def _subgroups(found: Comparison) -> list[str]:
    """A table if there are any, and what is wrong with each."""
    if not found.subgroups:
        return []
    names = ("accuracy", "ece", "ece_positive", "coverage", "width", found.task.loss)
    metrics = [metric for metric in _shown(found) if metric.name in names]
    rows = [["Subgroup", "Method", "Rows", *map(heading, metrics), "Verdict"]]
    for part in found.subgroups:
        for name in part.before_and_after:
            estimates = [(part.scores[name][metric.name].estimate, metric) for metric in metrics]
            cells = [" ".join(_with_interval(*each)).strip() for each in estimates]
            heads = [one_line(str(part.subgroup)), name, str(len(part.test))]
            rows.append([*heads, *cells, STATUS[part.verdict(name).status]])
    if len(found.trials) <= 1:  # one method needs no column
        rows = [[subgroup, *rest] for subgroup, _, *rest in rows]
    return [aligned(rows), *filter(None, ["\n".join(of_subgroups(found))])]

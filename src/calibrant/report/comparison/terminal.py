"""A comparison's tables as rows of text, and how a terminal shows them."""

import math
import textwrap

from calibrant.experiments.comparison import Comparison
from calibrant.experiments.evaluate import COST
from calibrant.experiments.trials import BASELINE, UNTOUCHED, Trial
from calibrant.metrics import Estimate
from calibrant.registry.catalogue import Entry
from calibrant.report.headings import heading
from calibrant.report.numerals import numeral
from calibrant.runtime.text import aligned, one_line

WIDTH = 100


def number(value: float | None, metric: Entry, sign: str = "") -> str:
    if value is None:
        return ""
    return numeral(100 * value, 2, sign) if metric.percent else numeral(value, 4, sign)


def interval(estimate: Estimate | None, metric: Entry, sign: str = "") -> str:
    if estimate is None or math.isnan(estimate.low):
        return ""
    return f"[{number(estimate.low, metric, sign)}, {number(estimate.high, metric, sign)}]"


def describe_gain(evaluation: Comparison) -> str:
    """What the recommended calibrator does for the test rows."""
    scores, method, gain = evaluation.scores, evaluation.recommended, evaluation.gain
    if not (method and gain):
        return ""

    def change(name: str, unit: str = "") -> str:
        metric = evaluation.metrics[name]
        before, after = (
            number(scores[m][name].estimate.value, metric) for m in (UNTOUCHED, method)
        )
        return f"from {before}{unit} to {after}{unit}"

    text = f"On the test rows it takes the ECE {change('ece', '%')}, and the NLL {change('nll')}"
    if math.isnan(gain.low):
        return f"{text}."
    nll = evaluation.metrics["nll"]
    return f"{text}: a gain of {number(gain.value, nll)} {interval(gain, nll)}."


def describe_scores(evaluation: Comparison) -> str:
    rows = [["Metric", "Value", "95% interval"]]
    for name, metric in evaluation.metrics.items():
        estimate = evaluation.scores[UNTOUCHED][name].estimate
        label = name + (" (%)" if metric.percent else "")
        rows.append([label, number(estimate.value, metric), interval(estimate, metric)])
    size = f"{len(evaluation.test)} rows, {len(evaluation.test.classes)} classes"
    return "\n\n".join([size, aligned(rows), *_subgroups(evaluation)])


def describe_comparison(evaluation: Comparison) -> str:
    metrics = evaluation.metrics
    shown = [m for m in ("accuracy", "ece", "ece_floor", "brier", COST, "nll") if m in metrics]
    recommended = evaluation.recommended

    def cells(trial: Trial) -> list[str]:
        if trial.method not in evaluation.scores:
            return ["failed"]
        scores, nll = evaluation.scores[trial.method], metrics["nll"]
        values = [number(scores[name].estimate.value, metrics[name]) for name in shown]
        return [*values, interval(scores["nll"].difference, nll, "+"), number(trial.cv_nll, nll)]

    titles = [heading(metrics[name]).replace(" (nats)", "") for name in shown]
    rows = [["Method", *titles, f"NLL - {BASELINE}, 95%", "CV NLL"]]
    for trial in evaluation.trials:
        name = f"{trial.method} *" if trial.method == recommended else trial.method
        rows.append([name, *cells(trial)])
    verdict = "Without a cross-validation there is no recommendation."
    if evaluation.recommendation:
        verdict = f"* Recommended: {recommended}. {evaluation.recommendation.reason}"
        verdict += f" {describe_gain(evaluation)}"
    size = (
        f"Scores on {len(evaluation.test)} test rows of {len(evaluation.test.classes)} classes, "
        f"after calibrating on {len(evaluation.val or ())} others. "
        f"Recipe: {evaluation.trials[0].recipe}."
    )
    parts = [size, aligned(rows), textwrap.fill(verdict, WIDTH), *_subgroups(evaluation)]
    return "\n\n".join(parts)


def _subgroups(evaluation: Comparison) -> list[str]:
    """A table, if there are any."""
    metrics = [evaluation.metrics[name] for name in ("accuracy", "ece", "ece_floor", "nll")]
    rows = [["Subgroup", "Method", "Rows", *map(heading, metrics)]]
    for part in evaluation.subgroups:
        for method in part.before_and_after:
            found = [(part.scores[method][metric.name].estimate, metric) for metric in metrics]
            cells = [f"{number(e.value, m)} {interval(e, m)}".strip() for e, m in found]
            rows.append([one_line(str(part.subgroup)), method, str(len(part.test)), *cells])
    return [aligned(rows)] if evaluation.subgroups else []

"""What a comparison concludes, in sentences for the terminal and the report alike."""

import math

from calibrant.data.formats.sheet import some
from calibrant.experiments.comparison import ROUNDING, Comparison
from calibrant.metrics import Estimate
from calibrant.report.headings import interval, number
from calibrant.runtime.text import one_line

STATUS = {
    "calibrated": "calibrated",
    "trivial": "nearly calibrated",
    "miscalibrated": "not calibrated",
}


def opening(found: Comparison) -> list[str]:
    """The verdict on the predictions as they are, or on two models."""
    if found.is_pair:
        return [_of_pair(found), *(f"{m}: {found.verdict(m).text}" for m in found.predictions)]
    lines = [found.verdict(found.given).text]
    for what, each in {"subgroups": found.subgroups, "labels": found.labels}.items():
        if off := [part for part in each if part.is_miscalibrated]:
            names = one_line(some([str(part.subgroup) for part in off]))
            verb = "is" if len(off) == 1 else "are"
            lines.append(f"Of the {len(each)} {what}, {len(off)} {verb} not calibrated: {names}.")
        elif each:
            lines.append(f"None of the {len(each)} {what} shows a fault of its own that matters.")
    return lines


def of_subgroups(found: Comparison) -> list[str]:
    """The faults that matter, in the subgroups' order."""
    return [
        one_line(f"{part.subgroup}{f', {method}' * (len(found.trials) > 1)}: {verdict.text}")
        for part in found.subgroups
        for method in part.before_and_after
        if (verdict := part.verdict(method)).status == "miscalibrated"
    ]


def of_gain(found: Comparison) -> str:
    """What the recommended method does for the test rows."""
    method, gain, task = found.recommended, found.gain, found.task
    if not (method and gain):
        return ""

    def change(name: str, unit: str = "") -> str:
        values = (found.scores[m][name].estimate.value for m in (found.given, method))
        before, after = (number(value, found.metrics[name]) for value in values)
        return f"from {before}{unit} to {after}{unit}"

    titles = {"ece": "ECE", "ece_positive": "positive-class ECE", "coverage": "coverage"}
    shown = [name for name in titles if name in task.headline and name in found.metrics]
    changes = [f"the {titles[name]} {change(name, '%')}" for name in shown]
    changes.append(f"the {task.loss_name} {change(task.loss)}")
    text, loss = f"On the test rows it takes {', and '.join(changes)}", found.metrics[task.loss]
    if math.isnan(gain.low):
        return f"{text}."
    return f"{text}: a gain of {number(gain.value, loss)} {interval(gain, loss)}."


def _of_pair(found: Comparison) -> str:
    """By the task's loss or, if that is infinite for either model, by Brier's score."""
    (first, second), name, title = found.predictions, found.task.loss, found.task.loss_name
    if "brier" in found.metrics and not math.isfinite(found.difference(second, first, name).value):
        name, title = "brier", "Brier score"
    metric, (value, low, high) = found.metrics[name], found.difference(second, first, name)
    if value < 0:
        first, second, (value, low, high) = second, first, (-value, -high, -low)
    lead = (
        f"lower by {number(value, metric)} {interval(Estimate(value, low, high), metric)}".strip()
    )
    if value < ROUNDING:
        return f"Neither is better: their {title} is the same."
    if low > 0:
        return f"{first} is better than {second}, by more than noise: its {title} is {lead}."
    return f"These rows cannot tell which is better, though the {title} of {first} is {lead}."

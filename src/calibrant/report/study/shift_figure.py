"""Accuracy, ECE and NLL against the severity of the shifts."""

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from calibrant.report.study.evidence import Evidence
from calibrant.report.study.network_figures import widen_small_values
from calibrant.report.study.shift_tables import KEYS, shifted_scores
from calibrant.report.style import colour, legible, markers

METRICS = ("accuracy", "ece", "nll")
MOST_LINES = 8  # in a panel. A backbone with more gets two rows, on the same scales.
ROWS = {True: "as trained", False: "calibrated or averaged"}


def against_severity(evidence: Evidence) -> tuple[Figure, str]:
    scores = shifted_scores(evidence, METRICS).dropna(subset="severity")
    kinds = scores["kind"][scores["severity"] > 0].unique()
    # As in the table, a seed counts only once it has every shift of that severity.
    point = [*KEYS, "metric", "severity"]
    seeds = scores.groupby([*point, "seed"], sort=False)["value"].mean(skipna=False)
    means = seeds.groupby(point, sort=False).mean().reset_index()
    means["line"] = [_name(*own) for own in means[KEYS[2:]].itertuples(index=False)]
    # A line takes the look of its loss, unless it is the plain loss under some method.
    is_method = (means["loss"] == "baseline") & (means["method"] != "uncalibrated")
    looks = means["loss"].mask(is_method, means["method"].str.split().str[0])
    look_of = dict(zip(means["line"], looks, strict=True))
    marks = markers(look_of)

    means["drawn"] = means["line"].where(means["value"].notna())
    is_crowded = means.groupby(KEYS[:2])["drawn"].transform("nunique") > MOST_LINES
    means["row"] = (means["method"] == "uncalibrated").map(ROWS).where(is_crowded, "")

    by_row = means.groupby([*KEYS[:2], "row"], sort=False)
    figure = Figure((11, 1 + 3 * by_row.ngroups), layout="constrained")
    grid = figure.subplots(by_row.ngroups, len(METRICS), sharex=True, squeeze=False)
    handles = {}
    upper: dict[tuple, Axes] = {}
    for panels, (title, rows) in zip(grid, by_row, strict=True):
        panels[0].set_title(legible(", ".join(filter(None, title))), loc="left")
        for axes, metric in zip(panels, METRICS, strict=True):
            if (above := upper.setdefault((*title[:2], metric), axes)) is not axes:
                axes.sharey(above)
            measure = evidence.measure(metric)
            axes.set(ylabel=measure.heading, xticks=range(4))
            drawn = rows[rows["metric"] == metric].dropna(subset="value")
            for line, own in drawn.groupby("line", sort=False):
                own = own.sort_values("severity")
                (handles[line],) = axes.plot(
                    own["severity"],
                    measure.scale * own["value"],
                    color=colour(look_of[line]),
                    linestyle=_stroke(own["method"].iloc[0]),
                    marker=marks[line],
                    markersize=4,
                    linewidth=1.2,
                )
            if metric == "nll":
                widen_small_values(axes, "y")
    for axes in grid[-1]:
        axes.set(xlabel="Severity")
    figure.legend(handles.values(), handles, loc="outside lower center", ncols=3, frameon=False)
    return figure, (
        f"Test scores, as the mean over seeds and over the shifts: {', '.join(kinds)}. Severity 0 "
        "is the test set itself. A solid line is a network as it was trained. A broken one is "
        "calibrated on clean validation rows, or is an average of predictions."
    )


def _stroke(method: str) -> str:
    """A method's two recipes share a colour, so the one that is named is dotted."""
    return "-" if method == "uncalibrated" else ":" if " " in method else "--"


def _name(loss: str, setup: str, method: str, variant: str) -> str:
    name = loss if method == "uncalibrated" else f"{loss} + {method}"
    return legible(", ".join(filter(None, [name, setup, variant])))

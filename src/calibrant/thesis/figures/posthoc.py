"""The results of chapter 4: the toy problem, the choice of K, and Figure 4.4."""

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from calibrant.report.study.evidence import Evidence
from calibrant.report.style import colour
from calibrant.thesis.figures.layouts import WIDEST, side_by_side
from calibrant.thesis.figures.marks import look, write_gap
from calibrant.thesis.figures.naming import name_of, with_series
from calibrant.thesis.illustrations.palette import canvas


def toy(evidence: Evidence) -> tuple[Figure, str]:
    """Figure 4.2. The model is the last of the grid that has a finished fit."""
    from calibrant.nn.tensors import seeded
    from calibrant.thesis.toy import report as drawing
    from calibrant.thesis.toy.inference import Predictor
    from calibrant.thesis.toy.problem import draw_problem, true_log_probs

    with seeded(0):  # as the runs did
        train, test = draw_problem()
    model, scores = evidence.finished()[-1].variant, evidence.scores(["accuracy", "ece"])
    maps: dict[str, drawing.Map | str] = {"truth": drawing.Map.of(Predictor(true_log_probs), *test)}
    for result in (result for result in evidence.results() if result.variant == model):
        own = scores[scores["run_id"] == result.run.id].set_index("metric")["value"]
        plane = evidence.output(result.run, "plane.parquet")
        maps[result.labels["method"]] = (
            drawing.Map(plane.logits, **own) if plane else evidence.why_absent([result])
        )
    return drawing.confidence_maps(maps, *train), (
        "The likeliest class at each point of the plane (hue) and its probability (depth), under "
        "the distribution that makes the data and under each way of fitting a network with "
        f"{model['hidden']} hidden units and a prior variance of {model['prior_variance']:g}. The "
        f"lower row enlarges the boxed region, and shows {drawing.POINTS} of the training points. "
        f"Accuracy and ECE are on {len(test[1])} test points, which is so few that even the true "
        "posterior has an ECE above zero."
    )


def draws(evidence: Evidence) -> tuple[Figure, str]:
    """The figure that section 4.3.3 describes and the thesis lacks."""
    chosen = evidence.fitted("draws")
    chosen = chosen[~chosen["method"].str.endswith(" tuned")]
    methods, datasets = chosen["method"].unique(), chosen["dataset"].unique()
    figure = canvas(min(WIDEST, 1 + 4 * len(datasets)), 0.5 + 2.6 * len(methods))
    grid = figure.subplots(len(methods), len(datasets), sharex=True, sharey="col", squeeze=False)
    for panels, method in zip(grid, methods, strict=True):
        for axes, dataset in zip(panels, datasets, strict=True):
            own = chosen[(chosen["method"] == method) & (chosen["dataset"] == dataset)]
            _curves(axes, evidence, own)
            axes.set(title=f"{name_of(method)} on {dataset}", xscale="log")
            axes.xaxis.set_major_formatter("{x:g}")
            axes.tick_params(which="minor", labelbottom=False)
        panels[0].set_ylabel("Validation ECE (%)")
    for axes in grid[-1]:
        axes.set(xlabel="Draws K", xlim=(0.85, None), ylim=(0, None))
    return figure, (
        "Each line follows one network's calibrator as its prediction averages more draws of the "
        "weights. The mark is the chosen K, the first with the least ECE on the validation rows, "
        "so its height is an optimistic estimate of the test ECE. A fit by the tuned recipe has a "
        "fixed K, and keeps no such curve."
    )


def robustness(evidence: Evidence) -> tuple[Figure, str]:
    """Figure 4.4."""
    splits = {"validation": "val", "test": "test"}
    both = [evidence.scores(["ece"], split=code).assign(rows=name) for name, code in splits.items()]
    scores = pd.concat(both, ignore_index=True)
    if (is_calibrated := scores["method"] != "uncalibrated").any():
        scores = scores[is_calibrated]
    scores = with_series(scores.assign(value=100 * scores["value"]))
    # A fit that has collapsed to guessing can have the least ECE of all.
    of_runs = scores["run_id"].map(evidence.scores(["accuracy"]).groupby("run_id")["value"].mean())
    accuracy = of_runs.groupby([scores["dataset"], scores["series"]]).transform("mean")
    scores["series"] += ["" if pd.isna(each) else f" ({each:.0%})" for each in accuracy]
    figure, panels = side_by_side(scores, "rows", dict.fromkeys(scores["dataset"], "ECE (%)"))
    scaled = scores[scores["method"] == "ts"].groupby(["dataset", "rows"])["value"].mean()
    for panel, ece in scaled.dropna().items():
        panels[panel].axvline(ece, color=colour("ts"), linestyle="--", linewidth=1, zorder=1)
    return figure, (
        "ECE of the Bayesian network under several settings, with its test accuracy in brackets. "
        "A mark to the left of the dashed line is better calibrated than temperature scaling (TS). "
        "S is the number of draws in a training step. A row named for an epoch stops there in a "
        "longer schedule, and is a fit of its own with its own seed, so such rows are not one "
        "run's history. The validation rows also set the temperature and the number of draws K, "
        "so their ECE is optimistic."
    )


def _curves(axes: Axes, evidence: Evidence, chosen: pd.DataFrame) -> None:
    for each in chosen.itertuples():
        if points := evidence.output(each.result.run, "curves.parquet"):
            ece = 100 * pd.DataFrame(points).set_index("draws")["val_ece"]
            axes.plot(ece, color=colour(each.method), linewidth=0.9, alpha=0.7)
            axes.plot(each.value, ece[int(each.value)], mec="0.15", zorder=3, **look(each.method))
    if not axes.has_data():
        write_gap(axes, evidence.why_absent(list(chosen["result"])))

"""The arithmetic behind the figures of results, and how they show what is missing."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import torch
from matplotlib.figure import Figure
from scipy import stats

from calibrant.config.project import Config, study_file
from calibrant.gp.regressors import BATGPRegressor, PETGPRegressor
from calibrant.report.gp_panels import on_shared_splits
from calibrant.report.panels import is_off_scale
from calibrant.report.study.evidence import Evidence
from calibrant.report.style import theme
from calibrant.store.scores import frame_of
from calibrant.studies.plan import Plan
from calibrant.thesis.figures import gp_scores, posthoc
from calibrant.thesis.figures.gp_fits import as_published, cells_near, latent_moments, warped
from calibrant.thesis.figures.marks import dots, estimates
from calibrant.thesis.figures.naming import with_series
from calibrant.thesis.toy.problem import EXTENT, MEANS, plane, true_log_probs
from calibrant.thesis.toy.report import CONFIDENCE, SHADES, painted

FAILED, WAITING = "failed", "waiting"


class FakeEvidence:
    """From the scores on each split, by data set, method and inducing count."""

    def __init__(self, values):
        self.rows = [
            {"dataset": dataset, "method": method, "inducing": inducing, "split": split}
            | ({"status": value} if isinstance(value, str) else {"status": "done", "value": value})
            for (dataset, method, inducing), splits in values.items()
            for split, value in enumerate(splits, 1)
        ]

    def record(self, run):
        return SimpleNamespace(device="cuda", outputs={}) if run["status"] == "done" else None

    why_absent = Evidence.why_absent

    def status(self, result):
        return result.run["status"]

    def output(self, run, name):
        return None

    def results(self):
        return [SimpleNamespace(run=row) for row in self.rows]

    def scores(self, metrics, part=None, split="test"):
        rows = [] if part == "rainfall" else self.rows
        scores = frame_of([row | {"metric": metric} for metric in metrics for row in rows])
        settings = [{"method.inducing": row["inducing"]} for _ in metrics for row in rows]
        return scores.assign(settings=pd.Series(settings, dtype=object))

    def fitted(self, name):
        return self.scores([name]).assign(result=self.results())


def series_of(values):
    return with_series(FakeEvidence(values).scores(["nll"]), apart_from=["inducing"])


def words(figure):
    return [text.get_text() for axes in figure.axes for text in axes.texts]


def test_an_estimate_is_of_the_finished_splits():
    values = {("a", "svgp", 5): [1.0, FAILED, 2.0, 6.0], ("a", "tgp", 5): [1.0, np.inf, 2.0]}
    partial, infinite = estimates(series_of(values)).itertuples()
    assert (partial.mean, partial.stderr) == pytest.approx((3, stats.sem([1, 2, 6])))
    assert (partial.is_whole, infinite.is_whole, infinite.mean) == (False, True, np.inf)


def test_models_are_compared_on_the_splits_that_all_have_run():
    values = {
        ("a", "svgp", 5): [1.0, 3.0, 50.0],
        ("a", "tgp", 5): [2.0, FAILED, WAITING],
        ("a", "batgp", 5): [WAITING] * 3,
        ("b", "svgp", 5): [1.0, 3.0, 50.0],
    }
    shown = on_shared_splits(series_of(values))
    assert shown.groupby(["dataset", "method"])["value"].mean().dropna().tolist() == [2, 2, 18]
    assert "batgp" in set(shown["method"])  # which its row says has not run


def test_mean_ranks_put_a_failure_last_and_wait_for_every_rival():
    values = {
        ("a", "svgp", 5): [1.0, 5.0, FAILED, 0.0],
        ("a", "tgp", 5): [2.0, 4.0, 9.0, WAITING],
        ("b", "svgp", 5): [1.0],
        ("b", "tgp", 5): [np.inf],
        ("no contest", "svgp", 5): [1.0],
    }
    ranks = gp_scores.mean_ranks(series_of(values)).set_index(["dataset", "method"])["value"]
    expected = {("a", "svgp"): 5 / 3, ("a", "tgp"): 4 / 3, ("b", "svgp"): 1, ("b", "tgp"): 2}
    assert ranks.to_dict() == pytest.approx(expected)


@pytest.mark.parametrize(
    ("means", "off"),
    [
        ([2.5, 2.6, 900, 2.4, np.inf, np.nan], [900, np.inf]),
        ([2.50, 2.51, 2.52, 3.0], []),  # an ordinary loser among near ties
        ([0.40, 0.45, 0.5, 0.5, 0.55, 0.9, 1.8, 3.0], []),  # a tail with no gap in it
        ([0.1, 0.1, 50, 50], []),
        ([np.nan], []),
    ],
)
def test_only_a_few_distant_means_leave_the_scale(means, off):
    means = pd.Series(means)
    assert means[is_off_scale(means)].tolist() == off


def test_a_row_without_a_mark_says_why():
    splits = {"svgp": [1.0, 3.0], "tgp": [FAILED], "petgp": [np.inf], "batgp": [WAITING]}
    scores = series_of({("a", method, 5): own for method, own in splits.items()})
    axes = Figure().subplots()
    dots(axes, scores, ["SVGP", "TGP", "PETGP", "BATGP"])
    said = {text.get_position()[1]: text.get_text() for text in axes.texts}
    assert said == {1: "failed", 2: "∞ →", 3: "not run"}
    ((_, _, (bar,)),) = axes.containers
    np.testing.assert_allclose(bar.get_segments(), [[[1, 0], [3, 0]]])


@pytest.mark.parametrize(
    "draw",
    [
        gp_scores.flows,
        gp_scores.large,
        gp_scores.nll,
        gp_scores.classification,
        gp_scores.timings,
        gp_scores.applications,
        posthoc.robustness,
        posthoc.draws,
    ],
)
def test_a_figure_survives_gaps_and_shows_them(draw):
    values = {
        ("a", "svgp", 5): [1.0],
        ("a", "svgp", 100): [FAILED],
        ("a", "mine", None): [2.0 if draw is gp_scores.timings else np.inf, WAITING],
        ("b", "tgp", 5): [WAITING],
    }
    with theme():
        figure, _ = draw(FakeEvidence(values))
        figure.set_layout_engine("none")  # the slow part
        figure.draw_without_rendering()
    assert "not run" in words(figure)


def test_timings_name_the_device():
    assert "on a GPU" in gp_scores.timings(FakeEvidence({("a", "svgp", 5): [1.0]}))[1]


@pytest.fixture(scope="module")
def rainfall_results():
    results = Plan(study_file("thesis"), Config(zoo=False)).parts["rainfall"]
    return [result for result in results if result.labels["split"] == 1]


def test_no_two_rainfall_variants_are_averaged(rainfall_results):
    scores = pd.DataFrame([r.labels | {"settings": r.settings} for r in rainfall_results])
    counts = with_series(scores, apart_from=["hold_noise"])["series"].value_counts()
    assert (len(counts), set(counts)) == (11, {2})
    assert {"SVGP", "TGP, SP", "V-WGP, SAL+SAL+SP, from data"} < set(counts.index)


@pytest.mark.parametrize(("method", "key"), [("tgp", "method.flow"), ("vwgp", "method.warp")])
def test_the_variant_drawn_is_the_published_one(rainfall_results, method, key):
    variants = [result for result in rainfall_results if result.labels["method"] == method]
    settings = as_published(variants[::-1]).settings
    assert list(settings[key]) == ["sinh_arcsinh", "affine", "softplus"]
    assert (settings["method.flow_start"], settings["method.hold_noise"]) == ("data", 0)


def test_a_map_covers_the_ground_near_the_stations():
    stations = np.array([[0.0, 0], [1, 0], [10, 5], [10, 7]])  # the loneliest is 2 from another
    cells, is_near = cells_near(stations)
    distances = np.linalg.norm(cells[:, :, None] - stations, axis=-1).min(axis=-1)
    assert (is_near == (distances <= 2)).all()
    np.testing.assert_allclose(
        [cells[0, 0], cells[0, -1], cells[-1, -1]], [[-2, -2], [12, -2], [12, 9]]
    )


def test_each_class_is_painted_at_its_own_mean():
    image = painted(true_log_probs(plane()).numpy())
    for k, mean in enumerate(MEANS):
        column, row = np.interp(mean, EXTENT, (0, len(image) - 1)).round().astype(int)
        probability = true_log_probs(torch.tensor([mean]))[0, k].exp().item()
        np.testing.assert_allclose(
            image[row, column], SHADES[k](CONFIDENCE(probability)), atol=0.02
        )


@pytest.mark.parametrize(("model", "draws"), [(PETGPRegressor, 0), (BATGPRegressor, 100)])
def test_the_drawn_flow_of_the_drawn_latent_gives_the_prediction(model, draws):
    inputs = np.random.default_rng(0).normal(5, 3, (40, 2))
    targets = 100 + 10 * np.exp(np.sin(inputs[:, 0]))
    fit = model(inducing=5, recipe="thesis", epochs=15, start_steps=15).fit(inputs, targets)
    mean, covariance = latent_moments(fit, inputs[:3])
    nodes, weights = np.polynomial.hermite_e.hermegauss(40)
    for n, predicted in enumerate(fit.predict(inputs[:3])):
        g = warped(fit, mean[n] + np.sqrt(covariance[n, n]) * nodes, inputs[:3], draws)
        assert g[..., n].mean(axis=0) @ weights / weights.sum() == pytest.approx(
            predicted, abs=1e-3
        )

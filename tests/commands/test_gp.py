import json
import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from gpytorch.kernels import LinearKernel, RBFKernel
from scipy.special import ndtri
from sklearn.datasets import load_diabetes
from sklearn.pipeline import make_pipeline

import calibrant
from calibrant.data.splits import regression_split
from calibrant.datasets.bundled import boston
from calibrant.deploy import apply as new_rows
from calibrant.errors import InputError, NumericalFailure
from calibrant.gp import BATGPRegressor, SVGPRegressor, TGPClassifier, VWGPRegressor
from calibrant.gp.base import SparseGP
from calibrant.metrics import nll
from calibrant.store.scores import read_scores
from tests.helpers import calibrant as in_a_new_process
from tests.helpers import check_in_browser

BRIEF = {"inducing": 4, "epochs": 3}
BRIEFLY = ["--inducing", 4, "--set", "epochs=3"]
RANDOM = np.random.default_rng(0)
X, IS_NORTH = RANDOM.normal(size=100), np.arange(100) % 2
HOUSES = pd.DataFrame(
    {
        "area": X,
        "side": np.where(IS_NORTH, "north", "east"),
        "price": 100 + 10 * X + 5 * IS_NORTH + RANDOM.normal(size=100),
    }
)
INPUTS, PRICES = np.c_[X, IS_NORTH], HOUSES["price"].to_numpy()
KINDS = np.array(["=cheap()", "<b>fair</b>", "dear"])[np.digitize(X, [-0.5, 0.5])]

PLUGIN = """
import numpy as np
from calibrant import register
from calibrant.metrics import GaussianMixture

@register("gp", "flat")
class Flat:
    def fit(self, X, y):
        self.mean = y.mean()

    def predict_distribution(self, X):
        return GaussianMixture(np.ones((len(X), 1)), self.mean, 1.0)
"""


@pytest.fixture
def gp(run):
    HOUSES.to_parquet("houses")
    return lambda *options, **status: run("gp", "houses", "--target", "price", *options, **status)


@pytest.fixture
def fits(monkeypatch):
    """The estimator and the arguments of every fit."""
    seen, fit = [], SparseGP.fit

    def watched(self, X, y, groups=None):
        seen.append((self, X, y, groups))
        return fit(self, X, y, groups)

    monkeypatch.setattr(SparseGP, "fit", watched)
    return seen


def values(printed, metric):
    records = [record for record in json.loads(printed.out) if record["metric"] == metric]
    of_models = [record for record in records if record["method"] != "constant"]
    return {(r["method"], r["inducing"], r["split"]): r["value"] for r in of_models}


def test_json_has_what_the_estimator_gives_on_the_published_split(run, fits):
    options = ["--models", "petgp,batgp", "--splits", 2, "--seed", 7, "--inducing", 4]
    printed = run("gp", "boston", *options, "--set", "batgp.epochs=3", "--json")
    ((shared, *_),) = fits
    table, (train, test) = boston(), regression_split(506, 2)
    model = BATGPRegressor(**shared.get_params() | BRIEF | {"seed": 7})
    model.fit(table.inputs[train], table.targets[train])
    found = values(printed, "nll")
    assert found.keys() == {("petgp", 4, 2), ("batgp", 4, 2)}
    expected = nll(model.predict_distribution(table.inputs[test]), table.targets[test])
    assert found["batgp", 4, 2] == expected != found["petgp", 4, 2]
    assert "tens digit" in printed.err
    assert not any(Path().iterdir())


def test_the_function_gives_what_the_command_prints_and_saves(gp):
    printed = gp("--splits", "1-2", "--save", "model", "--json", *BRIEFLY)
    found = calibrant.compare_models(
        "houses", target="price", splits=[1, 2], inducing=[4], settings=["epochs=3"], save="again"
    )
    assert found.scores == json.loads(printed.out)
    assert "svgp has the lowest test NLL" in found.summary
    assert list(found.model.predict(HOUSES)) == list(calibrant.load("model").predict(HOUSES))
    assert {path.name for path in Path().iterdir()} == {"houses", "model", "again"}


def test_published_flows_are_the_default_for_the_catalogue_alone(run, gp, fits, monkeypatch):
    published = {"tgp": {"blocks": 2}}
    monkeypatch.setattr("calibrant.config.published._entry", lambda name: published)
    options = ["--models", "tgp", "--splits", 1, "--json", *BRIEFLY]
    run("gp", "boston", *options)
    gp(*options)
    assert [model.blocks for model, *_ in fits] == [2, 1]


def test_the_table_and_the_report_have_the_mean_and_standard_error(gp):
    printed = gp("--models", "svgp", "--splits", "1-2,5", *BRIEFLY, "--inducing", "2,4")
    folder = Path("results/gp-houses")
    scores = read_scores(folder / "scores.parquet")
    np.testing.assert_allclose(pd.read_csv(folder / "scores.csv")["value"], scores["value"])
    rmse = scores.query("metric == 'rmse' and inducing == 4")
    assert list(rmse["split"]) == [1, 2, 5]
    cell = f"{rmse['value'].mean():.3f} ± {rmse['value'].std() / np.sqrt(3):.3f}"
    assert cell in printed.out
    assert cell in (folder / "report.html").read_text()
    assert {path.stem for path in folder.glob("figures/*")} == {"scores", "quantiles"}
    assert "Regression of 'price'" in printed.err


def test_the_command_that_is_printed_saves_the_winner(gp, run):
    options = ["--models", "svgp", "--drop", "side", "--seed", 3, "--set", "svgp.kernel=matern32"]
    printed = gp(*options, "--inducing", "1,6", "--splits", "1-2").out
    assert "svgp (M = 6) has the lowest test NLL" in printed
    assert re.search(r"Against constant.*lower on 2 of 2", printed)
    program, *arguments = shlex.split(printed.split("To save it:")[1])
    assert program == "calibrant"
    run(*arguments)
    saved = calibrant.load("model.safetensors")
    assert (saved.inducing, saved.kernel, saved.seed, saved.n_features_in_) == (6, "matern32", 3, 1)
    assert "has the lowest test NLL" in check_in_browser(
        Path("results/gp-houses/report.html").absolute()
    )


@pytest.mark.parametrize(
    ("variance", "said"), [(0.5, "too narrow"), (1, "as near as"), (4, "too wide")]
)
def test_the_winners_coverage_is_judged(run, variance, said):
    """Its mean is right, and the noise has a variance of 1."""
    plugin = PLUGIN.replace('"flat"', '"line"').replace("self.mean, 1.0", f"1e4 * X, {variance}")
    Path("line.py").write_text(plugin)
    Path("config.yaml").write_text("plugins: line.py")
    random = np.random.default_rng(0)
    x, noise = random.normal(size=1000), random.permutation(ndtri((np.arange(1000) + 0.5) / 1000))
    pd.DataFrame({"x": x, "y": 1e4 * x + noise}).to_parquet("line")
    assert said in " ".join(run("gp", "line", "--target", "y", "--models", "line").out.split())


def test_text_labels_are_scored_saved_and_predicted_as_text(run):
    HOUSES.assign(kind=KINDS).to_csv("a.csv", index=False)
    options = ["--target", "kind", "--drop", "price,side", "--splits", 1, "--out", "out"]
    printed = run("gp", "a.csv", *options, "--save", "model", *BRIEFLY, "--set", "epochs=30")
    assert "3 classes" in printed.out
    assert Path("out/figures/reliability.png").exists()
    assert "&lt;b&gt;fair" in Path("out/report.html").read_text()

    run("apply", "model", "a.csv", "--out", "b.parquet")
    predicted = pd.read_parquet("b.parquet")["predicted"]
    assert list(predicted) == list(calibrant.load("model").predict(X[:, None]))
    scored = run("score", "b.parquet", "--label", "kind", "--json").records
    assert scored["uncalibrated", "accuracy"]["value"] == (predicted == KINDS).mean() > 0.7
    run("apply", "model", "a.csv", "--out", "b.csv")
    assert "'=cheap()" in set(pd.read_csv("b.csv")["predicted"])


def test_a_test_file_is_never_fitted(gp, fits):
    HOUSES[:80].to_parquet("houses")
    HOUSES[80:].to_parquet("test")
    printed = gp("--test", "test", "--splits", "1-3", "--save", "model", "--json", *BRIEFLY)
    assert [list(y) for _, _, y, _ in fits] == [list(PRICES[:80])]
    expected = nll(calibrant.load("model").predict_distribution(INPUTS[80:]), PRICES[80:])
    assert values(printed, "nll") == {("svgp", 4, 1): pytest.approx(expected)}


def test_a_group_stays_on_one_side(gp, fits):
    HOUSES.assign(street=np.arange(100) // 5).to_parquet("houses")
    gp("--group", "street", "--splits", 1, "--save", "model", "--json", *BRIEFLY)
    sizes = [
        list(np.unique_counts(g).counts) for model, *_, g in fits if type(model) is SVGPRegressor
    ]
    assert sizes == [[5] * 18, [5] * 20]


def test_a_failed_fit_is_counted_and_the_rest_go_on(gp, monkeypatch):
    fit, calls = SparseGP.fit, iter([False, True, False, False])

    def fragile(self, X, y):
        if next(calls):
            return fit(self, X, y)
        raise NumericalFailure("it overflowed")

    monkeypatch.setattr(SparseGP, "fit", fragile)
    assert "(1 of 2 failed)" in gp("--models", "svgp", "--splits", "1-2", *BRIEFLY).out
    printed = gp("--models", "svgp", "--splits", "1-2", "--json", "--out", "results/gp-houses")
    assert "on 2 of 2 splits: It failed: it overflowed" in printed.err
    records = [record for record in json.loads(printed.out) if record["method"] == "svgp"]
    assert {(r["value"], r["status"]) for r in records} == {(None, "failed")}
    assert not any(Path("results/gp-houses/figures").iterdir())


def test_by_default_a_table_gets_auto_and_svgp_and_a_report_of_what_mattered(gp):
    HOUSES.assign(price=HOUSES["price"].mask(X > 1.7)).to_parquet("houses")
    printed = gp("--splits", "1-2", "--inducing", 4)
    assert f"Left out {(X > 1.7).sum()} of the 100 rows for having no target" in printed.err
    assert re.search(r"\[#+-+\] 4 of 6, about \d+ s left: auto, split 2", printed.err)
    scores = pd.read_csv("results/gp-houses/scores.csv")
    assert set(scores["method"]) == {"auto", "svgp", "constant"}
    assert re.search("<dt>area</dt>.*> [89].%", Path("results/gp-houses/report.html").read_text())


def test_every_model_that_is_level_with_the_winner_is_named(gp):
    printed = gp("--models", "svgp", "--inducing", "1,8,9,10", "--splits", "1-2").out
    level = re.search(r"Level with .*? tell: (.*?)\.", " ".join(printed.split()))[1]
    assert len(re.findall(r"M = (8|9|10)\)", level)) == len(level.split(",")) == 2


def test_after_ctrl_c_what_had_finished_is_shown_and_nothing_is_written(gp, monkeypatch):
    fit, calls = SparseGP.fit, iter([True, True, False])

    def interrupted(self, X, y):
        if next(calls):
            return fit(self, X, y)
        raise KeyboardInterrupt

    monkeypatch.setattr(SparseGP, "fit", interrupted)
    printed = gp("--models", "svgp", "--splits", "1-5", "--save", "model", *BRIEFLY, status=130).out
    assert "Stopped early" in printed
    assert "over 2 splits" in printed
    assert [path.name for path in Path().iterdir()] == ["houses"]


def test_a_plugin_needs_only_fit_and_predict_distribution(gp):
    Path("config.yaml").write_text("plugins: [flat_gp.py]")
    Path("flat_gp.py").write_text(PLUGIN)
    train, test = regression_split(100, 1)
    expected = np.sqrt(np.mean((PRICES[test] - PRICES[train].mean()) ** 2))
    printed = gp("--models", "flat", "--splits", 1, "--inducing", "2,4", "--json")
    assert values(printed, "rmse") == {("flat", None, 1): pytest.approx(expected)}
    assert "Flat cannot be saved" in gp("--models", "flat", "--save", "model", status=2).err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--target", "prise"], "houses: it has no column 'prise'"),
        (["--models", "svgp,tpg"], "Did you mean 'tgp'?"),
        (["--set", "tgp.blocs=2"], "Did you mean 'blocks'?"),
        (["--set", "dgp2.epochs=2"], "unknown method 'dgp2'"),
        (["--models", "batgp", "--set", "flow=[affine]"], "no parameter of this flow can depend"),
        (["--target", "side", "--models", "svgp,vwgp"], "vwgp needs a numeric target"),
        (["--target", "side", "--set", "tgp.noise=1"], "`noise` is a setting of regression"),
        (["--splits", "3-1"], "--splits 3-1"),
        (["--inducing", "0"], "--inducing 0"),
        (["--device", "gpu"], "--device gpu"),
        (["--recipe", "fast"], "unknown recipe"),
        (["--save", "model", "--models", "svgp,tgp"], "--save writes one model"),
        (["--save", "houses"], "also an input, and would be lost. Give another --save"),
        (["--save", "model", "--out", "model"], "Give another --save"),
        (["--out", "houses"], "houses is not a folder"),
        (["--test", "absent.csv"], "absent.csv: it cannot be read"),
    ],
)
def test_bad_input_gets_one_message_before_any_long_fit(gp, fits, options, message):
    (line,) = gp(*options, status=2).err.splitlines()
    assert message in line
    assert all(model.epochs == 1 for model, *_ in fits)
    assert [path.name for path in Path().iterdir()] == ["houses"]


def test_a_name_is_a_file_or_in_the_catalogue(run):
    assert "Did you mean 'boston'?" in run("gp", "bostn", status=2).err
    assert "--group is for a table of your own" in run("gp", "boston", "--group", "a", status=2).err


def test_apply_matches_columns_by_name_and_keeps_the_rest(gp, run, monkeypatch):
    monkeypatch.setattr(new_rows, "CHUNK", 30)
    assert gp("--save", "model", *BRIEFLY).out == ""
    ids = [f"{row:03}" for row in range(100)]
    new = HOUSES[["side", "area"]].assign(mean=ids)
    new.to_csv("new.csv", index=False)
    run("apply", "model", "new.csv", "--out", "out.parquet", "--quantiles", "0.9,0.1")
    found = pd.read_parquet("out.parquet")
    expected = SVGPRegressor(**BRIEF, unscaled=[1]).fit(INPUTS, PRICES).predict_distribution(INPUTS)
    assert list(found) == ["side", "area", "old_mean", "mean", "quantile_0.1", "quantile_0.9"]
    assert list(found["old_mean"]) == ids
    np.testing.assert_allclose(
        found.iloc[:, 3:], np.c_[expected.mean, expected.quantiles([0.1, 0.9])], rtol=1e-6
    )

    new.assign(area=[None, *X[1:]]).to_csv("gap.csv", index=False)
    new.drop(columns="side").to_csv("short.csv", index=False)
    for arguments, message in [
        (["short.csv"], "short.csv: it has no column 'side'"),
        (["new.csv", "--quantiles", "5,95"], "between 0 and 1"),
        (["new.csv", "--binary"], "model is not a classifier's"),
    ]:
        assert message in run("apply", "model", *arguments, "--out", "x.csv", status=2).err
    run("apply", "model", "gap.csv", "--out", "x.csv")
    widths = pd.read_csv("x.csv").eval("`quantile_0.975` - `quantile_0.025`")
    assert widths[0] > 2 * widths[1:].median()
    run("apply", "model", "gap.csv", "--out", "x.csv", "--drop-missing")
    np.testing.assert_allclose(pd.read_csv("x.csv")["mean"], expected.mean[1:], rtol=1e-6)


def test_a_new_process_gives_identical_output(tmp_path):
    inputs = pd.DataFrame(INPUTS, columns=["area", "north"])
    model = BATGPRegressor(**BRIEF).fit(inputs, PRICES)
    calibrant.save(model, tmp_path / "model")
    inputs.iloc[:9, ::-1].to_parquet(tmp_path / "new")
    printed = in_a_new_process("apply", "model", "new", "--out", "out.parquet", cwd=tmp_path)
    found = pd.read_parquet(tmp_path / "out.parquet")["mean"]
    np.testing.assert_array_equal(found, model.predict(inputs[:9]))
    assert "warning" not in printed.stderr


@pytest.mark.parametrize(
    ("model", "targets"), [(TGPClassifier(**BRIEF), KINDS), (VWGPRegressor(**BRIEF), PRICES)]
)
def test_a_model_fitted_to_arrays_takes_columns_in_order(run, model, targets):
    calibrant.save(model.fit(INPUTS, targets), "model")
    assert type(calibrant.load("model")) is type(model)
    np.savetxt("new.txt", INPUTS)
    run("apply", "model", "new.txt", "--out", "out.parquet")
    assert list(pd.read_parquet("out.parquet").iloc[:, 2]) == list(model.predict(INPUTS))
    HOUSES.to_csv("wide.csv", index=False)
    assert "fitted to 2" in run("apply", "model", "wide.csv", "--out", "x.csv", status=2).err


def test_a_model_fitted_to_a_frame_is_the_commands_and_is_applied_by_name(gp, run):
    model = SVGPRegressor(**BRIEF).fit(HOUSES[["area", "side"]], PRICES)
    calibrant.save(model, "python")
    gp("--save", "command", *BRIEFLY)
    for name in ("python", "command"):
        run("apply", name, "houses", "--out", f"{name}.parquet")
        np.testing.assert_allclose(
            pd.read_parquet(f"{name}.parquet")["mean"], model.predict(HOUSES)
        )


def test_a_kernel_object_is_given_again_on_loading(tmp_path):
    model = SVGPRegressor(**BRIEF, kernel=RBFKernel() + LinearKernel()).fit(INPUTS, PRICES)
    calibrant.save(model, tmp_path / "model")
    loaded = calibrant.load(tmp_path / "model", kernel=RBFKernel() + LinearKernel())
    np.testing.assert_array_equal(loaded.predict(INPUTS), model.predict(INPUTS))
    for kernel in (None, RBFKernel(), RBFKernel() + RBFKernel()):
        with pytest.raises(InputError, match="of the same structure"):
            calibrant.load(tmp_path / "model", kernel=kernel)


@pytest.mark.parametrize(
    ("model", "message"),
    [(SVGPRegressor(), "Call fit first"), (make_pipeline(SVGPRegressor()), "a registered GP")],
)
def test_what_could_not_be_loaded_is_not_saved(tmp_path, model, message):
    with pytest.raises(InputError, match=message):
        calibrant.save(model, tmp_path / "model")


def test_auto_is_saved_by_default_and_its_output_can_be_scored(gp, run):
    printed = gp("--save", "model", "--set", "auto.epochs=15").out
    ours, constant = (
        re.search(rf"^ *{n} +(\S+) +(\S+)$", printed, re.M) for n in ("auto", "constant")
    )
    assert float(ours[1]) < 2 < 3.5 < float(constant[1])
    assert 90 <= float(ours[2]) <= 100
    assert re.search("vary with: area [89].%, side", printed)
    HOUSES[:3].assign(area=[0, 9, -9]).to_csv("far.csv", index=False)
    assert "2 of the 3 rows lie beyond" in run("apply", "model", "far.csv", "--out", "x.csv").err
    assert isinstance(calibrant.load("model"), calibrant.AutoRegressor)
    run("apply", "model", "houses", "--out", "predicted.csv")
    records = json.loads(run("score", "predicted.csv", "--target", "price", "--json").out)
    assert {r["metric"]: r["value"] for r in records}["rmse"] < PRICES.std() / 3


def test_with_a_fixed_test_set_the_scored_fit_is_the_saved_one(gp, fits):
    HOUSES.assign(area=X + 0.5)[:20].to_parquet("later")
    printed = gp("--test", "later", "--save", "model", "--inducing", 4, "--json")
    assert len(fits) == 1
    prediction = calibrant.load("model").predict_distribution(pd.read_parquet("later"))
    assert [*values(printed, "nll").values()] == pytest.approx([nll(prediction, PRICES[:20])])


def test_two_splits_tell_a_real_lead_from_noise_by_their_rows(run):
    load_diabetes(as_frame=True).frame.to_csv("diabetes.csv", index=False)
    options = ["--splits", "1-2", "--models", "svgp", "--inducing", "10,20", "--set", "epochs=19"]
    said = " ".join(run("gp", "diabetes.csv", "--target", "target", *options).out.split())
    assert re.search(
        r"runner-up: [^A]*could be noise. Against constant: [^A]*more than noise", said
    )

"""Legal logits that are hard to calibrate give finite results or a refusal that says why."""

import inspect
from functools import partial

import numpy as np
import pytest
import torch

import calibrant
from calibrant.calibrators import MFVILR, NetworkEnsemble, TemperatureScaling
from calibrant.errors import InputError
from calibrant.registry.catalogue import Catalogue
from calibrant.runtime import memory
from tests.files import npz
from tests.helpers import overconfident

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "error::RuntimeWarning")

METHODS = {entry.name: entry for entry in Catalogue().entries("calibrator")}
NETWORKS = ["mfvi", "mfvilr", "bayes_linear", "ne"]
BRIEF = {"stages": [(2, 0.01)], "draws": 2, "samples": 2}
Z, Y = overconfident(20)


def last_column(value):
    return np.c_[Z[:, :3], np.full(len(Z), value)]


# Beyond those of the calibrators' contract.
AWKWARD = {
    "a constant column": (last_column(2.0), Y),
    "equal rows": (np.tile(Z[0], (len(Z), 1)), Y),
    "a scale of 1e30": (1e30 * Z, Y),
    "a scale of 1e-310": (1e-310 * Z, Y),
    "a class that is always masked": (last_column(-np.inf), Y % 3),
    "a mask of the least float32": (last_column(np.finfo(np.float32).min), Y % 3),
    "a mask of the least float64": (last_column(np.finfo(np.float64).min), Y % 3),
}


def brief(name, recipe="tuned"):
    method = METHODS[name].load()
    taken = inspect.signature(method).parameters
    return partial(method, recipe=recipe, **{k: v for k, v in BRIEF.items() if k in taken})


@pytest.mark.usefixtures("unguarded")
@pytest.mark.parametrize(
    ("name", "recipe"), [(m, "tuned") for m in METHODS] + [(m, "thesis") for m in NETWORKS]
)
def test_awkward_rows_and_ordinary_ones_after_them_get_finite_predictions(name, recipe):
    for description, (z, y) in AWKWARD.items():
        fitted = brief(name, recipe)().fit(z, y)
        assert np.isfinite(fitted.predict_log_proba(z)[np.arange(len(y)), y]).all(), description
        assert np.isfinite(fitted.predict_log_proba(Z)).all(), description


@pytest.mark.parametrize("name", METHODS)
def test_one_row_is_enough(name):
    for label in (Z[0].argmax(), Z[0].argmin()):
        assert np.isfinite(brief(name)().fit(Z[:1], [label]).predict_log_proba(Z)).all()


@pytest.mark.usefixtures("unguarded")
def test_logits_too_large_for_the_arithmetic_are_refused_or_clipped_aloud():
    with pytest.raises(InputError, match=r"row 0, .* within ±1e\+100"):
        TemperatureScaling().fit(1e200 * Z, Y)
    with pytest.warns(UserWarning, match="clipped"):
        MFVILR(recipe="thesis", **BRIEF).fit(1e30 * Z, Y)


@pytest.mark.parametrize("name", ["ms", "sms", "gpcal", "bayes_linear"])
def test_a_fit_with_too_many_classes_for_the_memory_is_refused(monkeypatch, name):
    monkeypatch.setattr(memory, "memory_limit", lambda: (16 * 10**9, "this machine"))
    rows = overconfident(3, classes=100_000)
    with pytest.raises(InputError, match=r"needs at least .* GB .* svs or ts"):
        brief(name)().fit(*rows)


@pytest.mark.parametrize("count", [2, 7, 20])
def test_members_of_an_ensemble_leave_out_whole_groups(count):
    groups = np.random.default_rng(0).permutation(len(Y)) % count
    fitted = NetworkEnsemble(stages=BRIEF["stages"]).fit(Z, Y, groups=groups)
    left_out, kept = fitted._shares(groups)
    for one, other in zip(left_out, kept, strict=True):
        assert not set(groups[one]) & set(groups[other])
        assert torch.cat([one, other]).unique().tolist() == list(range(len(Y)))
    assert len(left_out.unique()) == len(Y)


def only_one(label):
    return np.r_[label, Y[1:] % 3]


@pytest.mark.parametrize(
    ("z", "y"),
    [
        pytest.param(Z, Y % 3, id="a class that is absent"),
        pytest.param(Z, only_one(3), id="a class that one fold has"),
        pytest.param(last_column(-np.inf), only_one(3), id="one label on a mask"),
        pytest.param(Z, Z.argmin(1), id="worse than chance"),
        pytest.param(Z, Z.argmax(1), id="always right"),
        pytest.param(last_column(0.0), Y, id="a constant column"),
        pytest.param(Z[:3], Y[:3], id="three rows"),
    ],
)
def test_compare_scores_every_method_and_recommends_one(run, z, y):
    z_test, y_test = overconfident(30, seed=1)
    npz("a.npz", val_logits=z, val_labels=y, test_logits=z_test, test_labels=y_test)
    briefly = [word for m in NETWORKS for word in ("--set", f"{m}.stages=[[2, 0.01]]")]
    briefly += [word for m in NETWORKS[:3] for word in ("--set", f"{m}.draws=2")]
    records = run(
        "compare", "a.npz", "--methods", "all", "--folds", "2", "--json", *briefly
    ).records
    for method in METHODS.keys() - {"uncalibrated"}:
        assert np.isfinite([records[method, "nll"][key] for key in ("value", "cv_nll")]).all()
    assert sum(records[method, "nll"]["recommended"] for method in METHODS) == 1


def test_fit_takes_a_search_and_a_network_worse_than_chance(run):
    npz("a.npz", val_logits=Z, val_labels=Z.argmin(1))
    search = "candidates=[{beta: 0.1}, {beta: 0.01}]"
    options = ["--set", search, "--set", "stages=[[2, 0.01]]", "--out", "model"]
    run("fit", "a.npz", "--method", "mfvilr", *options)
    fitted = calibrant.load("model")
    assert np.isfinite(fitted.validation_losses_).tolist() == [True, True]
    np.testing.assert_allclose(fitted.predict_proba(Z), 1 / 4, atol=0.1)

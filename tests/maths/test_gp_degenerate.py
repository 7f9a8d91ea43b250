"""Legal data at its worst gives a GP finite predictions, or a clear refusal."""

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from calibrant.errors import InputError
from calibrant.gp import DGP2Regressor, SVGPRegressor
from calibrant.gp.transform import chain
from calibrant.metrics import nll
from calibrant.nn.tensors import seeded
from calibrant.registry import create
from calibrant.registry.catalogue import Catalogue
from tests.maths.gp_helpers import problem, shaken

X, Y = problem(30)
TABLES = {
    "a constant column": (np.c_[X, np.full(30, 0.1)], Y),
    "only constant columns": (np.ones((30, 2)), Y),
    "a duplicated column": (np.c_[X, X[:, 0]], Y),
    "more columns than rows": (np.random.default_rng(0).normal(size=(5, 40)), Y[:5]),
    "two rows": (X[:2], Y[:2]),
    "a constant target": (X, np.full(30, 7.0)),
    "a target without noise": (X, X[:, 0]),
    "an outlier": (np.r_[X[:-1], [[1e9, 0]]], np.r_[Y[:-1], 1e9]),
    "huge scales": (X * 1e200, Y * 1e200),
    "tiny scales": (X * 1e-200, Y * 1e-200),
}
pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "ignore::UserWarning")


@pytest.mark.parametrize("model", ["svgp", "dgp2", "tgp", "batgp", "vwgp"])
@pytest.mark.parametrize("table", TABLES)
def test_a_regressor_gives_finite_predictions(model, table):
    x, y = TABLES[table]
    gp = create("gp", {"name": model, "inducing": 4, "epochs": 5})
    if (model, table) == ("vwgp", "a constant target"):
        with pytest.raises(InputError, match="nothing to warp"):
            gp.fit(x, y)
        return
    predicted = gp.fit(x, y).predict_distribution(x[-2:])
    assert np.isfinite([*predicted.mean, *predicted.quantiles(0.9).ravel()]).all()
    assert np.isfinite(nll(predicted, y[-2:]))


@pytest.mark.parametrize("labels", [X[:, 0] > 0, np.arange(30) == 0, np.zeros(30)])
@pytest.mark.parametrize("model", ["svgp", "batgp"])
def test_a_classifier_gives_every_class_some_probability(model, labels):
    gp = create("gp", {"name": model, "inducing": 4, "epochs": 5}).as_classifier(3)
    probs = gp.fit(X, labels.astype(int)).predict_proba(X[:1])
    assert (probs > 0).all()
    assert probs.sum() == pytest.approx(1)


@pytest.mark.parametrize("scale", [1e-200, 1e-20, 1e200])
def test_a_change_of_units_changes_nothing_else(scale):
    fits = [SVGPRegressor(inducing=4, epochs=3).fit(X * s, Y * s) for s in (1, scale)]
    np.testing.assert_allclose(fits[1].predict(X * scale) / scale, fits[0].predict(X), atol=1e-5)


def test_a_fit_too_large_for_memory_is_refused_before_it_starts(monkeypatch):
    monkeypatch.setenv("SLURM_MEM_PER_NODE", "1000")
    x = np.random.default_rng(0).normal(size=(2000, 30))
    with pytest.raises(InputError, match=r"2,000 inducing points needs at least 5\.0 GB.*fewer"):
        DGP2Regressor(inducing=2000).fit(x, x[:, 0])


@settings(max_examples=40, derandomize=True, deadline=None, database=None)
@given(
    st.lists(st.sampled_from(sorted({e.name for e in Catalogue().entries("flow")} - {"softplus"})),
             min_size=1, max_size=3),
    st.integers(0, 1000),
)  # fmt: skip
def test_any_invertible_chain_increases_and_inverts(names, seed):
    with seeded(seed):
        flow = shaken(chain(names, invertible=True), size=0.1, seed=seed)
    f = torch.linspace(-2.9, 3, 15, dtype=torch.float64)
    g = flow(f[None])[0].detach()
    assert (g.diff() > 0).all()
    back, log_slope = flow.invert(g)
    torch.testing.assert_close(back, f, atol=1e-5, rtol=0)
    slopes = (flow(f[None] + 1e-6) - flow(f[None] - 1e-6))[0] / 2e-6
    torch.testing.assert_close(-log_slope, slopes.log(), atol=1e-3, rtol=0)

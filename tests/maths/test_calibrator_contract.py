"""What every registered calibrator must do, under both recipes."""

import inspect

import numpy as np
import pytest
import torch
from scipy.special import softmax

import calibrant
from calibrant.calibrators import MFVILR, TemperatureScaling
from calibrant.errors import InputError
from calibrant.registry.catalogue import Catalogue
from tests.helpers import overconfident

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "error::RuntimeWarning")

BRIEFLY = {"stages": [(3, 0.01)], "draws": 10, "samples": 2}
Z, Y = overconfident(60)
DEGENERATE = {
    "two rows": (Z[:2], Y[:2]),
    "five rows of two classes": (Z[:5, :2], Y[:5] % 2),
    "more classes than rows": overconfident(6, classes=12),
    "an absent class": (Z, Y % 3),
    "one class": (Z, 0 * Y),
    "always right": (Z, Z.argmax(1)),
    "always wrong": (Z, Z.argmin(1)),
    "constant": (0 * Z, Y),
    "duplicated columns": (Z[:, [0, 0, 1, 1]], Y),
    "huge": (1e4 * Z, Y),
    "tiny": (1e-6 * Z, Y),
    "float16": (Z.astype(np.float16), Y),
    "a mask written as -1e9": (np.c_[Z, np.full(60, -1e9)], Y),
    "certain": (np.where(Z.max(1, keepdims=True) == Z, 0, -np.inf), Y),
}


@pytest.fixture(
    params=[
        (e, recipe) for e in Catalogue().entries("calibrator") for recipe in ("tuned", "thesis")
    ],
    ids=lambda param: f"{param[0].name}-{param[1]}",
)
def make(request):
    entry, recipe = request.param
    method = entry.load()
    brief = {k: v for k, v in BRIEFLY.items() if k in inspect.signature(method).parameters}
    return lambda **settings: method(recipe=recipe, **brief, **settings)


def test_predictions_are_probabilities_that_repeat_row_by_row(make):
    z, y = overconfident(200)
    original, stream = z.copy(), torch.get_rng_state()
    calibrator = make().fit(z, y)
    p = calibrator.predict_proba(z)
    assert p.shape == z.shape
    np.testing.assert_allclose(p.sum(axis=1), 1)
    np.testing.assert_array_equal(make().fit(Z, Y).fit(z, y).predict_proba(z), p)
    np.testing.assert_allclose(calibrator.predict_proba(z[7:8]), p[7:8], rtol=1e-9)
    np.testing.assert_array_equal(z, original)
    assert torch.equal(torch.get_rng_state(), stream)


def test_a_saved_calibrator_gives_identical_output(make, tmp_path):
    fitted = make(seed=3).fit(*overconfident(200, bias=2), train=(Z, Y))
    calibrant.save(fitted, tmp_path / "model")
    loaded = calibrant.load(tmp_path / "model")
    assert type(loaded) is type(fitted)
    np.testing.assert_array_equal(loaded.predict_log_proba(Z), fitted.predict_log_proba(Z))


def test_degenerate_rows_give_probabilities(make):
    for case, (z, y) in DEGENERATE.items():
        calibrator = make().fit(z, y)
        for rows in (z, z[:1]):
            p = calibrator.predict_proba(rows)
            assert p.shape == rows.shape, case
            np.testing.assert_allclose(p.sum(axis=1), 1, err_msg=case)


def test_a_masked_class_stays_ruled_out_and_a_rounded_zero_does_not(make):
    z = np.where((np.arange(4) == 3) & (Y != 3)[:, None], -np.inf, Z)
    np.testing.assert_array_equal(
        np.isneginf(make().fit(z, Y).predict_log_proba(z)), np.isneginf(z)
    )
    rounded = make(masks=False).fit(z, Y)
    is_identity = type(rounded).__name__ == "Uncalibrated"
    assert np.isfinite(rounded.predict_log_proba(z)).all() != is_identity


def test_bad_input_is_refused(make):
    with pytest.raises(InputError, match="not fitted"):
        make().predict_proba(Z)
    with pytest.raises(InputError, match=r"3 classes .* have 4"):
        make().fit(Z, Y).predict_proba(Z[:, :3])
    with pytest.raises(InputError, match=r"60 rows .* \(59,\)"):
        make().fit(Z, Y[1:])
    with pytest.raises(InputError, match="count from 1"):
        make().fit(Z, Y + 1)
    with pytest.raises(InputError, match=r"shape \(5, 1\)"):
        make().fit(Z[:5, :1], Y[:5] % 2)
    for bad in (np.nan, np.inf):
        z = Z.copy()
        z[5, 2] = bad
        with pytest.raises(InputError, match="row 5, column 2"):
            make().fit(z, Y)


def test_a_label_on_minus_infinity_shows_that_it_is_no_mask():
    with np.errstate(divide="ignore"):
        z = np.log(softmax(Z, axis=1).round(2))
    with pytest.warns(UserWarning, match="tiny probability"):
        assert np.isfinite(TemperatureScaling().fit(z, Y).predict_log_proba(z)).all()


def test_a_misspelt_recipe_is_refused():
    with pytest.raises(InputError, match="'tuned' or 'thesis'"):
        MFVILR(recipe="thesys").fit(Z, Y)

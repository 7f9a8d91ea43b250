"""What every built-in calibrator must do, under both recipes."""

import inspect

import numpy as np
import pytest
import torch
from scipy.special import softmax

from calibrant.calibrators import MFVILR, TemperatureScaling
from calibrant.contracts import contract_for
from calibrant.errors import InputError
from calibrant.registry.catalogue import Catalogue
from tests.helpers import overconfident

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "error::RuntimeWarning")

CATALOGUE = Catalogue()
Z, Y = overconfident(60)


@pytest.fixture(
    params=[(e, recipe) for e in CATALOGUE.entries("calibrator") for recipe in ("tuned", "thesis")],
    ids=lambda param: f"{param[0].name}-{param[1]}",
)
def contract(request):
    entry, recipe = request.param
    taken = inspect.signature(entry.load()).parameters
    brief = {"samples": 2} if "samples" in taken else {}
    return contract_for(CATALOGUE, entry, recipe=recipe, **brief)


@pytest.fixture
def make(contract):
    return contract.method


def test_the_contract_holds_and_torchs_stream_is_left_alone(contract):
    stream = torch.get_rng_state()
    assert [finding for finding in contract.findings() if finding.verdict != "ok"] == []
    assert torch.equal(torch.get_rng_state(), stream)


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
        make().fit(Z, np.maximum(Y + 1, 2))
    with pytest.raises(InputError, match=r"shape \(5, 1, 4\)"):
        make().fit(Z[:5, None], Y[:5])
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

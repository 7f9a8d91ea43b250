"""A regression's predictions, under the names and in the shapes that other libraries give them."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

from calibrant.errors import InputError
from tests.readers.helpers import outputs

RANDOM = np.random.default_rng(0)
MEAN, STD = RANDOM.uniform(10, 90, 60), RANDOM.uniform(1, 3, 60)
Y = MEAN + STD * RANDOM.normal(size=60)
LOW, HIGH = norm.interval(0.8, MEAN, STD)
DRAWS = MEAN[:, None] + RANDOM.normal(size=(60, 25))


def read(columns, **options):
    pd.DataFrame(columns).to_csv("file", index=False)
    return outputs("file", **options)


def long_form(level="output_type_id", value="value", **others):
    wide = pd.DataFrame({"place": np.arange(60) % 6, "week": np.arange(60) // 6, "observed": Y})
    wide = wide.assign(**others, **{"0.9": HIGH, "0.5": MEAN, "0.1": LOW})
    return wide.melt(list(wide)[:-3], var_name=level, value_name=value)


HUB = long_form(target="flu cases", output_type="quantile")
FORMS = {
    "variance": ({"target": Y, "mean": MEAN, "variance": STD**2}, {}),
    "text called target": ({"y": Y, "yhat": MEAN, "sd": STD, "target": "a"}, {}),
    "sd": ({"target": Y, "Mean": MEAN, "SD": STD, "age_std": 1}, {}),
    "uncertainty-toolbox": ({"y_true": Y, "y_pred": MEAN, "y_std": STD}, {}),
    "Prophet": (
        {
            "y": Y,
            "yhat": MEAN,
            "yhat_lower": LOW,
            "yhat_upper": HIGH,
            "trend_lower": 0,
            "trend_upper": 1,
        },
        {"level": 0.8},
    ),
    "tidymodels": (
        {"y": Y, ".pred": MEAN, ".pred_lower": LOW, ".pred_upper": HIGH},
        {"level": 0.8},
    ),
    "Nixtla": ({"y": Y, "ETS": MEAN, "ETS-lo-80": LOW, "ETS-hi-80": HIGH}, {}),
    "shares": ({"actual": Y, "mean": MEAN, "0.1": LOW, "0.9": HIGH}, {}),
    "percent": ({"actual": Y, "p90": HIGH, "p10": LOW, "p50": MEAN}, {}),
    "inputs like samples": (
        {"target": Y, "sample_1": 1, "sample_2": 2, "quantile_10": LOW, "quantile_90": HIGH},
        {},
    ),
    "named": (
        {"y": Y, "A-lo-80": 0, "A-hi-80": 1, "B-lo-80": LOW, "B-hi-80": HIGH},
        {"names": "lower=B-lo-80,upper=B-hi-80", "level": 0.8},
    ),
    "hub": (pd.concat([HUB, HUB[:60].assign(output_type="mean", output_type_id=None)]), {}),
    "long with ids": (long_form("quantile_level", "predicted").assign(id=range(180)), {}),
    "long and named": (long_form("a", "b"), {"names": "level=a,value=b"}),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_predictions(form):
    columns, options = FORMS[form]
    found = read(columns, **options)
    np.testing.assert_allclose(found.truth, Y)
    np.testing.assert_allclose(found.prediction.quantiles([0.1, 0.9]), np.c_[LOW, HIGH])
    np.testing.assert_allclose(found.prediction.mean, MEAN)


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        ({"y": Y, "yhat_lower": LOW, "yhat_upper": HIGH}, {}, "does not say its level"),
        (FORMS["named"][0], {}, "several models"),
        ({"target": Y, "guess": MEAN, "doubt": STD}, {}, "Name them with --columns"),
        ({"price": Y, "guess": MEAN}, {"label": "price"}, "Name them with --columns"),
        ({"y": Y, "y_pred": MEAN, "q1": 1, "q2": 2, "q3": 3}, {}, "no spread"),
        ({"y": Y, "actual": Y, "mean": MEAN, "std": STD}, {}, "could be the truth"),
        ({"y": Y, "yhat": MEAN, "forecast": Y, "std": STD}, {}, "could be the prediction"),
        ({"y_true": ["n/a", *Y[1:]], "mean": MEAN, "std": STD}, {}, "line 2, column 'y_true'"),
        (HUB[1:], {}, "has 0 rows at the level 0.9"),
        ({"target": MEAN, "mean": MEAN, "std": STD}, {}, "seem to be predictions"),
        ({"y": Y, "mean": MEAN, "std": STD}, {"names": "std"}, "USUAL=YOURS"),
        ({"y": Y, "sample_0": LOW, "sample_1": HIGH}, {"level": 0.9}, "2 samples do not reach"),
    ],
)
def test_a_doubt_is_named_and_logits_are_not_asked_for(columns, options, message):
    with pytest.raises(InputError, match=message) as refusal:
        read(columns, **options)
    assert "logit_" not in str(refusal.value)


@pytest.mark.parametrize("name", ["Average", None])
def test_a_last_row_of_averages_is_no_prediction(name):
    table = pd.DataFrame({"target": Y, "mean": MEAN, "std": STD})
    table.loc[60] = table.mean().round(2)
    with pytest.raises(InputError, match=r"line 62.*sums up" if name else "is the average"):
        read(table.assign(id=[*range(60), name]))


@pytest.mark.parametrize("labelled", [True, False])
@pytest.mark.parametrize(
    ("shape", "axis"), [((60,), 0), ((60,), 1), ((12, 5), 0), ((12, 5), 1), ((12, 5), 2)]
)
def test_samples_may_be_on_any_axis_and_the_horizons_of_a_series_are_a_group(shape, axis, labelled):
    targets = {"target": Y.reshape(shape)} if labelled else {}
    np.savez("file.npz", samples=np.moveaxis(DRAWS.reshape(*shape, 25), -1, axis), **targets)
    found = outputs("file.npz", labelled)
    np.testing.assert_array_equal(found.prediction.values, np.sort(DRAWS))
    assert found.layout.level == 0.9  # the widest that 25 samples reach
    if labelled:
        np.testing.assert_array_equal(found.truth, Y)
        assert len(set(found.units)) == shape[0]


def test_as_many_samples_as_rows_are_told_apart_by_their_spread():
    np.savez("file.npz", samples=DRAWS[:25].T, target=Y[:25], inputs=DRAWS[:25, :3])
    np.testing.assert_allclose(outputs("file.npz").prediction.mean, DRAWS[:25].mean(axis=1))


def test_arrays_of_quantiles_or_deviations_may_have_horizons():
    quantiles, y = np.c_[LOW, HIGH].reshape(12, 5, 2), Y.reshape(12, 5)
    np.savez("a.npz", y=y, quantiles=quantiles, levels=np.float32([0.1, 0.9]))
    np.savez("b.npz", y=y, mean=MEAN.reshape(12, 5), s=STD.reshape(12, 5))
    for found in outputs("a.npz"), outputs("b.npz", names="std=s"):
        np.testing.assert_allclose(found.prediction.quantiles([0.1, 0.9]), np.c_[LOW, HIGH])

"""The calibrators' targets on twelve public sets of logits, which are not in the repository.

Each is NAME.npz, with val_ and test_ arrays. `cifar10_densenet40` is from Kull et al. (2019), at
markus93/NN_calibration, and the others are in the arena.
"""

import os
from collections import Counter
from functools import cache
from itertools import product
from pathlib import Path

import numpy as np
import pytest
from scipy.stats import gmean

from calibrant.data.partition import Partition
from calibrant.data.predicted import Columns
from calibrant.data.user_predictions import read_partition
from calibrant.experiments.cross_validation import try_method
from calibrant.experiments.methods import chosen_methods, factories
from calibrant.experiments.recommendation import recommend
from calibrant.metrics import Categorical, accuracy, ece, nll
from calibrant.registry import load
from tests.helpers import CHECKOUT

FOLDER = Path(os.environ.get("LOGITS") or CHECKOUT.parent / "shared/data/logits")
pytestmark = pytest.mark.skipif(not FOLDER.is_dir(), reason="set LOGITS to the public sets' folder")

DRAWS = 6  # of calibration rows, for each set and size

# Test NLL of ts, and of svs and sms as probmetrics 1.3.0 fits them.
REFERENCE = {
    "cifar100_densenet_bc100": (0.8469, 0.8412, 0.8396),
    "cifar100_resnet20": (1.1202, 1.1193, 1.1236),
    "cifar100_vgg19_bn": (1.1469, 1.1446, 1.1414),
    "cifar10_densenet40": (0.2251, 0.2222, 0.2206),
    "cifar10_repvgg_a2": (0.1699, 0.1660, 0.1613),
    "cifar10_resnet20": (0.2150, 0.2134, 0.2118),
    "cifar10_resnet50": (0.4473, 0.4381, 0.4319),
    "cifar10_wrn16_4": (0.2761, 0.2443, 0.2371),
    "emotion4": (1.1220, 1.0549, 1.0367),
    "pathmnist_resnet50": (0.2990, 0.1974, 0.1237),
    "pneumoniamnist_resnet50": (0.3014, 0.2599, 0.2605),
    "sst2_gpt2": (0.5896, 0.3670, 0.3581),
}


@cache
def scores(name, method):
    with np.load(FOLDER / f"{name}.npz") as data:
        fitted = load("calibrator", method)().fit(data["val_logits"], data["val_labels"])
        prediction = Categorical(fitted.predict_log_proba(data["test_logits"]))
        found = {m.__name__: m(prediction, data["test_labels"]) for m in (accuracy, ece, nll)}
        print(name, method, *(f"{key} {value:.4f}" for key, value in found.items()))
        return found | {"has_1000_rows": len(data["val_labels"]) >= 1000}


def test_temperature_reproduces_kull_et_al_2019():
    before, after = (scores("cifar10_densenet40", method) for method in ("uncalibrated", "ts"))
    assert (before["accuracy"], before["ece"]) == pytest.approx((0.9242, 0.055003), abs=2e-5)
    assert (after["ece"], after["nll"]) == pytest.approx((0.009464, 0.225086), abs=2e-5)


@pytest.mark.real_logits
@pytest.mark.parametrize("name", REFERENCE)
def test_the_convex_calibrators_match_the_reference(name):
    found = [scores(name, method)["nll"] for method in ("ts", "svs", "sms")]
    assert found == pytest.approx(REFERENCE[name], rel=0.005)


@pytest.mark.real_logits
@pytest.mark.parametrize("name", REFERENCE)
@pytest.mark.parametrize("method", ["mfvi", "mfvilr"])
def test_the_tuned_bayesian_networks_keep_accuracy_and_nll(name, method):
    found = scores(name, method)
    allowance = 0.005 if found["has_1000_rows"] else 0.02
    assert found["accuracy"] >= scores(name, "uncalibrated")["accuracy"] - allowance
    assert found["nll"] <= 1.02 * scores(name, "ts")["nll"]


@pytest.mark.real_logits
def test_gpcal_beats_sms_and_never_falls_behind_ts():
    for name in REFERENCE:
        if scores(name, "gpcal")["has_1000_rows"]:
            assert scores(name, "gpcal")["nll"] <= 1.01 * scores(name, "ts")["nll"], name
    ratio = gmean([scores(name, "gpcal")["nll"] / scores(name, "sms")["nll"] for name in REFERENCE])
    print(f"gpcal / sms: {ratio:.4f}")
    assert ratio <= 0.99


@pytest.mark.real_logits
@pytest.mark.filterwarnings("ignore")
def test_the_recommendation_from_few_rows_seldom_does_harm():
    catalogue, names = chosen_methods([], "tuned")
    makers, ratios = factories(catalogue, {name: {} for name in names}, "tuned", 0), {}
    for name, rows in product(REFERENCE, (50, 100, 200, 300)):
        whole = read_partition(FOLDER / f"{name}.npz", None, None, Columns(), 0)
        for seed in range(DRAWS):
            val = whole.val.take(
                np.random.default_rng([rows, seed]).permutation(len(whole.val))[:rows]
            )
            trials = {
                m: try_method(m, make, Partition(val, val.take([0]), None), 5, 0)
                for m, make in makers.items()
            }
            chosen = trials[recommend(trials.values(), val).method]
            found = nll(
                Categorical(chosen.model.predict_log_proba(whole.test.logits)),
                whole.test.truth,
            )
            ratios[name, rows, seed, chosen.method] = found / scores(name, "uncalibrated")["nll"]
    harmful = {draw: ratio for draw, ratio in ratios.items() if ratio > 1.1}
    print(f"{len(harmful)} of {len(ratios)} draws are over 10% worse: {harmful}")
    for rows in (50, 100, 200, 300):
        own = {draw: ratio for draw, ratio in ratios.items() if draw[1] == rows}
        print(rows, f"rows: {gmean(list(own.values())):.3f}", Counter(draw[-1] for draw in own))
    assert len(harmful) < 0.02 * len(ratios)

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from calibrant.registry.catalogue import Catalogue
from calibrant.report.study.network_figures import calibration
from calibrant.report.views import View
from calibrant.report.winners import winners

METRICS = {name: Catalogue().find("metric", name) for name in ("nll", "ece")}
BLANK = dict.fromkeys(["backbone", "loss", "inducing", "split", "seed"])
BLANK |= {"setup": "", "variant": "", "recipe": "tuned", "metric": "nll", "status": "done"}


def view_of(task, unit, **values):
    rows = [
        BLANK | {"method": method, unit: number, "value": value, "run_id": f"{method}{number}"}
        for method, own in values.items()
        for number, value in enumerate(own)
    ]
    return View("mine", task, pd.DataFrame(rows), METRICS)


def ends(sentence):
    return [float(end) for end in sentence.split("[")[1].split("]")[0].split(",")]


def test_pairs_show_a_lead_that_the_spread_of_networks_hides():
    random = np.random.default_rng(0)
    ts = random.uniform(1, 9, 12)
    sms = ts - random.normal(0.3, 0.1, 12)
    view = view_of("classification", "seed", uncalibrated=ts + 1, ts=ts, sms=sms)
    (winner,) = winners(view, lambda row: np.zeros(5))
    assert winner.headline.startswith("Of 3 methods, sms has the lowest test NLL")
    against_ts, against_uncalibrated = winner.details
    assert stats.ttest_ind(sms, ts).pvalue > 0.5
    assert ends(against_ts) == pytest.approx(
        stats.ttest_rel(sms, ts).confidence_interval(), abs=1e-3
    )
    assert against_ts.endswith("lower on 12 of 12. That is more than noise.")
    assert against_uncalibrated.startswith("Against uncalibrated: -1.")


def test_one_set_of_logits_is_judged_by_its_test_rows():
    resamples = {"ts": np.array([1.0, 3.0]), "vs": np.array([1.0, 2.0])}  # their difference: ±0.5
    view = view_of("classification", "seed", ts=[2.0], vs=[1.5])
    (winner,) = winners(view, lambda row: resamples[row.method])
    assert ends(winner.details[0]) == pytest.approx([-0.5 - 0.98, -0.5 + 0.98])
    assert winner.details[0].endswith("That could be noise.")


def test_one_seed_of_each_loss_shows_no_lead():
    scores = view_of("classification", "seed", mixup=[1.0], baseline=[2.0]).scores
    scores = scores.assign(loss=scores["method"], method="uncalibrated")
    view = View("mine", "classification", scores, METRICS)
    (winner,) = winners(view, lambda row: row.value * np.array([0.99, 1.01]))
    assert winner.details[0].endswith("One seed cannot show whether that is noise.")


def test_a_model_cannot_win_by_lacking_the_hard_splits():
    view = view_of("regression", "split", svgp=[1, 9, 9, 9], tgp=[2, 8, 8, 7], dgp2=[1.5])
    (winner,) = winners(view)
    assert winner.headline.startswith("Of 2 models, tgp has the lowest test NLL: 6.250")
    assert winner.details[-1] == "Runs of dgp2 that cover other splits are left out."
    # Nadeau and Bengio: the variance is s² (1/4 + 1/9).
    half = stats.t.ppf(0.975, 3) * np.std([1, -1, -1, -2], ddof=1) * (1 / 4 + 1 / 9) ** 0.5
    assert ends(winner.details[0]) == pytest.approx([-0.75 - half, -0.75 + half], abs=1e-3)


@pytest.mark.parametrize(
    ("svgp", "said"), [([3.0], "One test set cannot show"), ([np.inf], "is infinite")]
)
def test_a_lead_with_no_interval_is_not_called_real(svgp, said):
    (winner,) = winners(view_of("regression", "split", svgp=svgp, tgp=[2.0]))
    assert said in winner.details[0]


def test_a_diverged_calibrator_does_not_stretch_the_axis():
    view = view_of("classification", "seed", ts=[0.21], vs=[0.22], sms=[0.2], ms=[40.0])
    scores = pd.concat([view.scores, view.scores.assign(metric="ece", value=0.01)])
    grid, _ = calibration(View("mine", view.task, scores.reset_index(drop=True), METRICS), None)
    axes = grid.axes_dict["NLL (nats)", "given logits"]
    assert axes.get_xlim()[1] < 0.3
    assert [text.get_text() for text in axes.texts] == ["40 →"]

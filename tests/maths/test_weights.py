"""A row of weight k counts as k rows."""

import numpy as np
import pytest

from calibrant import calibrators, metrics
from calibrant.errors import InputError
from calibrant.metrics import Categorical, GaussianMixture, bootstrap
from calibrant.registry.catalogue import Catalogue
from tests.helpers import overconfident

Z, Y = overconfident(600, bias=1.0, classes=2)
W = np.random.default_rng(0).integers(3, size=600) * (1 + 3 * Y)
REPEATED = np.repeat(np.arange(600), W)
TARGETS = Z[:, 0] + 2 * Y
MIXTURE = GaussianMixture([[0.3, 0.7]], Z[:, :1] + [0, 1], 1.0)


@pytest.mark.parametrize("entry", Catalogue().entries("metric"), ids=lambda entry: entry.name)
def test_every_metric(entry):
    is_regression = entry.family == "regression"
    p, y = (MIXTURE, TARGETS) if is_regression else (Categorical.from_logits(Z), Y)
    found, metric = entry.load()(p, y, sample_weight=W / 7), entry.load()
    if entry.name == "ece_floor":  # unequal weights are worth fewer rows, and not more
        assert found > metric(p, y)
    else:
        assert found == pytest.approx(metric(p.take(REPEATED), y[REPEATED]), rel=1e-5)


@pytest.mark.parametrize("metric", [metrics.nll, metrics.ece, metrics.mmce])
def test_an_interval_is_about_the_weighted_score_and_as_wide_as_the_rows_are_worth(metric):
    p, half = Categorical.from_logits(Z), np.arange(600) < 300
    found = bootstrap(metric, p, Y, sample_weight=5.0 * half, resamples=50)
    assert found == pytest.approx(bootstrap(metric, p.take(half), Y[half], resamples=50))
    weighted = bootstrap(metric, p, Y, sample_weight=W, resamples=50)
    assert weighted.value == pytest.approx(metric(p, Y, sample_weight=W))


@pytest.mark.parametrize("entry", Catalogue().entries("calibrator"), ids=lambda entry: entry.name)
def test_every_calibrator(entry):
    def fitted(rows, **options):
        fit = entry.load()().fit(Z[rows], Y[rows], **options)
        return fit.predict_proba(Z)

    found, repeated = fitted(np.arange(600), sample_weight=W), fitted(REPEATED)
    if entry.name in ("uncalibrated", "ts", "ets", "vs", "ms", "histogram", "isotonic"):
        assert found == pytest.approx(repeated, abs=3e-3)  # binning is smoothed by 1 / N
    else:  # whose priors give way to repeated rows, which are no more evidence
        rates = (p[REPEATED, 1].mean() for p in (found, repeated, fitted(np.arange(600))))
        ours, theirs, unweighted = rates
        assert abs(ours - theirs) < 0.3 * abs(unweighted - theirs)


def test_a_method_that_cannot_weigh_rows_refuses():
    class Mine(calibrators.Calibrator):
        def learn(self, held_out, train): ...
        def recalibrate(self, logits): ...

    with pytest.raises(InputError, match="Mine cannot weigh"):
        Mine().fit(Z, Y, sample_weight=W)
    with pytest.raises(InputError, match="cannot weigh"):
        bootstrap(lambda prediction, labels: 0.0, Categorical.from_logits(Z), Y, sample_weight=W)

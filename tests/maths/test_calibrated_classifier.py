"""`CalibratedClassifier`, in scikit-learn's own checks and tools, on its real tables."""

import joblib
import numpy as np
import pytest
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import load_breast_cancer, load_wine
from sklearn.ensemble import RandomForestClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import parametrize_with_checks

from calibrant import CalibratedClassifier
from calibrant.calibrators import DirichletCalibration
from calibrant.errors import InputError

X, Y = load_breast_cancer(return_X_y=True, as_frame=True)
TRAIN, NEW, LABELS, TRUTH = train_test_split(
    X, Y.map({0: "malignant", 1: "benign"}), random_state=0
)


@pytest.mark.filterwarnings("ignore")
@parametrize_with_checks([CalibratedClassifier(LogisticRegression(solver="newton-cholesky"), cv=3)])
def test_scikit_learns_checks_pass(estimator, check):
    check(estimator)


def test_with_temperature_and_one_model_it_is_scikit_learns():
    X, y = load_wine(return_X_y=True)
    fits = [
        kind(GaussianNB(), method="temperature", ensemble=False).fit(X[:, :3], y)
        for kind in (CalibratedClassifier, CalibratedClassifierCV)
    ]
    np.testing.assert_allclose(*(fit.predict_proba(X[:, :3]) for fit in fits), atol=1e-4)


def test_it_is_tuned_in_a_pipeline_and_kept_by_joblib(tmp_path):
    pipeline = make_pipeline(StandardScaler(), CalibratedClassifier(SVC(), DirichletCalibration()))
    grid = {
        "calibratedclassifier__method__bias": [1e-3, 1],
        "calibratedclassifier__estimator__C": [1e-4, 1],
    }
    search = GridSearchCV(pipeline, grid, scoring="neg_log_loss", cv=2).fit(TRAIN, LABELS)
    assert len(set(search.cv_results_["mean_test_score"])) == 4
    joblib.dump(search.best_estimator_, tmp_path / "model")
    assert joblib.load(tmp_path / "model").score(NEW, TRUTH) > 0.95


def test_a_frozen_estimator_is_only_calibrated():
    naive = GaussianNB().fit(TRAIN[:200], LABELS[:200])
    fit = CalibratedClassifier(FrozenEstimator(naive)).fit(TRAIN[200:], LABELS[200:])
    assert naive.class_count_.sum() == 200
    assert list(fit.feature_names_in_) == list(X)
    assert log_loss(TRUTH, fit.predict_proba(NEW)) < 0.5 * log_loss(TRUTH, naive.predict_proba(NEW))
    with pytest.raises(InputError, match="has no class 'unsure'"):
        fit.fit(TRAIN[:2], ["benign", "unsure"])


def test_groups_keep_copies_from_making_it_sure():
    random = np.random.default_rng(0)
    noise, coins, groups = (
        random.normal(size=(80, 3)),
        random.integers(2, size=80),
        np.tile(range(80), 4),
    )
    model = CalibratedClassifier(RandomForestClassifier(10, random_state=0))
    spreads = [
        clone(model).fit(noise[groups], coins[groups], groups=given).predict_proba(-noise).std()
        for given in (groups, None)
    ]
    assert spreads[0] < 0.15 < spreads[1]


def test_weights_reach_the_calibrator_though_the_estimator_takes_none():
    weights = np.where(LABELS == "malignant", 9.5, 0.5)
    model = CalibratedClassifier(KNeighborsClassifier(25), "sigmoid")
    plain = clone(model).fit(TRAIN, LABELS)
    with pytest.warns(UserWarning, match="only the calibrator has them"):
        model.fit(TRAIN, LABELS, sample_weight=weights)
    assert model.predict_proba(NEW)[:, 1].mean() > plain.predict_proba(NEW)[:, 1].mean() + 0.1


@pytest.mark.filterwarnings("ignore:The least populated class")
@pytest.mark.parametrize("estimator", [SVC(), GaussianNB(var_smoothing=0.1)])
def test_a_class_that_a_fold_lacks_keeps_some_probability(estimator):
    labels = np.r_[["rare"], LABELS[1:]]
    probs = CalibratedClassifier(estimator).fit(TRAIN, labels).predict_proba(NEW)
    assert probs.min() > 0
    assert probs[:, 2].mean() < 0.05

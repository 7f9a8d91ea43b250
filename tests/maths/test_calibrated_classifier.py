"""`CalibratedClassifier`, in scikit-learn's own checks and tools, on its real tables."""

import joblib
import numpy as np
import pytest
from sklearn import config_context
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import load_breast_cancer, load_iris, load_wine
from sklearn.ensemble import RandomForestClassifier
from sklearn.exceptions import UnsetMetadataPassedError
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_val_score, train_test_split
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


@pytest.mark.parametrize("ensemble", [True, False])
def test_a_precomputed_kernel_and_one_against_one_give_the_plain_svc(ensemble):
    X, y = load_iris(return_X_y=True)
    plain, pairs, kernel = (
        CalibratedClassifier(svc, "ts", ensemble=ensemble)
        for svc in (
            SVC(kernel="linear"),
            make_pipeline(SVC(kernel="linear", decision_function_shape="ovo")),
            SVC(kernel="precomputed"),
        )
    )
    right = plain.fit(X, y).predict_proba(X[::7])
    np.testing.assert_allclose(pairs.fit(X, y).predict_proba(X[::7]), right)
    found = kernel.fit(X @ X.T, y).predict_proba(X[::7] @ X.T)
    np.testing.assert_allclose(found, right, atol=1e-3)
    assert cross_val_score(kernel, X @ X.T, y, cv=2).min() > 0.9
    with pytest.raises(InputError, match="'ovr'"):
        CalibratedClassifier(FrozenEstimator(pairs.estimator.fit(X, y))).fit(X, y)


WEIGHTS = np.where(LABELS == "malignant", 3.0, 0.5)


def beside_scikit_learn(estimator, cv=3, **params):
    fits = [
        kind(estimator, method="temperature", cv=cv, ensemble=False).fit(TRAIN, LABELS, **params)
        for kind in (CalibratedClassifier, CalibratedClassifierCV)
    ]
    return [fit.predict_proba(NEW) for fit in fits]


def test_fit_parameters_reach_a_step():
    steps = make_pipeline(StandardScaler(), LogisticRegression(C=0.01))
    ours, theirs = beside_scikit_learn(steps, logisticregression__sample_weight=WEIGHTS)
    np.testing.assert_allclose(ours, theirs, atol=1e-4)
    assert np.abs(ours - beside_scikit_learn(steps)[0]).max() > 0.1


@config_context(enable_metadata_routing=True)
def test_weights_and_groups_are_routed():
    steps = make_pipeline(
        StandardScaler().set_fit_request(sample_weight=False),
        LogisticRegression(C=0.01).set_fit_request(sample_weight="costs"),
    )
    groups = np.arange(len(LABELS)) % 7
    theirs = beside_scikit_learn(
        steps, [*GroupKFold(3).split(TRAIN, groups=groups)], costs=WEIGHTS
    )[1]
    model = CalibratedClassifier(steps, "ts", GroupKFold(3), ensemble=False)
    ours = model.fit(TRAIN, LABELS, costs=WEIGHTS, groups=groups).predict_proba(NEW)
    np.testing.assert_allclose(ours, theirs, atol=1e-4)
    steps[-1].set_fit_request(sample_weight=True)
    model = CalibratedClassifier(steps, "ts", cv=2).set_fit_request(sample_weight=True)
    given = {"sample_weight": WEIGHTS, "groups": groups}
    inside = make_pipeline(model).fit(TRAIN, LABELS, **given).predict_proba(NEW)
    np.testing.assert_allclose(inside, clone(model).fit(TRAIN, LABELS, **given).predict_proba(NEW))
    assert (
        model.calibrated_classifiers_[0].estimator[-1].intercept_ > 0
    )  # towards the class of the greater weight
    with pytest.raises(UnsetMetadataPassedError):
        CalibratedClassifier(LogisticRegression()).fit(TRAIN, LABELS, sample_weight=WEIGHTS)


def test_copies_of_rows_are_no_further_evidence():
    frozen = FrozenEstimator(LogisticRegression().fit(TRAIN.iloc[:200, :2], LABELS[:200]))
    once, often = (
        CalibratedClassifier(frozen).fit(TRAIN.iloc[rows, :2], LABELS.iloc[rows])
        for rows in (np.arange(200, 300), np.tile(np.arange(200, 300), 8))
    )
    np.testing.assert_allclose(*(fit.predict_proba(NEW.iloc[:, :2]) for fit in (once, often)))


def test_gpcal_stays_where_a_few_groups_share_a_bias():
    random = np.random.default_rng(0)
    x = random.normal(size=(600, 1))
    model = LogisticRegression().fit(x, x[:, 0] + random.normal(size=600) > 0)
    y, groups = x[:, 0] + random.normal(size=600) > 1.5, np.arange(600) // 60
    fit = CalibratedClassifier(FrozenEstimator(model)).fit(x, y, groups=groups)
    assert fit.predict_proba(x)[:, 1].mean() == pytest.approx(y.mean(), abs=0.02)

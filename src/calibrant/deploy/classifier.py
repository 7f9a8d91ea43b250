"""Any scikit-learn classifier, with any of our calibrators after it."""

import warnings
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import StratifiedGroupKFold, check_cv
from sklearn.svm import LinearSVC
from sklearn.utils import _safe_indexing, column_or_1d, get_tags, indexable
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.parallel import Parallel, delayed
from sklearn.utils.validation import _check_sample_weight, check_is_fitted, has_fit_parameter

from calibrant import registry
from calibrant.calibrators.base import Calibrator
from calibrant.errors import InputError, NumericalFailure
from calibrant.numerics import Floats, Labels

OUR_NAMES = {"sigmoid": "platt", "temperature": "ts"}  # of scikit-learn's methods
MOST_REPEATS = 10  # of a row on average, up to which whole weights are counts


@dataclass(eq=False, repr=False)
class CalibratedClassifier(ClassifierMixin, BaseEstimator):
    """It stands in for `CalibratedClassifierCV`.

    A copy of the estimator is fitted without each fold, and scores that fold. One calibrator learns
    from all those scores, so it has every row where scikit-learn's each have a fold's.

    Args:
        estimator: A classifier. A `FrozenEstimator` is left as it is, and all the rows calibrate.
        method: A calibrator, or its name.
        cv: The number of folds, or a splitter. Folds are stratified, and keep `groups` whole.
        ensemble: Whether to average the copies' calibrated probabilities. If not, one more copy is
            fitted to all the rows, and it alone predicts.
    """

    estimator: Any = None
    method: str | Calibrator = "gpcal"
    cv: Any = 5
    ensemble: bool = True
    n_jobs: int | None = None

    def fit(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Fit to inputs X and labels y (N,). Each of the `groups` (N,) stays within one fold."""
        check_classification_targets(y := column_or_1d(y, warn=True))
        X, y, groups = indexable(X, y, groups)
        w = None if sample_weight is None else _check_sample_weight(sample_weight, y)
        calibrator = self._calibrator()
        if isinstance(self.estimator, FrozenEstimator):
            self.classes_ = np.asarray(self.estimator.classes_)
            self.estimators_, rows = [self.estimator], np.arange(len(np.asarray(y)))
            scores = self._scores(self.estimator, X)
        else:
            scores, rows = self._cross_fit(X, np.asarray(y), w, groups)
        labels = _positions(np.asarray(y)[rows], self.classes_)
        self.calibrator_ = _calibrated(
            calibrator, scores, labels, _take(w, rows), _take(groups, rows)
        )
        for name in ("n_features_in_", "feature_names_in_"):
            if hasattr(self.estimators_[0], name):
                setattr(self, name, getattr(self.estimators_[0], name))
        return self

    def predict_proba(self, X: Any) -> Floats:
        """(N, K), for the classes in the order of `classes_`."""
        check_is_fitted(self, "calibrator_")
        scores = (self._scores(fit, X) for fit in self.estimators_)
        return np.mean(list(map(self.calibrator_.predict_proba, scores)), axis=0)

    def predict(self, X: Any) -> NDArray:
        """(N,): the likeliest class."""
        likeliest = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likeliest]

    def __sklearn_tags__(self) -> Any:
        tags, own = super().__sklearn_tags__(), get_tags(self._unfitted()).input_tags
        tags.input_tags.sparse, tags.input_tags.allow_nan = own.sparse, own.allow_nan
        return tags

    def _unfitted(self) -> Any:
        return LinearSVC(random_state=0) if self.estimator is None else clone(self.estimator)

    def _calibrator(self) -> Calibrator:
        given = self.method
        if isinstance(given, str):
            given = registry.create("calibrator", OUR_NAMES.get(given, given))
        unfitted: Calibrator = clone(given)
        return unfitted.set_params(masks=False)  # a forest's 0 rules no class out

    def _cross_fit(
        self, X: Any, y: NDArray, w: Floats | None, groups: Any
    ) -> tuple[Floats, Labels]:
        """The out-of-fold scores, and the rows that they are of."""
        self.classes_ = np.unique(y)
        if len(self.classes_) < 2:
            raise InputError("the rows have one class, or none. Give rows of two or more.")
        if w is not None and not has_fit_parameter(self._unfitted(), "sample_weight"):
            warnings.warn(
                "The estimator takes no weights, so only the calibrator has them.", stacklevel=3
            )
            w = None
        cv = check_cv(self.cv, y, classifier=True)
        if groups is not None and isinstance(self.cv, int | None):
            cv = StratifiedGroupKFold(cv.get_n_splits())
        trained, scored = zip(
            *(cv.split(X, y) if groups is None else cv.split(X, y, groups)), strict=True
        )
        samples = [*trained] if self.ensemble else [*trained, np.arange(len(y))]
        fits = Parallel(self.n_jobs)(
            delayed(_fitted)(self._unfitted(), _take(X, rows), y[rows], _take(w, rows))
            for rows in samples
        )
        self.estimators_ = fits if self.ensemble else fits[-1:]
        scores = [
            self._scores(fit, _take(X, rows)) for fit, rows in zip(fits, scored, strict=False)
        ]
        return np.vstack(scores), np.concatenate(scored)

    def _scores(self, fit: Any, X: Any) -> Floats:
        """(N, K) logits, of which each row's greatest is 0, so none can pass for probabilities."""
        if hasattr(fit, "decision_function"):
            own = np.asarray(fit.decision_function(X), np.float64)
            own = np.c_[np.zeros(len(own)), own] if own.shape[1:] in ((), (1,)) else own
        else:
            with np.errstate(divide="ignore"):
                own = np.log(fit.predict_proba(X), dtype=np.float64)
        if own.shape[1] != len(fit.classes_):
            raise InputError("the estimator does not give one score for each class. Use another.")
        scores = np.full((len(own), len(self.classes_)), -np.inf)  # for a class that it never saw
        scores[:, _positions(fit.classes_, self.classes_)] = own - own.max(axis=1, keepdims=True)
        return scores


def _take(values: Any, rows: Labels) -> Any:
    return None if values is None else _safe_indexing(values, rows)


def _fitted(estimator: Any, X: Any, y: NDArray, w: Floats | None) -> Any:
    return estimator.fit(X, y) if w is None else estimator.fit(X, y, sample_weight=w)


def _positions(labels: NDArray, classes: NDArray) -> Labels:
    position = {name: k for k, name in enumerate(classes.tolist())}
    for stranger in set(labels.tolist()) - position.keys():
        raise InputError(f"the estimator has no class {stranger!r}. Give labels that it knows.")
    return np.array([position[label] for label in labels.tolist()])


def _calibrated(
    calibrator: Calibrator, scores: Floats, labels: Labels, w: Floats | None, groups: Any
) -> Calibrator:
    """As scikit-learn requires, a weight of 2 is a row given twice, and their order is nothing."""
    rows = np.lexsort([*scores.round(6).T, labels])
    if w is not None and not (w % 1).any() and 0 < w.mean() <= MOST_REPEATS:
        rows, w = np.repeat(rows, w[rows].astype(int)), None
    calibrator.fit(
        scores[rows], labels[rows], groups=_take(groups, rows), sample_weight=_take(w, rows)
    )
    if getattr(calibrator, "diverged_", False):
        raise NumericalFailure("the calibrator diverged. Use gpcal or svs, or more rows")
    return calibrator

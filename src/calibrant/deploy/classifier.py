"""Any scikit-learn classifier, with any of our calibrators after it."""

import warnings
from dataclasses import dataclass
from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn import get_config
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import StratifiedGroupKFold, check_cv
from sklearn.svm import LinearSVC
from sklearn.utils import Bunch, _safe_indexing, column_or_1d, get_tags, indexable
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, process_routing
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.parallel import Parallel, delayed
from sklearn.utils.validation import (
    _check_method_params,
    _check_sample_weight,
    check_is_fitted,
    has_fit_parameter,
)

from calibrant import registry
from calibrant.calibrators.base import Calibrator
from calibrant.errors import InputError, NumericalFailure
from calibrant.metrics.arguments import as_weights
from calibrant.numerics import Floats, Labels

OUR_NAMES = {"sigmoid": "platt", "temperature": "ts"}  # of scikit-learn's methods
MOST_COPIES = 10  # of a row on average. More are the ties of a coarse score.

Params = dict[str, Any]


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

    __metadata_request__fit = {"groups": True}
    _columns = None  # for each copy, those of a precomputed kernel that it was fitted to

    def fit(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        **fit_params: Any,
    ) -> Self:
        """Fit to inputs X and labels y (N,).

        Args:
            sample_weight: (N,). To the calibrator, only their ratios matter.
            groups: (N,). Each stays within one fold.
            **fit_params: For the estimator's `fit`, or wherever metadata routing sends them.
        """
        check_classification_targets(y := column_or_1d(y, warn=True))
        X, y, groups = indexable(X, y, groups)
        w = None if sample_weight is None else _check_sample_weight(sample_weight, y)
        calibrator, self._columns = self._calibrator(), None
        if isinstance(self.estimator, FrozenEstimator):
            self.classes_ = np.asarray(self.estimator.classes_)
            if len(self.classes_) > 2 and _one_against_one(self.estimator.estimator):
                raise InputError(
                    "the estimator scores pairs of classes. Before freezing it, set its "
                    "decision_function_shape to 'ovr', which needs no new fit."
                )
            self.estimators_, rows = [self.estimator], np.arange(len(np.asarray(y)))
            scores = self._scores(self.estimator, X)
        else:
            routed = self._routed(w, groups, fit_params)
            scores, rows = self._cross_fit(X, np.asarray(y), *routed)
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
        columns = self._columns or [None] * len(self.estimators_)
        both = zip(self.estimators_, columns, strict=True)
        scores = (self._scores(fit, _take(X, None, own)) for fit, own in both)
        return np.mean(list(map(self.calibrator_.predict_proba, scores)), axis=0)

    def predict(self, X: Any) -> NDArray:
        """(N,): the likeliest class."""
        likeliest = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likeliest]

    @property
    def calibrated_classifiers_(self) -> list[Bunch]:
        """Each copy as `estimator`, under scikit-learn's name. They share one calibrator."""
        return [Bunch(estimator=fit, calibrators=[self.calibrator_]) for fit in self.estimators_]

    def __sklearn_tags__(self) -> Any:
        tags, own = super().__sklearn_tags__(), get_tags(self._unfitted()).input_tags
        tags.input_tags.sparse, tags.input_tags.allow_nan = own.sparse, own.allow_nan
        tags.input_tags.pairwise = own.pairwise
        return tags

    def get_metadata_routing(self) -> MetadataRouter:
        router = MetadataRouter(owner=type(self).__name__).add_self_request(self)
        router.add(
            estimator=self._unfitted(),
            method_mapping=MethodMapping().add(caller="fit", callee="fit"),
        )
        return router.add(
            splitter=self.cv, method_mapping=MethodMapping().add(caller="fit", callee="split")
        )

    def _routed(self, w: Floats | None, groups: Any, params: Params) -> tuple[Params, Params]:
        """The arguments of the estimator's `fit`, and those of the splitter's `split`."""
        weights = {} if w is None else {"sample_weight": w}
        grouping = {} if groups is None else {"groups": groups}
        if get_config()["enable_metadata_routing"]:
            routed = process_routing(self, "fit", **weights, **grouping, **params)
            return routed.estimator.fit, grouping | routed.splitter.split
        if weights and not has_fit_parameter(self._unfitted(), "sample_weight"):
            warnings.warn(
                "The estimator takes no weights, so only the calibrator has them.", stacklevel=3
            )
            return params, grouping
        return params | weights, grouping

    def _unfitted(self) -> Any:
        if self.estimator is not None:
            fresh = clone(self.estimator)
            return fresh.set_params(**ovr) if (ovr := _one_against_one(fresh)) else fresh
        usual = LinearSVC(random_state=0)
        is_routed = get_config()["enable_metadata_routing"]
        return usual.set_fit_request(sample_weight=True) if is_routed else usual

    def _calibrator(self) -> Calibrator:
        given = self.method
        if isinstance(given, str):
            given = registry.create("calibrator", OUR_NAMES.get(given, given))
        unfitted: Calibrator = clone(given)
        return unfitted.set_params(masks=False)  # a forest's 0 rules no class out

    def _cross_fit(
        self, X: Any, y: NDArray, of_fit: Params, of_split: Params
    ) -> tuple[Floats, Labels]:
        """The out-of-fold scores, and the rows that they are of."""
        self.classes_ = np.unique(y)
        if len(self.classes_) < 2:
            raise InputError("the rows have one class, or none. Give rows of two or more.")
        cv = check_cv(self.cv, y, classifier=True)
        if "groups" in of_split and isinstance(self.cv, Integral | None):
            cv = StratifiedGroupKFold(cv.get_n_splits())
        trained, scored = zip(*cv.split(X, y, **of_split), strict=True)
        samples = [*trained] if self.ensemble else [*trained, np.arange(len(y))]
        is_kernel = get_tags(self).input_tags.pairwise
        columns = samples if is_kernel else [None] * len(samples)
        fits = Parallel(self.n_jobs)(
            delayed(_fitted)(
                self._unfitted(),
                _take(X, rows, own),
                y[rows],
                _check_method_params(X, of_fit, rows),
            )
            for rows, own in zip(samples, columns, strict=True)
        )
        kept = slice(None) if self.ensemble else slice(-1, None)
        self.estimators_, self._columns = fits[kept], columns[kept]
        folds = zip(fits, scored, columns, strict=False)
        scores = [self._scores(fit, _take(X, rows, own)) for fit, rows, own in folds]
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


def _take(values: Any, rows: Labels | None, columns: Labels | None = None) -> Any:
    for axis, chosen in enumerate([rows, columns]):
        if values is not None and chosen is not None:
            values = _safe_indexing(values, chosen, axis=axis)
    return values


def _fitted(estimator: Any, X: Any, y: NDArray, params: Params) -> Any:
    estimator.fit(X, y, **params)
    return estimator


def _one_against_one(estimator: Any) -> Params:
    """The settings that would make it score each class, where it now scores each pair."""
    settings = estimator.get_params() if hasattr(estimator, "get_params") else {}
    shapes = [key for key in settings if key.endswith("decision_function_shape")]
    return {key: "ovr" for key in shapes if settings[key] == "ovo"}


def _positions(labels: NDArray, classes: NDArray) -> Labels:
    position = {name: k for k, name in enumerate(classes.tolist())}
    if strangers := set(labels.tolist()) - position.keys():
        raise InputError(
            f"the estimator has no class {min(strangers)!r}. Give labels that it knows."
        )
    return np.array([position[label] for label in labels.tolist()])


def _calibrated(
    calibrator: Calibrator, scores: Floats, labels: Labels, weights: Floats | None, groups: Any
) -> Calibrator:
    """The order of the rows is nothing, and a row given twice is one row of twice the weight.

    That is scikit-learn's rule for weights. Repeating rows would obey it too, but would pass one
    row off as the evidence of many.
    """
    w = as_weights(weights, len(labels))
    rows = np.flatnonzero(w)
    _, first, member = np.unique(
        np.c_[labels, scores.round(9)][rows], axis=0, return_index=True, return_inverse=True
    )
    if calibrator.takes_weights and _ties_are_copies(scores[rows[first]], len(rows)):
        rows, w = rows[first], np.bincount(member, w[rows]).astype(float)
    else:
        rows = rows[member.argsort(kind="stable")]
        w = w[rows]
    weights = w if np.ptp(w) else None
    calibrator.fit(scores[rows], labels[rows], groups=_take(groups, rows), sample_weight=weights)
    if calibrator.diverged_:
        raise NumericalFailure("the calibrator diverged. Use gpcal or svs, or more rows")
    return calibrator


def _ties_are_copies(distinct: Floats, rows: int) -> bool:
    """For the scores of rows that differ in those or in their labels.

    A coarse score ties far more often, or at a probability of 0, or among rows of two classes.
    """
    is_fine = rows <= MOST_COPIES * len(distinct) and np.isfinite(distinct).all()
    return bool(is_fine) and len(np.unique(distinct.round(9), axis=0)) == len(distinct)

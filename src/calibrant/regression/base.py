"""What these estimators share: data frames, missing inputs, units, and saving."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from calibrant.data.encoding import Encoding, has_names
from calibrant.errors import InputError
from calibrant.metrics import Categorical, GaussianMixture
from calibrant.metrics.distributions import as_groups, as_labels, as_targets
from calibrant.missing import Copula, despite_gaps
from calibrant.numerics import Floats
from calibrant.settings import Count, Whole, check_settings

ROWS_AT_ONCE = 2000
FEWEST_GAPS = 50
TIED_WIDTH = 0.1  # of the targets' deviation: the least scale, were all of them tied at one value


class Examples(NamedTuple):
    X: Floats  # (N, D), with NaN for a missing value
    y: NDArray  # (N,) standardised targets, or class numbers
    groups: NDArray  # (N,)
    times: Floats | None = None  # (N,)

    def take(self, rows: NDArray) -> "Examples":
        times = None if self.times is None else self.times[rows]
        return Examples(self.X[rows], self.y[rows], self.groups[rows], times)


@dataclass(eq=False, repr=False, kw_only=True)
class Tabular(BaseEstimator):
    """A subclass writes `_learn` and `_predict`, and keeps what it learns as arrays and numbers."""

    seed: Whole = 0

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        groups: ArrayLike | None = None,
        times: ArrayLike | None = None,
    ) -> Self:
        """Fit to inputs X (N, D), or to a data frame, and targets y (N,).

        Args:
            groups: (N,). Held-out rows keep each group whole.
            times: (N,). With them, the held-out rows are the latest.
        """
        check_settings(self)
        self.__dict__.pop("copula_", None)
        self._encoding = Encoding.of_frame(X) if has_names(X) else None
        inputs = self._inputs(X, reset=True, ensure_min_samples=2)
        when = None if times is None else as_targets(times, len(inputs))
        self._learn(
            Examples(inputs, self._coded(y, len(inputs)), as_groups(groups, len(inputs)), when)
        )
        self.copula_ = Copula.of(inputs)
        return self

    def predict_distribution(self, X: ArrayLike) -> Any:
        """That of the target at each row of X."""
        check_is_fitted(self, "copula_")
        return self._distribution(self._inputs(X, reset=False))

    def state(self) -> dict[str, Any]:
        check_is_fitted(self, "copula_")
        learned = {name: value for name, value in vars(self).items() if name.endswith("_")}
        return learned | ({"classes_": self.classes_.tolist()} if "classes_" in learned else {})

    def restore(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state, copula_=Copula(*state["copula_"]))
        if "classes_" in state:
            self.classes_: NDArray = np.array(state["classes_"])

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _coded(self, y: ArrayLike, rows: int) -> NDArray:
        raise NotImplementedError

    def _learn(self, examples: Examples) -> None:
        raise NotImplementedError

    def _predict(self, X: Floats) -> Any:
        """For rows that have no gaps, but in the columns of `_takes_gaps`."""
        raise NotImplementedError

    def _takes_gaps(self) -> NDArray[np.bool_] | bool:
        """(D,): the columns whose gaps the model has learned for itself."""
        return False

    def _distribution(self, X: Floats) -> Any:
        return despite_gaps(self._predict, X, self.copula_, self._takes_gaps())

    def _inputs(self, X: Any, **checks: Any) -> Floats:
        encoding = getattr(self, "_encoding", None)
        rows = encoding.by_name(X) if encoding else X
        return validate_data(self, rows, dtype=np.float64, ensure_all_finite="allow-nan", **checks)


@dataclass(eq=False, repr=False, kw_only=True)
class Regressor(RegressorMixin, Tabular):
    """It sees standardised targets, and its `_predict` gives a `GaussianMixture` of those."""

    _classifier: ClassVar[type["Classifier"] | None] = None

    def as_classifier(self, n_classes: int | None = None) -> "Classifier":
        """The same model for class labels, unfitted."""
        if self._classifier is None:
            raise InputError(f"{type(self).__name__} is for regression alone. Use another model.")
        return self._classifier(**self.get_params(deep=False), n_classes=n_classes)

    def predict(self, X: ArrayLike, return_std: bool = False) -> Any:
        """(N,) predictive means and, if asked for, standard deviations with the noise."""
        mean, std = np.hstack([(part.mean, part.std) for part in self._in_parts(X)])
        return (mean, std) if return_std else mean

    def predict_quantiles(self, X: ArrayLike, levels: ArrayLike) -> Floats:
        """(N, L) quantiles, at L `levels` between 0 and 1."""
        return np.concatenate([part.quantiles(levels) for part in self._in_parts(X)])

    def _in_parts(self, X: ArrayLike) -> Iterator[GaussianMixture]:
        check_is_fitted(self, "copula_")
        inputs = self._inputs(X, reset=False)
        return map(self._distribution, np.array_split(inputs, 1 + len(inputs) // ROWS_AT_ONCE))

    def _distribution(self, X: Floats) -> GaussianMixture:
        found, unit = super()._distribution(X), self.target_unit_
        return GaussianMixture(
            found.weights, self.target_centre_ + unit * found.means, unit * found.scales
        )

    def _coded(self, y: ArrayLike, rows: int) -> Floats:
        if np.asarray(y).dtype.kind in "OSU" and not all(map(np.isreal, np.ravel(y).tolist())):
            raise InputError("the targets are not numbers. For labels, use a classifier.")
        targets = as_targets(y, rows)
        size = np.abs(targets).max() or 1.0  # or squares could overflow
        self.target_centre_ = float(size * (targets / size).mean())
        self.target_unit_ = float(size * ((targets / size).std(ddof=1) or 1e-3))
        coded = (targets - self.target_centre_) / self.target_unit_
        self.least_scale_ = least_scale(coded)
        return coded


@dataclass(eq=False, repr=False, kw_only=True)
class Classifier(ClassifierMixin, Tabular):
    """Its `_predict` gives a `Categorical`.

    Args:
        n_classes: If given, the labels are 0 … K − 1, whether or not each is in the training rows.
    """

    n_classes: Count | None = None

    regressor_name: ClassVar[str]  # under which the same model is registered

    def predict_proba(self, X: ArrayLike) -> Floats:
        found: Categorical = self.predict_distribution(X)
        return found.probs

    def predict(self, X: ArrayLike) -> NDArray:
        """(N,): the likeliest class."""
        likeliest = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likeliest]

    def _coded(self, y: Any, rows: int) -> NDArray:
        check_classification_targets(y)
        self.classes_, labels = np.unique(y, return_inverse=True)
        if self.n_classes:
            self.classes_, labels = np.arange(self.n_classes), y
        if len(self.classes_) < 2:
            raise InputError("the training rows have one class. Give rows of two or more.")
        return as_labels(labels, rows, len(self.classes_))


def learnable_gaps(X: Floats) -> NDArray[np.bool_]:
    """(D,): the columns with enough gaps for a model to learn what a gap means."""
    return np.isnan(X).sum(axis=0) >= FEWEST_GAPS


def least_scale(y: Floats) -> float:
    """For standardised targets. On ties a narrower Gaussian would lower the NLL without limit.

    It is half the usual gap between values, at which the densities on a grid sum to about 1 / gap.
    """
    values, counts = np.unique(y, return_counts=True)
    gap = np.median(np.diff(values)) if len(values) > 1 else 1.0
    return float(max(gap / 2, TIED_WIDTH * (counts.max() - 1) / len(y), 1e-4))

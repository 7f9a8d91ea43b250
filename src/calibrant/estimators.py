"""What every model of a table shares: data frames, gaps, labels, predicting and saving."""

from collections.abc import Iterator
from dataclasses import dataclass, fields
from typing import Any, ClassVar, NamedTuple, Self, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.preprocessing import StandardScaler
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from calibrant.data.encoding import Encoding, has_names
from calibrant.errors import InputError
from calibrant.metrics.distributions import as_array, as_column, as_groups, as_labels, as_targets
from calibrant.missing import Copula, despite_gaps, learned_gaps
from calibrant.numerics import Floats
from calibrant.runtime import progress
from calibrant.settings import Count, Whole, check_settings

ROWS_AT_ONCE = 2000
NAMES = {"classes_", "feature_names_in_"}  # arrays that may hold text, so are saved as lists


class Examples(NamedTuple):
    X: Floats  # (N, D), with NaN for a gap
    y: NDArray  # (N,) targets, or class numbers
    groups: NDArray  # (N,)
    times: Floats | None = None  # (N,)

    def take(self, rows: NDArray) -> "Examples":
        times = None if self.times is None else self.times[rows]
        return Examples(self.X[rows], self.y[rows], self.groups[rows], times)


@dataclass(eq=False, repr=False, kw_only=True)
class TableModel(BaseEstimator):
    """A subclass writes `_learn` and `_predict`, and keeps what it learns as arrays and numbers."""

    seed: Whole = 0

    _encoding = None  # of the data frame or the file that it was fitted to
    _is_fitted = False
    learned_gaps_ = cast("Floats | bool", False)  # which a GP lacked until version 3
    range_ = np.array([-np.inf, np.inf])  # or (2, D), if a fit learns how far each input may go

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
            times: (N,). With them, `auto` holds out whole stretches of time.
        """
        self._learn(self._examples(X, y, groups, times))
        self._is_fitted = True
        return self

    def predict_distribution(self, X: ArrayLike) -> Any:
        """That of the target at each row of X, noise included."""
        check_is_fitted(self)
        return self._distribution(self._inputs(X))

    def beyond(self, X: ArrayLike) -> NDArray[np.bool_]:
        """(N,): the rows outside the training range of an input that matters, or of the times.

        Only `auto` learns such a range. Any other model finds no row beyond it.
        """
        check_is_fitted(self)
        inputs, (low, high) = self._inputs(X), self.range_
        return ((inputs < low) | (inputs > high)).any(axis=1)

    def state(self) -> dict[str, Any]:
        """All that the fit learned, as numbers, text and arrays."""
        check_is_fitted(self)
        learned = {name: value for name, value in vars(self).items() if name.endswith("_")}
        return learned | {name: learned[name].tolist() for name in NAMES & learned.keys()}

    def restore(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state | {name: np.array(state[name]) for name in NAMES & state.keys()})
        self.copula_ = Copula(*state["copula_"]) if state.get("copula_") else None
        self._is_fitted = True
        if "feature_names_in_" in state:  # until version 3, a GP was saved without its encoding
            self._encoding = Encoding.of_numbers(state["feature_names_in_"])

    def __sklearn_is_fitted__(self) -> bool:
        return self._is_fitted

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _learn(self, examples: Examples) -> None:
        raise NotImplementedError

    def _predict(self, X: Floats) -> Any:
        """For rows that have gaps only in columns where the training rows had some."""
        raise NotImplementedError

    def _takes_gaps(self) -> Floats | bool:
        """How far to leave each column's gaps to `_predict`: see `despite_gaps`."""
        return self.learned_gaps_

    def _coded(self, y: NDArray) -> NDArray:
        """The targets (N,) as `_learn` takes them."""
        raise NotImplementedError

    def _distribution(self, X: Floats) -> Any:
        return despite_gaps(self._predict, X, self.copula_, self._takes_gaps())

    def _examples(self, X: Any, y: Any, groups: Any = None, times: Any = None) -> Examples:
        """Checked, once any earlier fit is forgotten."""
        check_settings(self)
        self._is_fitted, self._encoding = False, Encoding.of_frame(X) if has_names(X) else None
        for name in [name for name in vars(self) if name.endswith("_")]:
            delattr(self, name)
        inputs = self._inputs(X, reset=True, ensure_min_samples=2)
        self.copula_, self.learned_gaps_, N = Copula.of(inputs), learned_gaps(inputs), len(inputs)
        targets = self._coded(as_column(as_array(y), N, "targets"))
        when = None if times is None else as_targets(times, N)
        # Each group is known by its first row, so that its name cannot change the folds.
        _, first, member = np.unique(as_groups(groups, N), return_index=True, return_inverse=True)
        return Examples(inputs, targets, first[member], when)

    def _inputs(self, X: Any, reset: bool = False, **checks: Any) -> Floats:
        """(N, D). A frame's columns are found by name, and an array's are the model's own."""
        checks |= {"dtype": np.float64, "ensure_all_finite": "allow-nan"}
        X = as_array(X) if hasattr(X, "detach") else X  # scikit-learn cannot read every tensor
        if not (encoding := self._encoding):
            return validate_data(self, X, reset=reset, **checks)
        if reset:
            validate_data(self, X, skip_check_array=True)  # for the frame's names and their count
        inputs = check_array(encoding.by_name(X), **checks)
        if inputs.shape[1] != encoding.width:
            raise InputError(
                f"X has {inputs.shape[1]} features, but {type(self).__name__} is expecting "
                f"{encoding.width}. Give a data frame with the columns that it was fitted to."
            )
        return inputs


@dataclass(eq=False, repr=False, kw_only=True)
class Regressor(RegressorMixin, TableModel):
    """Its distribution is a `GaussianMixture`, a `Warped` or a `Ranged`."""

    _classifier: ClassVar[type["Classifier"] | None] = None

    def as_classifier(self, n_classes: int | None = None) -> "Classifier":
        """The same model for class labels, unfitted."""
        if self._classifier is None:
            raise InputError(f"{type(self).__name__} is for regression alone. Use another model.")
        settings = self.get_params(deep=False)
        shared = {field.name for field in fields(self._classifier)}
        for field in (field for field in fields(self) if field.name not in shared):
            if settings.pop(field.name) not in (field.default, []):
                raise InputError(f"`{field.name}` is a setting of regression alone. Remove it.")
        return self._classifier(**settings, n_classes=n_classes)

    def predict(self, X: ArrayLike, return_std: bool = False) -> Any:
        """(N,) predictive means and, if asked for, standard deviations with the noise."""
        if not return_std:
            return np.concatenate([part.mean for part in self._in_parts(X)])
        return tuple(np.hstack([(part.mean, part.std) for part in self._in_parts(X)]))

    def predict_quantiles(self, X: ArrayLike, levels: ArrayLike) -> Floats:
        """(N, L) quantiles, at L `levels` between 0 and 1."""
        return np.concatenate([part.quantiles(levels) for part in self._in_parts(X)])

    def _in_parts(self, X: ArrayLike) -> Iterator[Any]:
        check_is_fitted(self)
        inputs = self._inputs(X)
        parts = np.array_split(inputs, 1 + len(inputs) // ROWS_AT_ONCE)
        return map(self._distribution, progress.each(parts, "predicting, part"))

    def _coded(self, y: NDArray) -> Floats:
        try:
            numbers = y.astype(np.float64)
        except ValueError:
            raise InputError("the targets are not numbers. For labels, use a classifier.") from None
        return as_targets(numbers, len(y))


@dataclass(eq=False, repr=False, kw_only=True)
class Classifier(ClassifierMixin, TableModel):
    """Its distribution is a `Categorical` over `classes_`.

    Args:
        n_classes: If given, the labels are 0 … K − 1, whether or not each is in the training rows.
    """

    n_classes: Count | None = None

    regressor_name: ClassVar[str]  # under which the same model is registered

    def predict_proba(self, X: ArrayLike) -> Floats:
        return self.predict_distribution(X).probs

    def predict(self, X: ArrayLike) -> NDArray:
        """(N,): the likeliest class."""
        likeliest = self.predict_distribution(X).log_probs.argmax(axis=1)
        return self.classes_[likeliest]

    def _coded(self, y: NDArray) -> NDArray:
        check_classification_targets(y)
        self.classes_, labels = np.unique(y, return_inverse=True)
        if self.n_classes:
            self.classes_, labels = np.arange(self.n_classes), y
        if len(self.classes_) < 2:
            raise InputError("the training rows have one class. Give rows of two or more.")
        return as_labels(labels, len(y), len(self.classes_))


def centres_and_units(columns: Floats) -> tuple[Floats, Floats]:
    """(D,) means and deviations of (N, D). A constant column's unit is about its own size."""
    # Dividing by a power of two is exact, and keeps the squares from overflowing or vanishing.
    sizes = np.ldexp(1.0, np.frexp(np.abs(columns).max(axis=0))[1] - 1)
    scaler = StandardScaler().fit(columns / sizes)
    return sizes * scaler.mean_, sizes * scaler.scale_

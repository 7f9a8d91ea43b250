"""What every calibrator shares. A new one writes `learn` and `recalibrate`."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, fields
from typing import Any, ClassVar, Self, cast

import numpy as np
from numpy.typing import ArrayLike

from calibrant.calibrators.label_models import LabelByLabel, LabelModel
from calibrant.calibrators.scores import as_label_scores, as_logits, as_scores, kind_of
from calibrant.errors import InputError, NumericalFailure, unknown
from calibrant.metrics.arguments import Weights, as_weights, classes_and_positions, effective_count
from calibrant.metrics.distributions import (
    Categorical,
    are_probabilities,
    as_array,
    as_column,
    as_groups,
    floor_under,
    with_floor,
)
from calibrant.metrics.multilabel import MultiLabel, has_several
from calibrant.numerics import Floats, Labels, in_parts
from calibrant.registry import register
from calibrant.settings import Recipe, Whole, check_settings

PREDICTED_AT_ONCE = 2**21  # logits


class Rows:
    """It unpacks as `logits, labels`. The weights sum to the number of rows that they are worth."""

    def __init__(
        self,
        logits: Floats,
        labels: Labels,
        weights: Weights = None,
        groups: ArrayLike | None = None,
    ) -> None:
        w = as_weights(weights, len(labels))
        self.logits, self.labels = logits, labels  # (N, K) and (N,)
        self.groups = as_groups(groups, len(labels))  # (N,)
        self.worth = effective_count(w)
        self.weights = w * (self.worth / len(w))  # (N,)

    def __iter__(self) -> Iterator[Any]:
        return iter((self.logits, self.labels))

    def take(self, rows: np.ndarray | slice) -> "Rows":
        return Rows(self.logits[rows], self.labels[rows], self.weights[rows], self.groups[rows])


@dataclass(kw_only=True)
class Calibrator(ABC):
    """Settings are dataclass fields. What a fit learns ends in "_", as in scikit-learn.

    Args:
        masks: Whether a logit of −inf rules its class out. If not, it stands for a probability
            that was rounded to 0. Either way `learn` and `recalibrate` see finite logits.
    """

    recipe: Recipe = "tuned"
    seed: Whole = 0
    device: str = "cpu"
    masks: bool = True

    takes_weights: ClassVar[bool] = False  # whether `learn` heeds the rows' `weights`
    kind_ = cast(Any, "logits")  # the `Kind` of the scores that it was fitted to
    diverged_ = False  # whether the fit ran towards infinite weights
    of_labels = cast(LabelModel | None, None)  # the fit, if it was to several labels to a row

    @abstractmethod
    def learn(self, held_out: Rows, train: Rows | None) -> None:
        """Fit to checked copies of the arguments of `fit`."""

    @abstractmethod
    def recalibrate(self, logits: Floats) -> Floats:
        """New logits (N, K) for old ones. They need not be normalised."""

    def label_model(self) -> LabelModel:
        """The unfitted model for several labels to a row."""
        return LabelByLabel(self)

    def state(self) -> dict[str, Any]:
        """What to save of a fit: numbers, text and arrays, or lists and dictionaries of them."""
        beside = ("kind_", "classes_")  # which a saved file has for every calibrator
        return {k: value for k, value in vars(self).items() if k.endswith("_") and k not in beside}

    def restore(self, state: dict[str, Any]) -> None:
        """The reverse of `state`."""
        vars(self).update(state)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The settings. With `set_params`, it lets scikit-learn clone and tune a calibrator."""
        return {field.name: getattr(self, field.name) for field in fields(self) if field.init}

    def set_params(self, **settings: Any) -> Self:
        if strangers := settings.keys() - self.get_params().keys():
            raise unknown("setting", min(strangers), self.get_params())
        vars(self).update(settings)
        return self

    def fit(
        self,
        logits: ArrayLike,
        labels: ArrayLike,
        *,
        train: tuple[ArrayLike, ArrayLike] | None = None,
        groups: ArrayLike | None = None,
        sample_weight: Weights = None,
        classes: ArrayLike | None = None,
    ) -> Self:
        """Fit to `logits` (N, K) and `labels` (N,) of rows that the network was not trained on.

        Probabilities do in place of logits. For two classes, so do the second's scores (N,).
        With several labels to a row, `labels` are (N, K) of 0 and 1, and each score is a sigmoid's.

        Args:
            train: The network's own training logits and labels, which some recipes use.
            groups: (N,) of rows that are alike. `gpcal` counts them for less, and a method that
                holds rows out keeps each group whole.
            classes: (K,) labels of the columns, if not 0 … K − 1 or the labels in sorted order.
        """
        if isinstance(logits, MultiLabel) or has_several(as_array(labels)):
            return self.fit_labels(logits, labels, groups, sample_weight, classes)
        self._begin(sample_weight)
        scores = as_scores(logits)
        self.kind_ = kind_of(scores)
        z = as_logits(scores, self.kind_)
        self.classes_, y = classes_and_positions(z, labels, classes)
        units, w = as_groups(groups, len(y)), as_weights(sample_weight, len(y))
        if not w.all():
            z, y, units, w = z[w > 0], y[w > 0], units[w > 0], w[w > 0]
        masks = self.masks and self.kind_ == "logits"
        self.masks_ = masks and not np.isneginf(z[np.arange(len(y)), y]).any()
        self.floor_ = floor_under(z, self.masks_)
        if masks and not self.masks_:
            warnings.warn(
                "Some labels have a logit of -inf, so -inf is taken for a tiny probability, not "
                "for a class that is ruled out.",
                stacklevel=2,
            )
        own = self._training_rows(*train, z.shape[1]) if train else None
        self.learn(Rows(self._finite(z, logits), y.copy(), w, units), own)
        self.n_classes_ = z.shape[1]
        return self

    def fit_labels(
        self,
        scores: ArrayLike | MultiLabel,
        labels: ArrayLike,
        groups: ArrayLike | None = None,
        sample_weight: Weights = None,
        classes: ArrayLike | None = None,
    ) -> Self:
        """As `fit`, for several labels to a row even if these rows happen to have one each."""
        self._begin(sample_weight)
        given, self.kind_ = as_label_scores(scores, "probs")
        y, model = given.checked(labels), self.label_model()
        (N, L), w = y.shape, as_weights(sample_weight, len(y))
        self.classes_ = (
            np.arange(L) if classes is None else as_column(as_array(classes), L, "names")
        )
        rows = np.flatnonzero(w)
        weights = None if sample_weight is None else w[rows]
        units = None if groups is None else as_groups(groups, N)[rows]
        model.learn(given.log_odds[rows], y[rows], weights, units)
        self.of_labels, self.n_classes_ = model, L
        return self

    def predict_labels(self, scores: ArrayLike | MultiLabel) -> MultiLabel:
        """After a fit to several labels."""
        x = as_label_scores(scores, self.kind_)[0].log_odds
        if self.of_labels is None or x.shape[1] != self.n_classes_:
            raise InputError(f"it was not fitted to {x.shape[1]} labels. Give scores of one model.")
        return MultiLabel(self.of_labels.recalibrate(x))

    def predict_log_proba(self, logits: ArrayLike) -> Floats:
        """(N, K) log-probabilities, which stay finite where probabilities would round to 0."""
        if self.of_labels:
            return self.predict_labels(logits).log_probs
        if not hasattr(self, "n_classes_"):
            raise InputError(f"this {type(self).__name__} is not fitted. Call fit first.")
        z = self._logits(logits, self.n_classes_)
        return in_parts(self._log_proba, z, PREDICTED_AT_ONCE)

    def predict_proba(self, logits: ArrayLike) -> Floats:
        """(N, K) probabilities."""
        return np.exp(self.predict_log_proba(logits))

    def _begin(self, sample_weight: Weights) -> None:
        check_settings(self)
        if sample_weight is not None and not self.takes_weights:
            raise InputError(
                f"{type(self).__name__} cannot weigh rows. Use another method, or give no weights."
            )
        for name in ("n_classes_", "of_labels"):  # so that a refit that fails leaves it unfitted
            vars(self).pop(name, None)

    def _logits(self, given: ArrayLike, classes: int) -> Floats:
        scores = as_scores(given)
        if self.kind_ == "logits" and are_probabilities(scores):
            raise InputError(
                f"these are probabilities, but this {type(self).__name__} was fitted to logits. "
                "Give logits, or fit it to probabilities."
            )
        return as_logits(scores, self.kind_, classes)

    def _training_rows(self, logits: ArrayLike, labels: ArrayLike, classes: int) -> Rows:
        z = self._logits(logits, classes)
        y = classes_and_positions(z, labels, self.classes_)[1]
        return Rows(self._finite(z, logits), y.copy())

    def _log_proba(self, z: Floats) -> Floats:
        scores = self.recalibrate(with_floor(z, self.floor_))
        if self.masks_:
            scores = np.where(np.isneginf(z), -np.inf, scores)
        if not np.isfinite(scores.max(axis=1)).all():
            raise NumericalFailure("the calibrated logits are not finite")
        return Categorical.from_logits(scores).log_probs

    def _finite(self, z: Floats, given: ArrayLike) -> Floats:
        """A copy without −inf. Converting what was `given` to `z` may have made one already."""
        is_copy = isinstance(given, np.ndarray) and given.dtype != z.dtype
        return z if is_copy and z.min() > -np.inf else with_floor(z, self.floor_)


@register("calibrator", "uncalibrated", family="reference")
class Uncalibrated(Calibrator):
    """softmax(z): the network as it is."""

    takes_weights = True

    def learn(self, held_out: Rows, train: Rows | None) -> None:
        self.masks_ = True  # a zero stays a zero, whatever it stands for

    def recalibrate(self, logits: Floats) -> Floats:
        return logits

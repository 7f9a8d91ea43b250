"""`auto`: several models, stacked by how they do on rows that they were not fitted to."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from calibrant.errors import InputError
from calibrant.estimators import Classifier, Examples, TableModel
from calibrant.metrics import Categorical, GaussianMixture, Ranged
from calibrant.numerics import Floats
from calibrant.registry import register
from calibrant.regression.base import StandardisedRegressor
from calibrant.regression.former import Former
from calibrant.regression.stack.classes import ClassStack
from calibrant.regression.stack.drift import Drift, stretches
from calibrant.regression.stack.linear import Linear
from calibrant.regression.stack.members import fitted_members
from calibrant.regression.stack.numbers import MOST_WEIGHED, NumberStack, Target
from calibrant.regression.stack.parts import Rows, packed, unpacked
from calibrant.regression.stack.reach import Reach, importances
from calibrant.regression.stack.scales import Inputs, Warp
from calibrant.settings import Count, NamedModel, Whole

FEWEST_TIMES, STRETCHES = 10, 20  # different times that make a series, and its held-out parts
MATTERS = 0.02  # an input's least share of what the predictions vary by
MARGIN = 0.01  # of its range, by which a row must be beyond it to count
OFFSETS, MOST_ZEROS = (2, 0.5, 0.03), 0.05  # of log(y + offset), in medians; and a share of y


@dataclass(eq=False, repr=False, kw_only=True)
class Auto(TableModel):
    """Linear models, trees, a GP and perhaps networks. Each predicts rows that it has not seen.

    Args:
        members: Registered models, each a name or a name with settings, in place of the usual ones.
        epochs: The most rounds, passes or trees of each member.
        dates: Input columns, counted from 0, of days since 1970. By default, a table's dates.
        timeless: Whether the rows are no series, though they have one column of dates.

    Attributes:
        shares_: Each member's weight.
        importances_: (D,): each input's share of what the predictions vary by.
        held_out_: Its scores and the constant's, on rows that the members were not fitted to.
    """

    members: Sequence[NamedModel] = ()
    epochs: Count | None = None
    dates: Sequence[Whole] = ()
    timeless: bool = False

    _former = None  # what predicts in place of `stack_`, if it was saved before there was one

    def state(self) -> dict[str, Any]:
        return packed(super().state())

    def restore(self, state: dict[str, Any]) -> None:
        super().restore(unpacked(state))
        self._former = Former(self) if "fits_" in state else None

    def _rows(self, examples: Examples, Y: Floats) -> Rows:
        """If the rows have times, whole stretches of those are held out."""
        X, _, groups, times = examples
        self._former, dates = None, self.dates or (self._encoding.dates if self._encoding else ())
        if max(dates, default=0) >= X.shape[1]:
            raise InputError(f"dates: the columns count from 0 to {X.shape[1] - 1}.")
        if len(X) < 4 or len(np.unique(groups)) < 2:
            raise InputError(
                "too few rows or groups are left for auto to hold some out. Give more."
            )
        self.clock_ = None if self.timeless else _clock(X, times, dates)
        self.inputs_ = Inputs.of(X, dates, self.clock_ if Y.shape[1] == 1 else None)
        times = times if self.clock_ is None else self._times(X)
        if times is not None and np.ptp(times) and len(np.unique(groups)) == len(X):
            groups = stretches(times, STRETCHES)
        return Rows(self.inputs_(X), Y, groups, self.seed, self.epochs)

    def _times(self, X: Floats) -> Floats:
        return self.inputs_.filled(X)[:, self.clock_]

    def _describe(self, X: Floats, fitted: Rows, of_time: float = 0.0) -> None:
        """From the held-out predictions as Y, and the share of their variance that is drift."""
        self.shares_ = dict(zip(self.stack_.members, self.stack_.credits.tolist(), strict=True))
        self.importances_ = np.bincount(self.inputs_.origins, importances(fitted)) * (1 - of_time)
        matters = self.importances_ >= min(MATTERS, self.importances_.max())
        known = self.inputs_.filled(X)
        margins = np.where(matters, MARGIN * np.ptp(known, axis=0), np.inf)
        if self.clock_ is not None:
            self.importances_[self.clock_] += of_time
            margins[self.clock_] = 0
        self.range_ = np.array([known.min(axis=0) - margins, known.max(axis=0) + margins])


@dataclass(eq=False, repr=False, kw_only=True)
class AutoClassifier(Auto, Classifier):
    """Logistic regression, a forest, boosted trees and a GP, whose probabilities are pooled."""

    regressor_name: ClassVar[str] = "auto"

    def _learn(self, examples: Examples) -> None:
        rows = self._rows(examples, np.eye(len(self.classes_))[examples.y])
        self.stack_, log_p = ClassStack.fitted(fitted_members(rows, self.members), rows.Y)
        self.edges_ = np.array([rows.x.min(axis=0), rows.x.max(axis=0)])
        self._describe(examples.X, rows._replace(Y=np.exp(log_p)))
        rates = np.broadcast_to(np.log(rows.Y.sum(axis=0) + 1), log_p.shape)
        self.held_out_ = {
            name: _scores(Categorical.from_logits(each), examples.y)
            for name, each in {"auto": log_p, "constant": rates}.items()
        }

    def _predict(self, X: Floats) -> Any:
        if self._former:
            return self._former(X)
        return Categorical.from_logits(self.stack_(self.inputs_(X).clip(*self.edges_)))

    def _takes_gaps(self) -> Floats | bool:
        return bool(self._former) or super()._takes_gaps()


@register("gp", "auto", family="auto", title="A stack of the models that suit the table")
@dataclass(eq=False, repr=False, kw_only=True)
class AutoRegressor(Auto, StandardisedRegressor):
    """Linear models, trees, a GP and perhaps networks, with a spread learned from their errors.

    If no target is negative, or all are whole numbers, its distribution is a `Ranged`.
    """

    _classifier = AutoClassifier

    def _coded(self, y: NDArray) -> Floats:
        super()._coded(y)
        targets = y.astype(np.float64)
        self.is_never_negative_ = bool(targets.min() >= 0)
        self.is_whole_ = bool((targets == targets.round()).all() and abs(targets).max() < 2**40)
        return targets

    def _learn(self, examples: Examples) -> None:
        X, targets, unit = examples.X, examples.y, self.target_unit_
        y, is_zero = (
            (targets - self.target_centre_) / unit,
            self.is_never_negative_ & (targets == 0),
        )
        rows = self._rows(examples, y[:, None])
        warp = self._warp(rows, is_zero)
        t, drift, self.drift_ = warp(y), np.zeros(len(y)), None
        if self.clock_ is not None:
            times = self._times(X)
            for _ in range(2):  # since a drift also misleads the fit of the other inputs
                _, guess = Linear.fitted(rows._replace(Y=(t - drift)[:, None]), bends=True)
                self.drift_ = Drift.fitted(times, t - guess.centre[:, 0])
                drift = self.drift_(times)[0]
        rows = rows._replace(Y=(t - drift)[:, None])

        def log_likelihood(found: GaussianMixture, some: NDArray) -> Floats:
            return self._in_units(found).log_density(targets[some])

        self.stack_, centre, held_out = NumberStack.fitted(
            fitted_members(rows, self.members), rows, warp, drift,
            Target(y, is_zero, self.is_whole_ / unit, log_likelihood),
            units=len(np.unique(examples.groups)),
        )  # fmt: skip
        fitted = rows._replace(Y=(centre - drift)[:, None])
        self.reach_ = Reach.fitted(fitted)
        self._describe(X, fitted, drift.var() / (drift.var() + fitted.Y.var() + 1e-12))
        truth = targets[rows.sample(MOST_WEIGHED)]
        ones = np.ones((len(truth), 1))
        constant = GaussianMixture(ones, self.target_centre_ * ones, unit * ones)
        self.held_out_ = {
            "auto": _scores(self._in_units(held_out), truth),
            "constant": _scores(constant, truth),
        }

    def _warp(self, rows: Rows, is_zero: NDArray) -> Warp:
        """A logarithm, if that makes the errors of an additive model likelier."""
        y, zero = rows.Y[:, 0], -self.target_centre_ / self.target_unit_
        if not self.is_never_negative_ or is_zero.mean() > MOST_ZEROS or not np.ptp(y):
            return Warp.of(y)

        def loss(warp: Warp) -> float:
            _, guess = Linear.fitted(rows._replace(Y=(t := warp(y)[:, None])), bends=True)
            slopes = (warp(y + 1e-6) - t[:, 0]) / 1e-6
            return np.log(np.abs(t - guess.centre).mean() + 1e-9) - np.log(slopes).mean()

        offsets = np.multiply(OFFSETS, np.median(y - zero).clip(1e-6)) - zero
        return min([Warp.of(y), *(Warp.of(y, offset) for offset in offsets)], key=loss)

    def _predict(self, X: Floats) -> Any:
        """The members predict at the nearest edge of their rows. What lies beyond is added."""
        if self._former:
            return self._former(X)
        x, warp, drift = self.inputs_(X), self.stack_.warp, np.zeros(len(X))
        shift, doubt = self.reach_(x)
        if self.drift_:
            times = self._times(X)
            drift = self.drift_(times.clip(*self.range_[:, self.clock_]))[0]
            later, deviation = self.drift_(times)
            shift, doubt = shift + later - drift, np.hypot(doubt, deviation)
        centre, found = self.stack_(x.clip(self.reach_.low, self.reach_.high), drift)
        doubt = warp.gaussians(centre + shift, doubt)[1]
        shift = warp.inverse(centre + shift) - warp.inverse(centre)
        return GaussianMixture(
            found.weights, found.means + shift[:, None], np.hypot(found.scales, doubt[:, None])
        )

    def _in_units(self, found: GaussianMixture) -> Any:
        found = super()._in_units(found)
        if self._former or not (self.is_never_negative_ or self.is_whole_):
            return found
        width = (2 * np.pi) ** 0.5 * self.least_scale_ * self.target_unit_
        return Ranged(found, 0.0 if self.is_never_negative_ else -np.inf, self.is_whole_, width)

    def _takes_gaps(self) -> Floats | bool:
        return bool(self._former) or super()._takes_gaps()


def _scores(found: Any, y: NDArray) -> dict[str, float]:
    """Not by the registered metrics, or an edit to one of those would outdate every fit."""
    nll = float(-found.log_density(y).mean())
    if isinstance(found, Categorical):
        return {"nll": nll, "accuracy": float(np.mean(found.log_probs.argmax(axis=1) == y))}
    low, high = found.quantiles([0.025, 0.975]).T
    return {"nll": nll, "coverage": float(np.mean((low <= y) & (y <= high)))}


def _clock(X: Floats, times: Floats | None, dates: Sequence[int]) -> int | None:
    """The column that makes the rows a series: that of their `times`, or else the only dates."""
    found = dates if times is None else np.flatnonzero((times == X.T).all(axis=1))[:1]
    if len(found) != 1 or len(np.unique(X[:, found[0]])) < FEWEST_TIMES:
        return None
    return int(found[0])

"""`auto`: several models, mixed by how they do on held-out training rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray
from scipy.special import logsumexp

from calibrant import registry
from calibrant.data.splits import Indices
from calibrant.errors import InputError, NumericalFailure
from calibrant.estimators import Classifier, Examples, TableModel
from calibrant.metrics import Categorical, GaussianMixture
from calibrant.numerics import Floats
from calibrant.numerics.folds import folds
from calibrant.registry import register
from calibrant.regression.base import StandardisedRegressor
from calibrant.regression.pooling import Pool, shares_of_classifiers
from calibrant.runtime.progress import logger
from calibrant.settings import Count, Named, NamedModel, split_name

FOLDS = 6
ENOUGH_HELD_OUT = 500  # rows. Folds are held out in turn until they have so many.
LEAST_SHARE = 0.02  # below which a member is not worth fitting again
SMALL = 2500  # rows, up to which a GP can afford many inducing points


@dataclass(eq=False, repr=False, kw_only=True)
class Auto(TableModel):
    """Each member predicts held-out rows. Those that earn a share are then fitted to all the rows.

    Args:
        members: Registered models, each a name or a name with settings, in place of the usual ones.
        epochs: A limit for each member that takes one.
    """

    members: Sequence[NamedModel] = ()
    epochs: Count | None = None

    def state(self) -> dict[str, Any]:
        return super().state() | {"fits_": [fit.state() for fit in self.fits_]}

    def restore(self, state: dict[str, Any]) -> None:
        super().restore(state)
        self.fits_: list[Any] = list(map(self._unfitted, self.members_))
        for fit, own in zip(self.fits_, state["fits_"], strict=True):
            fit.restore(own)

    def _usual_members(self, rows: int) -> list[Named]:
        raise NotImplementedError

    def _weigh(self, held_out: list[list[Any]], y: NDArray) -> Floats:
        """Learn to combine `members_`, from each one's prediction of each fold. Gives shares."""
        raise NotImplementedError

    def _unfitted(self, member: Named) -> Any:
        model = registry.create("gp", member)
        ours = {"seed": self.seed} | ({"epochs": self.epochs} if self.epochs else {})
        return model.set_params(**{k: v for k, v in ours.items() if k in model.get_params()})

    def _learn(self, examples: Examples) -> None:
        parts, rows = _held_out(examples, self.seed), np.arange(len(examples.y))
        self.members_, held_out = [], []
        for member in self.members or self._usual_members(len(rows)):
            logger.info("  auto: trying %s", _label(member))
            try:
                fits = (self._fitted(member, examples.take(np.delete(rows, p))) for p in parts)
                both = zip(fits, parts, strict=True)
                held_out.append([fit.predict_distribution(examples.X[p]) for fit, p in both])
                self.members_.append(member)
            except NumericalFailure as failure:
                logger.info("  auto: it broke down: %s", failure)
        if not held_out:
            raise NumericalFailure("every member of auto broke down")
        y = examples.y[np.concatenate(parts)]
        kept = np.flatnonzero(self._weigh(held_out, y) >= min(LEAST_SHARE, 1 / len(held_out)))
        self.members_ = [self.members_[m] for m in kept]
        shares = self._weigh([held_out[m] for m in kept], y)
        self.shares_ = dict(zip(map(_label, self.members_), shares.tolist(), strict=True))
        logger.info("  auto: %s", ", ".join(f"{s:.0%} {m}" for m, s in self.shares_.items()))
        self.fits_ = [self._fitted(member, examples) for member in self.members_]

    def _fitted(self, member: Named, examples: Examples) -> Any:
        is_grouped = 1 < len(np.unique(examples.groups)) < len(examples.y)
        return self._unfitted(member).fit(
            examples.X, examples.y, examples.groups if is_grouped else None
        )

    def _takes_gaps(self) -> bool:
        return True  # since each member deals with them


@dataclass(eq=False, repr=False, kw_only=True)
class AutoClassifier(Auto, Classifier):
    """The mixture of GP classifiers with the least NLL on held-out rows."""

    regressor_name: ClassVar[str] = "auto"

    def _usual_members(self, rows: int) -> list[Named]:
        return ["constant", "svgp", "tgp"]

    def _unfitted(self, member: Named) -> Any:
        return super()._unfitted(member).as_classifier(n_classes=len(self.classes_))

    def _weigh(self, held_out: list[list[Categorical]], y: NDArray) -> Floats:
        log_probs = [np.concatenate([part.log_probs for part in parts]) for parts in held_out]
        return shares_of_classifiers(np.array(log_probs)[:, np.arange(len(y)), y].T)

    def _predict(self, X: Floats) -> Categorical:
        log_probs = [fit.predict_distribution(X).log_probs for fit in self.fits_]
        shares = np.array([*self.shares_.values()])[:, None, None]
        return Categorical.from_logits(logsumexp(log_probs, axis=0, b=shares))


@register("gp", "auto", family="auto", title="A mixture of the models that suit the table")
@dataclass(eq=False, repr=False, kw_only=True)
class AutoRegressor(Auto, StandardisedRegressor):
    """A GP, boosted trees and mixture-density networks, mixed to suit held-out training rows."""

    _classifier = AutoClassifier

    def _usual_members(self, rows: int) -> list[Named]:
        dense = {"name": "svgp", "kernel": "matern52", "inducing": 256, "epochs": 60}
        return [dense if rows <= SMALL else "svgp", "boosting", "mdn", {"name": "mdn", "waves": 0}]

    def _weigh(self, held_out: list[list[GaussianMixture]], y: NDArray) -> Floats:
        self.pool_ = Pool.fitted(list(map(_end_to_end, held_out)), self.least_scale_, y)
        return self.pool_.shares

    def _predict(self, X: Floats) -> GaussianMixture:
        pool = Pool(*self.pool_)  # a list, if it was loaded
        return pool([fit.predict_distribution(X) for fit in self.fits_], self.least_scale_)


def _held_out(examples: Examples, seed: int) -> list[Indices]:
    """Some folds or, if the rows have times, the latest rows alone."""
    if examples.times is not None:
        return [examples.times.argsort(kind="stable")[-1 - len(examples.y) // FOLDS :]]
    parts = folds(examples.groups, FOLDS, seed)
    if len(parts) < 2 or len(examples.y) < 4:
        raise InputError("too few rows or groups are left for auto to hold some out. Give more.")
    return parts[: 1 + np.searchsorted(np.cumsum(list(map(len, parts))), ENOUGH_HELD_OUT)]


def _end_to_end(parts: list[GaussianMixture]) -> GaussianMixture:
    """Each is padded to the most components, by repeating its last with no weight."""
    if not isinstance(parts[0], GaussianMixture):
        raise InputError(
            "auto cannot mix a model that warps its targets. Remove it from `members`."
        )
    most = max(part.weights.shape[1] for part in parts)

    def joined(name: str, mode: Any) -> Floats:
        arrays = [getattr(part, name) for part in parts]
        return np.vstack([np.pad(a, [(0, 0), (0, most - a.shape[1])], mode) for a in arrays])

    return GaussianMixture(
        joined("weights", "constant"), joined("means", "edge"), joined("scales", "edge")
    )


def _label(member: Named) -> str:
    name, settings = split_name(member)
    given = ", ".join(f"{key}={value}" for key, value in settings.items())
    return f"{name}({given})" if given else name

"""The contract of a calibrator."""

from dataclasses import fields
from functools import cached_property

import numpy as np

from calibrant.calibrators import Calibrator
from calibrant.contracts.base import Contract, Remark, clause
from calibrant.contracts.checks import (
    case,
    reloaded,
    require,
    require_same,
    require_shape,
    require_type,
)
from calibrant.contracts.samples import overconfident
from calibrant.errors import NumericalFailure
from calibrant.metrics.distributions import on_simplex
from calibrant.numerics import Floats

Z, Y = overconfident(200)
FEW_Z, FEW_Y = overconfident(60, seed=1)
AWKWARD = {
    "two rows": (FEW_Z[:2], FEW_Y[:2]),
    "five rows of two classes": (FEW_Z[:5, :2], FEW_Y[:5] % 2),
    "more classes than rows": overconfident(6, classes=12),
    "a class that no row has": (FEW_Z, FEW_Y % 3),
    "labels of one class": (FEW_Z, 0 * FEW_Y),
    "a network that is always right": (FEW_Z, FEW_Z.argmax(1)),
    "a network that is always wrong": (FEW_Z, FEW_Z.argmin(1)),
    "constant logits": (0 * FEW_Z, FEW_Y),
    "duplicated columns": (FEW_Z[:, [0, 0, 1, 1]], FEW_Y),
    "huge logits": (1e4 * FEW_Z, FEW_Y),
    "tiny logits": (1e-6 * FEW_Z, FEW_Y),
    "float16 logits": (FEW_Z.astype(np.float16), FEW_Y),
    "a mask written as -1e9": (np.c_[FEW_Z, np.full(60, -1e9)], FEW_Y),
    "probabilities of 0 and 1": (np.where(FEW_Z.max(1)[:, None] == FEW_Z, 0, -np.inf), FEW_Y),
}


class CalibratorContract(Contract):
    # So brief a fit is no good, and is not to fail for that.
    brief = {"epochs": 3, "stages": [(3, 0.01)], "draws": 10, "max_accuracy_loss": 1}

    @cached_property
    def fitted(self) -> Calibrator:
        return self.method().fit(Z.copy(), Y.copy())

    @clause(
        "it is a Calibrator",
        "Subclass calibrant.calibrators.Calibrator, and write `learn` and `recalibrate`.",
        essential=True,
    )
    def is_a_calibrator(self) -> None:
        require_type(self.method(), Calibrator)

    @clause(
        "it fits, and its rows sum to one",
        "Return finite logits of shape (rows, classes) from `recalibrate`. `fit` and "
        "`predict_proba` are best inherited.",
        essential=True,
    )
    def gives_probabilities(self) -> None:
        _require_probabilities(self.fitted, FEW_Z)

    @clause("`recalibrate` gives logits", "Return their logarithm, since a softmax follows.")
    def gives_logits(self) -> None:
        require(not on_simplex(self.fitted.recalibrate(Z.copy())).all(), "it gave probabilities")

    @clause(
        "a seed repeats, whatever was fitted before",
        "Draw from numpy.random.default_rng(self.seed), and start afresh in `learn`.",
    )
    def repeats(self) -> None:
        again = self.method().fit(FEW_Z.copy(), FEW_Y.copy()).fit(Z.copy(), Y.copy())
        first, second = (fit.predict_proba(Z.copy()) for fit in (self.fitted, again))
        require_same(first, second, "on a second fit, the probabilities")

    @clause("its inputs stay unchanged", "Work on a copy: write z = z / t, and not z /= t.")
    def leaves_inputs(self) -> None:
        z, y = FEW_Z.copy(), FEW_Y.copy()
        self.method().fit(z, y).predict_proba(z)
        require_same(np.c_[z, y], np.c_[FEW_Z, FEW_Y], "the caller's logits or labels")

    @clause(
        "a row's prediction does not depend on its batch",
        "Compute statistics of the rows in `learn`, and use the same draws for every row.",
    )
    def is_row_wise(self) -> None:
        together = self.fitted.predict_proba(Z.copy())
        for rows in (slice(7, 8), slice(None, None, -3)):
            apart = self.fitted.predict_proba(Z[rows].copy())
            require_same(apart, together[rows], "among other rows, the probabilities", 1e-6)

    @clause(
        "two classes and one row work",
        "Take the number of classes from the logits, and keep both axes: avoid squeeze().",
    )
    def takes_two_classes(self) -> None:
        z, y = overconfident(60, classes=2)
        _require_probabilities(self.method().fit(z, y), z[:1])

    @clause(
        "it takes all that a study may pass",
        "Declare settings as fields under @dataclass(kw_only=True), with no `__init__`. Allow "
        "for either `recipe`, and for a `train` that is None or not.",
    )
    def takes_options(self) -> None:
        with case("the thesis recipe, masks=False and the network's training rows"):
            calibrator = self.method(recipe="thesis", masks=False)
            calibrator.fit(FEW_Z.copy(), FEW_Y.copy(), train=overconfident(80, seed=2))
            _require_probabilities(calibrator, FEW_Z)

    @clause(
        "awkward rows give probabilities",
        "Allow for such rows. If they cannot be fitted, raise calibrant.errors.NumericalFailure, "
        "which a study records as a failed run.",
    )
    def takes_awkward_rows(self) -> None:
        declined = []
        for description, (z, y) in AWKWARD.items():
            with case(description):
                try:
                    calibrator = self.method().fit(z.copy(), y.copy())
                    for rows in (z, z[:1]):
                        _require_probabilities(calibrator, rows)
                except NumericalFailure:
                    declined.append(description)
        if declined:
            raise Remark(f"it raised NumericalFailure for {'; '.join(declined)}")

    @clause(
        "it can be saved and loaded",
        "Keep settings in dataclass fields, and what is learned as numbers or arrays in "
        "attributes that end in '_'. For anything else, override `state` and `restore`.",
    )
    def is_saved(self) -> None:
        lost = self.choice.settings.keys() - {field.name for field in fields(self.fitted)}
        require(not lost, f"these settings would not be saved: {', '.join(sorted(lost))}")
        loaded = reloaded(self.fitted)
        first, second = (fit.predict_log_proba(Z.copy()) for fit in (self.fitted, loaded))
        require_same(first, second, "once loaded, the log-probabilities")


def _require_probabilities(calibrator: Calibrator, logits: Floats) -> None:
    p = calibrator.predict_proba(logits.copy())
    require_shape(p, logits.shape)
    sums = p.sum(axis=1)
    require(np.allclose(sums, 1), f"its rows sum to between {sums.min():.4g} and {sums.max():.4g}")

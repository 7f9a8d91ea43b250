"""The decisions that `apply` is asked for, as the columns that it adds and what it says of them."""

import json
from collections.abc import Sequence
from itertools import compress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from calibrant.data.costs import read_costs
from calibrant.data.formats.sheet import some
from calibrant.data.labels import positions_by_name
from calibrant.data.logits.rows import numbered
from calibrant.decisions import Decider, best_actions, thresholds
from calibrant.decisions.priors import as_prior
from calibrant.decisions.targets import Target
from calibrant.errors import InputError, refuse_options, unknown, warn, within
from calibrant.numerics import Floats
from calibrant.numerics.conformal import fewest_units
from calibrant.runtime.progress import logger
from calibrant.runtime.text import one_line
from calibrant.store.models import SavedCalibrator

Classes = tuple[str, ...]
ESTIMATE = "estimate"


class DecisionOptions(NamedTuple):
    costs: Path | None = None
    coverage: float | None = None
    per_class: bool = False
    prior: str | None = None
    target: Target | None = None
    positive: str | None = None

    def decide(
        self, saved: SavedCalibrator, name: str, logits: Floats, classes: Classes
    ) -> tuple[Floats, dict[str, Any]]:
        """The probabilities (N, K) under any new prior, and the columns of decisions."""
        if saved.calibrator.of_labels:
            asked = {"costs": self.costs, "coverage": self.coverage, "prior": self.prior}
            refuse_options(f"{name} is for several labels, and", positive=self.positive, **asked)
        with within(name):
            columns = self._flags(saved.require_decider(), logits, classes) if self.target else {}
        costs = self.costs and read_costs(self.costs, classes)
        if self.prior or self.coverage is not None:
            with within(name):
                decider = saved.require_decider()
            prior = self._prior(decider, logits, classes) if self.prior else None
            probs, _, _, sets = decider.decide(
                logits, prior=prior, coverage=self.coverage, by_class=self.per_class
            )
            if sets is not None:
                self._describe_sets(decider, sets, classes)
                listed = (list(compress(classes, row)) for row in sets)
                columns["set"] = [json.dumps(each, ensure_ascii=False) for each in listed]
        else:
            probs = saved.calibrator.predict_proba(logits)
        if costs:
            losses, actions = costs
            columns = {"action": [actions[a] for a in best_actions(probs, losses)]} | columns
            if len(classes) == 2:
                logger.info(one_line(_rule(losses, actions, classes[1])))
        return probs, columns

    def _flags(self, decider: Decider, logits: Floats, classes: Classes) -> dict[str, Any]:
        """The column `decision`, or one for each label that a threshold serves."""
        assert self.target
        if self.prior and self.target.precision:
            raise InputError(
                "a precision holds only at the calibration rows' class shares. Remove --prior, or "
                "fit to rows of the new shares."
            )
        positive: int | None = 1
        if self.positive is not None:
            positive = positions_by_name([self.positive], classes)[self.positive]
        if positive is None:
            raise unknown("class", self.positive, classes)
        flags, cuts = decider.flag(logits, **vars(self.target), positive=positive)
        promise = (
            f"With {100 * self.target.confidence:g}% confidence, that has at least {self.target} "
            "on rows like the calibration rows."
        )
        if not decider.calibrator.of_labels:
            yes, no = classes[positive], classes[1 - positive]
            rule = (
                f"The decision is {yes} if the model's own, uncalibrated probability of {yes} is "
                f"at least {_probability(cuts[0])}, which {flags.mean():.1%} of these rows reach."
            )
            logger.info("%s %s", one_line(rule), promise)
            decided = np.where(flags[:, 0], yes, no)
            return {"decision": decided.astype(int) if classes == numbered(2) else decided}
        served = np.flatnonzero(~np.isnan(cuts))
        rules = one_line(some([f"{_probability(cuts[k])} for {classes[k]}" for k in served]))
        rule = f"A label is present if its uncalibrated probability is at least {rules}."
        logger.info("%s %s The confidence is for each label alone.", rule, promise)
        if lacking := list(compress(classes, np.isnan(cuts))):
            warn(
                f"No threshold can promise that for {len(lacking)} of the labels, which get no "
                f"decision: {one_line(some(lacking))}. A label needs {self.target.fewest} "
                "positives among the calibration rows, or more if the model is weak."
            )
        return {f"decision_{classes[k]}": flags[:, k].astype(int) for k in served}

    def _prior(self, decider: Decider, logits: Floats, classes: Classes) -> Floats:
        """The classes' new shares. It prints those that change most."""
        old, intervals = decider.shares, [""] * len(classes)
        if self.prior == ESTIMATE:
            new, *ends = decider.estimate_prior(logits)
            intervals = [f" (95%: {a:.3f} to {b:.3f})" for a, b in zip(*ends, strict=True)]
        else:
            new = self._given_prior(classes)
        most = np.sort(np.argsort(-np.abs(new - old), kind="stable")[:10])
        changes = (f"{classes[k]} {old[k]:.3f} → {new[k]:.3f}{intervals[k]}" for k in most)
        logger.info("Class shares: %s", one_line(", ".join(changes)))
        if self.prior == ESTIMATE and np.allclose(new, old):
            logger.info("These rows cannot show a shift, so the shares stay as they were.")
        return new

    def _given_prior(self, classes: Classes) -> Floats:
        with within(f"--prior {self.prior}"):
            try:
                shares = list(map(float, str(self.prior).split(",")))
            except ValueError:
                raise InputError(
                    f"give `{ESTIMATE}`, or with commas the share of each of {some(classes)}."
                ) from None
            return as_prior(shares, len(classes))

    def _describe_sets(self, decider: Decider, sets: np.ndarray, classes: Classes) -> None:
        assert self.coverage is not None
        by_class = self.per_class or bool(self.prior)
        logger.info(
            "A set holds the true class with a probability of at least %g%s, for rows like the "
            "calibration rows. Their mean size is %.2f.",
            self.coverage,
            " in each class" if by_class else "",
            sets.sum(axis=1).mean(),
        )
        conformal = decider.require_sets()
        is_always = np.isneginf(conformal.thresholds(self.coverage, len(classes), by_class))
        if is_always.any():
            needed = 2 * fewest_units(self.coverage)  # since half of them fit the scores
            unit = "rows" if np.bincount(conformal.units).max() == 1 else "groups"
            warn(
                f"Every set has {some(list(compress(classes, is_always)))}, since the calibration "
                f"rows cannot vouch for less. That coverage takes at least {needed} {unit}"
                f"{' of each class' if by_class else ''}. Fit to more, or ask for less."
            )


def _rule(losses: Floats, actions: Sequence[str], positive: str) -> str:
    """The actions of least cost for two classes, in words."""
    (_, first), *later = thresholds(losses)
    if not later:
        return f"At these costs the best action is always {actions[first]}."
    ends = [_probability(start) for start, _ in later]
    steps = [f"{actions[first]} if the probability of {positive} is below {ends[0]}"]
    between = zip(later, ends, ends[1:], strict=False)
    steps += [f"{actions[a]} if it is between {low} and {high}" for (_, a), low, high in between]
    return f"Choose {', '.join(steps)}, and otherwise {actions[later[-1][1]]}."


def _probability(p: float) -> str:
    """With the digits that tell it from 1."""
    return f"{p:.4g}" if p < 0.999 else f"{p:.10g}"

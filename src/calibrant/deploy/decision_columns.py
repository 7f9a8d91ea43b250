"""The decisions that `apply` is asked for, as the columns that it adds and what it says of them."""

import json
from itertools import compress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from calibrant.data.costs import read_costs
from calibrant.data.formats.sheet import some
from calibrant.decisions import Decider, best_actions, thresholds
from calibrant.decisions.priors import as_prior
from calibrant.errors import InputError, warn, within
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

    def decide(
        self, saved: SavedCalibrator, name: str, logits: Floats, classes: Classes
    ) -> tuple[Floats, dict[str, list[str]]]:
        """The probabilities (N, K) under any new prior, and the columns `action` and `set`."""
        columns: dict[str, list[str]] = {}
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
                rule = (f"{actions[a]} from {start:.4g}" for start, a in thresholds(losses))
                logger.info(one_line(f"By the probability of {classes[1]}: {', '.join(rule)}."))
        return probs, columns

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
        is_always = np.isneginf(decider.sets.thresholds(self.coverage, len(classes), by_class))
        if is_always.any():
            needed = 2 * fewest_units(self.coverage)  # since half of them fit the scores
            unit = "rows" if np.bincount(decider.sets.units).max() == 1 else "groups"
            warn(
                f"Every set has {some(list(compress(classes, is_always)))}, since the calibration "
                f"rows cannot vouch for less. That coverage takes at least {needed} {unit}"
                f"{' of each class' if by_class else ''}. Fit to more, or ask for less."
            )

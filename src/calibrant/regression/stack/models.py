"""Registered models as members: the networks, and any that a user names."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import torch
from scipy.special import logsumexp

from calibrant import registry
from calibrant.data.splits import Indices
from calibrant.errors import InputError
from calibrant.metrics import GaussianMixture
from calibrant.numerics import Floats
from calibrant.regression.mdn import MDNRegressor
from calibrant.regression.stack.parts import Guess, Part, Rows, in_order
from calibrant.regression.stack.spread import pooled
from calibrant.settings import Named

FEW_ROWS, MANY_ROWS, SMALL_BATCH = 1200, 10_000, 128
MOST_SEEN = 1_200_000  # rows, by each network in all its passes


@dataclass
class Models(Part):
    """Fits that each lacked a fold. In a regression they give a whole distribution."""

    member: Named
    seed: int
    classes: int  # 0 for a regression
    states: list[dict[str, Any]]

    @classmethod
    def fitted(cls, rows: Rows, member: Named) -> tuple[Self, Guess]:
        (N, K), parts, held_out = rows.Y.shape, rows.folds(), []
        fit = cls(member, rows.seed, K if K > 1 else 0, [])
        y = rows.Y.argmax(axis=1) if fit.classes else rows.Y[:, 0]
        for part in parts:
            own, model = np.delete(np.arange(N), part), unfitted(member, fit.seed, fit.classes)
            if rows.epochs and "epochs" in model.get_params():
                model.set_params(epochs=rows.epochs)
            is_grouped = 1 < len(np.unique(rows.groups[own])) < len(own)
            model.fit(rows.x[own], y[own], rows.groups[own] if is_grouped else None)
            fit.states.append(model.state())
            held_out.append(model.predict_distribution(rows.x[part]))
        if fit.classes:
            return fit, Guess(in_order(parts, [each.log_probs for each in held_out]))
        return fit, _guess(_in_order(parts, held_out))

    @classmethod
    def networks(cls, rows: Rows, waves: int) -> tuple[Self, Guess]:
        """One stack of them, in which each lacks its own fold."""
        parts = rows.folds(8) if len(rows.x) < FEW_ROWS else rows.folds()
        epochs = rows.at_most(1 + MOST_SEEN // len(rows.x))
        settings = {"members": len(parts), "waves": waves, "epochs": epochs}
        model = _FoldedNetworks(seed=rows.seed, **settings)
        model.pools = [torch.tensor(np.delete(np.arange(len(rows.x)), part)) for part in parts]
        found = model.fit(rows.x, rows.Y[:, 0]).predict_distribution(rows.x)
        weights, means, scales = (
            in_order(parts, [np.hsplit(a[part], len(parts))[f] for f, part in enumerate(parts)])
            for a in vars(found).values()
        )
        fit = cls({"name": "mdn"} | settings, rows.seed, 0, [model.state()])
        return fit, _guess(GaussianMixture(weights * len(parts), means, scales))

    def __call__(self, x: Floats) -> Guess:
        found = [fit.predict_distribution(x) for fit in self._fits]
        if self.classes:
            return Guess(logsumexp([each.log_probs for each in found], axis=0, b=1 / len(found)))
        return _guess(pooled(found, np.full(len(found), 1 / len(found))))

    @cached_property
    def _fits(self) -> list[Any]:
        fits = [unfitted(self.member, self.seed, self.classes) for _ in self.states]
        for fit, state in zip(fits, self.states, strict=True):
            fit.restore(state)
        return fits


class _FoldedNetworks(MDNRegressor):
    pools: list[torch.Tensor]  # the rows that each network learns from

    def _batches(self, rows: int, size: int) -> torch.Tensor:
        size = size if rows > MANY_ROWS else min(size, SMALL_BATCH)
        return torch.stack([pool[torch.randint(len(pool), (size,))] for pool in self.pools])


def unfitted(member: Named, seed: int, classes: int) -> Any:
    model = registry.create("gp", member)
    if "seed" in model.get_params():
        model.set_params(seed=seed)
    return model.as_classifier(n_classes=classes) if classes else model


def _guess(mixture: GaussianMixture) -> Guess:
    return Guess(mixture.mean[:, None], (mixture.weights * mixture.scales).sum(axis=1), mixture)


def _in_order(parts: list[Indices], mixtures: list[Any]) -> GaussianMixture:
    """Each is padded to the most components, by repeating its last with no weight."""
    if not isinstance(mixtures[0], GaussianMixture):
        raise InputError(
            "auto cannot mix a model that warps its targets. Remove it from `members`."
        )
    most = max(each.weights.shape[1] for each in mixtures)

    def joined(name: str, mode: Any) -> Floats:
        arrays = [getattr(each, name) for each in mixtures]
        return in_order(parts, [np.pad(a, [(0, 0), (0, most - a.shape[1])], mode) for a in arrays])

    return GaussianMixture(
        joined("weights", "constant"), joined("means", "edge"), joined("scales", "edge")
    )

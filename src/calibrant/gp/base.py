"""What every GP estimator shares: its settings, the steps of a fit, and saving."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from calibrant.errors import InputError, NumericalFailure
from calibrant.estimators import Examples, TableModel, centres_and_units
from calibrant.gp.fitting import Fitted, Frozen, fit_fixed, fit_searching
from calibrant.gp.kernels import make_kernel
from calibrant.gp.latent import LatentGP, inducing_points
from calibrant.gp.length_scales import ITERATIONS, short_scales
from calibrant.gp.likelihoods import Likelihood
from calibrant.gp.models import Model
from calibrant.gp.predictive import ROWS_AT_ONCE
from calibrant.gp.recipes import FitSettings, protocol_for
from calibrant.missing import gap_marks
from calibrant.nn.resuming import arrays, tensors
from calibrant.nn.tensors import seeded
from calibrant.numerics import Floats
from calibrant.runtime import progress
from calibrant.runtime.memory import require_memory
from calibrant.settings import Count, Positive, Recipe, Whole

HIGH_JITTER = 1e-6
MOST_BY_SHARE = 5000  # validation rows


class Start(NamedTuple):
    """An unfitted model, with its data in the model's units."""

    model: Model
    x: Tensor  # (N, D)
    y: Tensor  # (N,)
    protocol: FitSettings
    is_held_out: Tensor  # (N,)


@dataclass(eq=False, repr=False, kw_only=True)
class SparseGP(TableModel):
    """A task (regression or classification) and a kind of model each subclass this.

    Args:
        inducing: M, the number of inducing points.
        kernel: rbf, matern12, matern32, matern52, or any GPyTorch kernel of standardised inputs.
        length_scale: Where those of a named kernel start. A tuned fit also tries shorter ones.
        unscaled: Input columns to leave unstandardised. By default, those of categories.
        validation: The share, or the number, of training rows that stop a tuned fit and choose
            among candidate flows.
        epochs: Replaces the recipe's own number. The tuned recipe may stop sooner.
        start_steps: Replaces the 2 000 steps in which the thesis recipe fits a flow to its start.
    """

    inducing: Count = 100
    kernel: Any = "rbf"
    length_scale: Positive = 2.0
    unscaled: Sequence[Whole] = ()
    validation: Positive = 0.1
    recipe: Recipe = "tuned"
    epochs: Count | None = None
    start_steps: Count | None = None
    device: str = "cpu"

    _draws: ClassVar[int] = 0  # S, in prediction

    def _learn(self, examples: Examples) -> None:
        model, x, t, protocol, is_held_out = self._begin(examples)
        with seeded(self.seed, self.device):
            if protocol.searches:
                fitted = fit_searching(model, x, t, protocol, is_held_out)
            else:
                fitted = fit_fixed(model, x, t, protocol, self._held(model, protocol))
        self._finish(model, fitted)

    def _begin(self, examples: Examples) -> Start:
        if self.device.startswith("cuda") and not torch.cuda.is_available():
            raise InputError("torch finds no GPU here. Run where there is one, or set device=cpu.")
        inputs, targets, groups, _ = examples
        is_held_out = held_out(groups, self.validation, self.seed)
        self._choose(examples, is_held_out)
        self.marks_ = gap_marks(inputs)
        self._learn_input_scales(self._filled(inputs))
        protocol = protocol_for(self.recipe, len(inputs), self.epochs, self.start_steps)
        with seeded(self.seed, self.device):
            x, t = self._standardised(inputs), self._learn_targets(targets, protocol)
            self._require_memory(x, protocol)
            scales = self._short_scales(x, t, protocol)
            unit = 1 if scales is None else scales
            z = inducing_points(
                x / unit, self.inducing, protocol.k_means_runs, protocol.k_means_rows
            )
            model = self._build(z * unit, x, protocol)
            if scales is not None:
                model.parts(LatentGP)[0].kernel.base_kernel.lengthscale = scales
            self._start(model, x, t, protocol)
        return Start(model, x, t, protocol, self._tensor(is_held_out))

    def _finish(self, model: Model, fitted: Fitted) -> Self:
        self.elbo_, self.steps_ = fitted
        self.jitter_ = max(float(latent.most_jitter) for latent in model.parts(LatentGP))
        if self.jitter_ > HIGH_JITTER:
            warnings.warn(f"K_zz needed a jitter of {self.jitter_:g}.", stacklevel=3)
        self.model_, self._is_fitted = model, True
        return self

    def state(self) -> dict[str, Any]:
        learned = super().state()
        inducing = len(learned.pop("model_").parts(LatentGP)[0].z)
        weights = arrays(self.model_.state_dict())
        return {"learned": learned, "tensors": weights, "inducing": inducing}

    def restore(self, state: dict[str, Any]) -> None:
        super().restore(state["learned"] | state.get("texts", {}))  # apart, until version 3
        self.marks_ = state["learned"].get("marks_", np.zeros((len(self.input_units_), 0), bool))
        z = self._tensor(np.zeros((state["inducing"], sum(self.marks_.shape))))
        with seeded(self.seed, self.device):
            model = self._build(z, z, protocol_for(self.recipe, len(z)))
        try:
            model.load_state_dict(tensors(state["tensors"]))
        except RuntimeError:
            raise InputError(
                "the saved parameters do not fit this model. If it had a kernel or a flow of your "
                "own, give one of the same structure."
            ) from None
        self.model_ = model

    # A task supplies these.

    def _learn_targets(self, y: NDArray, protocol: FitSettings) -> Tensor:
        """Learn the model's units for targets (N,), and give them in those."""
        return self._tensor(y)

    def _likelihood(self, protocol: FitSettings) -> Likelihood:
        raise NotImplementedError

    def _held(self, model: Model, protocol: FitSettings) -> Frozen:
        raise NotImplementedError

    # A kind of model changes these.

    def _choose(self, examples: Examples, is_held_out: NDArray) -> None:
        """Settle, on the held-out rows, any settings that are left open."""

    @property
    def _chosen(self) -> Self:
        """An estimator with the settings in force."""
        return self

    def _build(self, z: Tensor, x: Tensor, protocol: FitSettings) -> Model:
        """The unfitted model, with inducing inputs z (M, D) for the data x (N, D)."""
        likelihood = self._likelihood(protocol).to(z)
        return Model(
            self._latent(z, likelihood.outputs, protocol), likelihood, guards=protocol.guards
        )

    def _start(self, model: Model, x: Tensor, y: Tensor, protocol: FitSettings) -> None:
        """Give any flows their starting values."""

    def _latent_count(self, features: int, protocol: FitSettings) -> int:
        return self._likelihood(protocol).outputs

    def _require_memory(self, x: Tensor, protocol: FitSettings) -> None:
        """Each latent GP has M × M numbers four times over, and M × batch at least twice."""
        points, batch = min(self.inducing, len(x)), min(protocol.batch, len(x))
        numbers = self._latent_count(x.shape[1], protocol) * points * (4 * points + 2 * batch)
        if not x.is_cuda:
            what = f"a fit with {points:,} inducing points"
            require_memory(8 * numbers, what, "Give fewer: a few hundred are usually enough.")

    def _latent(self, z: Tensor, outputs: int, protocol: FitSettings) -> LatentGP:
        kernel = make_kernel(self.kernel, z.shape[1], self.length_scale, self.marks_.shape[1])
        return LatentGP(z, kernel, outputs, protocol.jitter)

    def _short_scales(self, x: Tensor, t: Tensor, protocol: FitSettings) -> Tensor | None:
        is_briefer = (protocol.epochs or ITERATIONS) < ITERATIONS  # than the search itself would be
        if is_briefer or not (protocol.searches and isinstance(self.kernel, str)):
            return None
        y = t if t.is_floating_point() else (t == t.mode().values).to(x)
        kernel = make_kernel(self.kernel, x.shape[1], self.length_scale)
        with seeded(self.seed, self.device):  # so that the fit's own draws stay as they are
            return short_scales(x, y, kernel, protocol.jitter)

    def _learn_input_scales(self, inputs: Floats) -> None:
        if max(self.unscaled, default=0) >= inputs.shape[1]:
            raise InputError(f"unscaled: the columns count from 0 to {inputs.shape[1] - 1}.")
        centres, units = centres_and_units(inputs)
        unscaled = self.unscaled or (self._encoding.indicators if self._encoding else ())
        is_scaled = ~np.isin(np.arange(inputs.shape[1]), unscaled)
        self.input_centres_ = np.where(is_scaled, centres, 0)
        self.input_units_ = np.where(is_scaled, units, 1)

    def _standardised(self, inputs: Floats) -> Tensor:
        """(N, D + G): the inputs with their gaps filled, then a mark of 0 or 1 for those gaps."""
        x = (self._filled(inputs) - self.input_centres_) / self.input_units_
        return self._tensor(np.c_[x, np.isnan(inputs) @ self.marks_])

    def _filled(self, inputs: Floats) -> Floats:
        if self.copula_ and np.isnan(inputs).any():
            return self.copula_.completions(inputs, draws=1)[0]
        return inputs

    def _in_chunks(self, X: Floats, predict: Callable[[Model, Tensor, int], Tensor]) -> Floats:
        """`predict` (…, N) on a few rows at a time. Each chunk meets the same random draws."""
        parts = []
        for chunk in progress.each(self._standardised(X).split(ROWS_AT_ONCE), "predicting, chunk"):
            with seeded(self.seed, self.device), torch.no_grad():
                parts.append(predict(self.model_, chunk, self._draws).cpu().numpy())
        if not np.isfinite(found := np.concatenate(parts, axis=-1)).all():
            raise NumericalFailure("the prediction overflowed")
        return found

    def _tensor(self, array: NDArray) -> Tensor:
        return torch.tensor(array, device=self.device)


def held_out(groups: NDArray, size: float, seed: int) -> NDArray[np.bool_]:
    """(N,): about `size` rows, or that share of them, from the tail of a permutation of groups."""
    if size >= (rows := len(groups)):
        raise InputError(f"validation={size:g} leaves none of the {rows} rows to fit. Give fewer.")
    wanted = size if size >= 1 else min(size * rows, MOST_BY_SHARE)
    _, member, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    if len(sizes) < 2:
        raise InputError("all the training rows are in one group, so none can validate. Give more.")
    order = np.random.RandomState(seed).permutation(len(sizes))[:0:-1]  # one always stays
    taken = 1 + np.abs(sizes[order].cumsum() - wanted).argmin()
    return np.isin(member, order[:taken])

"""What every GP estimator shares: its settings, the steps of a fit, and saving."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted, validate_data
from torch import Tensor

from calibrant.errors import InputError, NumericalFailure
from calibrant.gp.fitting import Fitted, Frozen, fit_fixed, fit_searching
from calibrant.gp.held_out import held_out
from calibrant.gp.kernels import make_kernel
from calibrant.gp.latent import LatentGP, inducing_points
from calibrant.gp.length_scales import short_scales
from calibrant.gp.likelihoods import Likelihood
from calibrant.gp.models import Model
from calibrant.gp.predictive import ROWS_AT_ONCE
from calibrant.gp.recipes import FitSettings, protocol_for
from calibrant.gp.units import centres_and_units
from calibrant.metrics.distributions import as_array, as_groups
from calibrant.missing import Copula, despite_gaps
from calibrant.nn.tensors import seeded
from calibrant.runtime import progress
from calibrant.runtime.memory import require_memory
from calibrant.settings import Count, Positive, Recipe, Whole, check_settings

HIGH_JITTER = 1e-6
WITH_GAPS = {"dtype": np.float64, "ensure_all_finite": "allow-nan"}  # for `validate_data`


class Start(NamedTuple):
    """An unfitted model, with its data in the model's units."""

    model: Model
    x: Tensor  # (N, D)
    y: Tensor  # (N,)
    protocol: FitSettings
    is_held_out: Tensor  # (N,)


@dataclass(eq=False, repr=False, kw_only=True)
class SparseGP(BaseEstimator):
    """A task (regression or classification) and a kind of model each subclass this.

    Args:
        inducing: M, the number of inducing points.
        kernel: rbf, matern12, matern32, matern52, or any GPyTorch kernel of standardised inputs.
        length_scale: Where those of a named kernel start. A tuned fit also tries shorter ones.
        unscaled: Input columns to leave unstandardised.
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
    seed: Whole = 0
    device: str = "cpu"

    _draws: ClassVar[int] = 0  # S, in prediction

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Fit to inputs X (N, D) and targets y (N,). Validation rows keep `groups` (N,) whole."""
        model, x, t, protocol, is_held_out = self._begin(X, y, groups)
        with seeded(self.seed, self.device):
            if protocol.searches:
                fitted = fit_searching(model, x, t, protocol, is_held_out)
            else:
                fitted = fit_fixed(model, x, t, protocol, self._held(model, protocol))
        return self._finish(model, fitted)

    def _begin(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Start:
        check_settings(self)
        if self.device.startswith("cuda") and not torch.cuda.is_available():
            raise InputError("torch finds no GPU here. Run where there is one, or set device=cpu.")
        for name in ("model_", "_encoding"):
            self.__dict__.pop(name, None)
        inputs, targets = validate_data(
            self, as_input(X), as_input(y), ensure_min_samples=2, **WITH_GAPS
        )
        self.copula_ = Copula.of(inputs)
        inputs, is_kept = self.copula_.fit_for_training(inputs)
        targets = targets[is_kept]
        groups = None if groups is None else as_groups(groups, len(is_kept))[is_kept]
        is_held_out = held_out(len(inputs), self.validation, groups, self.seed)
        self._choose(inputs, targets, groups, is_held_out)
        self._learn_input_scales(inputs)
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
        self.model_ = model
        return self

    def state(self) -> dict[str, Any]:
        """All that the fit learned, as numbers, text and arrays."""
        check_is_fitted(self, "model_")
        learned = {name: value for name, value in vars(self).items() if name.endswith("_")}
        tensors = {name: t.cpu().numpy() for name, t in learned.pop("model_").state_dict().items()}
        texts = {
            name: learned.pop(name).tolist()
            for name, value in list(learned.items())
            if isinstance(value, np.ndarray) and value.dtype.kind in "OU"
        }
        inducing = len(self.model_.parts(LatentGP)[0].z)
        return {"learned": learned, "texts": texts, "tensors": tensors, "inducing": inducing}

    def restore(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state["learned"])
        self.__dict__.update(
            {name: np.array(v, dtype=object) for name, v in state["texts"].items()}
        )
        z = self._tensor(np.zeros((state["inducing"], self.n_features_in_)))
        with seeded(self.seed, self.device):
            model = self._build(z, z, protocol_for(self.recipe, len(z)))
        try:
            model.load_state_dict({name: torch.tensor(a) for name, a in state["tensors"].items()})
        except RuntimeError:
            raise InputError(
                "the saved parameters do not fit this model. If it had a kernel or a flow of your "
                "own, give one of the same structure."
            ) from None
        self.model_ = model

    # A task supplies these.

    def _learn_targets(self, targets: NDArray, protocol: FitSettings) -> Tensor:
        """Learn how targets (N,) are coded for the model, and code them."""
        raise NotImplementedError

    def _nll(self, X: NDArray, targets: NDArray) -> float:
        raise NotImplementedError

    def _likelihood(self, protocol: FitSettings) -> Likelihood:
        raise NotImplementedError

    def _held(self, model: Model, protocol: FitSettings) -> Frozen:
        raise NotImplementedError

    # A kind of model changes these.

    def _choose(
        self, inputs: NDArray, targets: NDArray, groups: ArrayLike | None, is_held_out: NDArray
    ) -> None:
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
        kernel = make_kernel(self.kernel, z.shape[1], self.length_scale)
        return LatentGP(z, kernel, outputs, protocol.jitter)

    def _short_scales(self, x: Tensor, t: Tensor, protocol: FitSettings) -> Tensor | None:
        if not (protocol.searches and isinstance(self.kernel, str)):
            return None
        y = t if t.is_floating_point() else (t == t.mode().values).to(x)
        kernel = make_kernel(self.kernel, x.shape[1], self.length_scale)
        with seeded(self.seed, self.device):  # so that the fit's own draws stay as they are
            return short_scales(x, y, kernel, protocol.jitter)

    def _learn_input_scales(self, inputs: NDArray[np.float64]) -> None:
        if max(self.unscaled, default=0) >= inputs.shape[1]:
            raise InputError(f"unscaled: the columns count from 0 to {inputs.shape[1] - 1}.")
        centres, units = centres_and_units(inputs)
        is_scaled = ~np.isin(np.arange(inputs.shape[1]), self.unscaled)
        self.input_centres_ = np.where(is_scaled, centres, 0)
        self.input_units_ = np.where(is_scaled, units, 1)

    def _standardised(self, inputs: NDArray[np.float64]) -> Tensor:
        return self._tensor((inputs - self.input_centres_) / self.input_units_)

    def _checked(self, X: ArrayLike) -> NDArray[np.float64]:
        check_is_fitted(self, "model_")
        return validate_data(self, self._by_name(X), reset=False, **WITH_GAPS)

    def _despite_gaps(self, predict: Callable[[NDArray], Any], inputs: NDArray) -> Any:
        copula = getattr(self, "copula_", None)  # a list, if it was loaded
        return despite_gaps(predict, inputs, copula and Copula(*copula))

    def _in_chunks(
        self, inputs: NDArray[np.float64], predict: Callable[[Model, Tensor, int], Tensor]
    ) -> Iterator[NDArray[np.float64]]:
        """`predict` (…, N) on a few rows at a time. Each chunk meets the same random draws."""
        chunks = self._standardised(inputs).split(ROWS_AT_ONCE)
        for number in progress.count(len(chunks), "predicting, part"):
            with seeded(self.seed, self.device), torch.no_grad():
                part = predict(self.model_, chunks[number - 1], self._draws)
            for row in (~part.isfinite()).nonzero()[:1, -1] + (number - 1) * ROWS_AT_ONCE:
                raise NumericalFailure(f"the prediction overflowed, in row {row}")
            yield part.cpu().numpy()

    def _by_name(self, X: Any) -> Any:
        """The columns of a data frame, or of a table that we read, in the fit's order."""
        if encoding := getattr(self, "_encoding", None):
            return encoding.by_name(X)
        names = list(getattr(self, "feature_names_in_", ()))
        return X[names] if names and set(names) <= set(getattr(X, "columns", ())) else as_input(X)

    def _tensor(self, array: NDArray) -> Tensor:
        return torch.tensor(array, device=self.device)


def as_input(values: Any) -> Any:
    """scikit-learn reads anything but some tensors."""
    return as_array(values) if isinstance(values, Tensor) else values

"""Several small fits as one. Their steps are all overhead, so ten cost little more than one."""

import copy
import warnings
from collections.abc import Sequence
from contextlib import suppress
from typing import TypeVar, cast

import torch
from numpy.typing import NDArray
from sklearn.base import clone
from torch import Tensor
from torch.func import functional_call

from calibrant.errors import InputError, NumericalFailure
from calibrant.gp.base import Start
from calibrant.gp.fitting import Fitted, fit_fixed
from calibrant.gp.latent import LatentGP
from calibrant.gp.models import Model
from calibrant.gp.recipes import THESIS
from calibrant.gp.regression import Regression

FEW_POINTS = 20  # inducing points, up to which a call costs more than its products
FEWEST_FITS = 3  # that pay for the stack's own overhead
MOST_NUMBERS = 50_000  # N (M + D), past which a step is arithmetic, and no longer overhead

Estimator = TypeVar("Estimator", bound=Regression)


def fit_together(
    svgp: Estimator, X: NDArray, y: NDArray, splits: Sequence[NDArray]
) -> list[Estimator]:
    """A copy of `svgp` fitted to each split's rows, or [] if the caller is to fit them one by one.

    A warning or a failure also gives [], since the stack cannot say which split caused it.
    """
    rows, *other_sizes = {len(split) for split in splits}
    if (
        svgp.recipe == "thesis"  # the tuned one takes no steps of Adam
        and svgp.kernel == "rbf"
        and svgp.inducing <= FEW_POINTS
        and len(splits) >= FEWEST_FITS
        and not other_sizes
        and rows <= THESIS.batch
        and rows * (svgp.inducing + X.shape[1]) <= MOST_NUMBERS
    ):
        strictly = warnings.catch_warnings(action="error", category=UserWarning)
        with suppress(UserWarning, InputError, NumericalFailure), strictly:
            return _stacked(svgp, [(X[split], y[split]) for split in splits])
    return []


def _stacked(svgp: Estimator, samples: Sequence[tuple[NDArray, NDArray]]) -> list[Estimator]:
    fits = [clone(svgp) for _ in samples]
    starts = [fit._begin(fit._examples(X, y)) for fit, (X, y) in zip(fits, samples, strict=True)]
    stack, x, y, protocol, _ = Stack.of(starts)
    steps = fit_fixed(stack, x, y, protocol, svgp._held(stack, protocol)).steps
    bounds = cast(Stack, stack).bounds.tolist()
    return [
        fit._finish(start.model, Fitted(bound / len(y), steps))
        for fit, start, bound in zip(fits, starts, bounds, strict=True)
    ]


class Stack(Model):
    """B sparse GPs of one shape. Each parameter gains a first axis, of which theirs become views.

    Its bound is the sum of theirs, and Adam treats each number alone, so each takes its own steps.
    """

    latent: LatentGP
    forward = Model.elbo

    def __init__(self, models: Sequence[Model]) -> None:
        first = copy.deepcopy(models[0])
        super().__init__(first.latent, first.likelihood)
        self.latent.waits_for_gpu = True  # since `elbo` must know of any jitter
        for name, stacked in self.named_parameters():
            members = [model.get_parameter(name) for model in models]
            stacked.data = torch.stack([member.data for member in members])
            for member, own in zip(members, stacked.data, strict=True):
                member.data = own

    @classmethod
    def of(cls, starts: Sequence[Start]) -> Start:
        models, xs, ys, *_ = zip(*starts, strict=True)
        # With the rows last in memory, as the kernel's products want them.
        x, y = torch.stack([x.T for x in xs]).permute(2, 0, 1), torch.stack(ys).T
        return starts[0]._replace(model=cls(models), x=x, y=y)

    def elbo(self, x: Tensor, y: Tensor, rows: int, nodes: int) -> Tensor:
        """For x (N, B, D) and y (N, B). Each model's own is left in `bounds` (B,)."""

        def of_one(parameters: dict[str, Tensor], x: Tensor, y: Tensor) -> Tensor:
            return functional_call(self, parameters, (x, y, rows, nodes), tie_weights=False)

        bounds = torch.vmap(of_one, (0, 1, 1))(dict(self.named_parameters()), x, y)
        if self.latent.most_jitter > self.latent.least_jitter:  # which only one may have needed
            raise NumericalFailure("a K_zz of the stack needed jitter")
        self.bounds = bounds.detach()
        return bounds.sum()

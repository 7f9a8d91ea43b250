"""Several small fits as one. Their steps are all overhead, so ten cost little more than one."""

import copy
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.func import functional_call

from calibrant.errors import NumericalFailure
from calibrant.gp.latent import LatentGP
from calibrant.gp.models import Model


class Stack(Model):
    """B sparse GPs of one shape. Each parameter gains a first axis, of which theirs become views.

    Its bound is the sum of theirs, and Adam treats each number alone, so each takes its own steps.
    """

    latent: LatentGP
    forward = Model.elbo

    def __init__(self, models: Sequence[Model]) -> None:
        first = copy.deepcopy(models[0])
        super().__init__(first.latent, first.likelihood)
        for name, stacked in self.named_parameters():
            members = [model.get_parameter(name) for model in models]
            stacked.data = torch.stack([member.data for member in members])
            for member, own in zip(members, stacked.data, strict=True):
                member.data = own

    def elbo(self, x: Tensor, y: Tensor, rows: int, nodes: int) -> Tensor:
        """For x (N, B, D) and y (N, B). Each model's own is left in `bounds` (B,)."""

        def of_one(parameters: dict[str, Tensor], x: Tensor, y: Tensor) -> Tensor:
            return functional_call(self, parameters, (x, y, rows, nodes), tie_weights=False)

        bounds = torch.vmap(of_one, (0, 1, 1))(dict(self.named_parameters()), x, y)
        if self.latent.most_jitter > self.latent.least_jitter:  # which only one may have needed
            raise NumericalFailure("a K_zz of the stack needed jitter")
        self.bounds = bounds.detach()
        return bounds.sum()

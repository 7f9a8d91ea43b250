"""sinh and asinh from exp and log, which torch computes several times faster on a CPU."""

from typing import Any

import torch
from torch import Tensor


class _Asinh(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, f: Tensor) -> Tensor:
        context.save_for_backward(f)
        return (f * f).add_(1).sqrt_().add_(f.abs()).log_().copysign_(f)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> Tensor:
        (f,) = context.saved_tensors
        return gradients[0] / (f * f).add_(1).sqrt_()


class _Sinh(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, t: Tensor) -> Tensor:
        rising = t.exp()
        g = rising.sub_(rising.reciprocal()).mul_(0.5)
        context.save_for_backward(g)
        return g

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> Tensor:
        (g,) = context.saved_tensors
        return gradients[0] * (g * g).add_(1).sqrt_()


def asinh(f: Tensor) -> Tensor:
    return _Asinh.apply(f)


def sinh(t: Tensor) -> Tensor:
    return _Sinh.apply(t)

"""Hyperbolic functions from exp and log, which torch computes several times faster on a CPU."""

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


class _TanhSum(torch.autograd.Function):
    """One node of the graph in the place of ten, which counts in a flow of many blocks."""

    @staticmethod
    def forward(context: Any, f: Tensor, heights: Tensor, c: Tensor, widths: Tensor) -> Tensor:
        t = (f - c[:, None]).mul_(widths.reciprocal()[:, None])
        g = (2 * t).sigmoid_().mul_(2).sub_(1)
        context.save_for_backward(f, heights, c, widths, t, g)
        return heights @ g

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, ...]:
        (f, heights, c, widths, t, g), (of_sum,) = context.saved_tensors, gradients
        if torch.is_grad_enabled():  # a warp's slope is differentiated in its turn
            g = torch.tanh(t := (f - c[:, None]) / widths[:, None])
        slopes, w = heights / widths, torch.ops.aten.tanh_backward(of_sum.expand_as(g), g)
        return slopes @ w, g @ of_sum, -slopes * w.sum(1), -slopes * torch.linalg.vecdot(w, t)


def tanh_sum(f: Tensor, heights: Tensor, centres: Tensor, widths: Tensor) -> Tensor:
    """Σⱼ heightⱼ tanh((f − centreⱼ) / widthⱼ), for f (N,) and the others (J,)."""
    return _TanhSum.apply(f, heights, centres, widths)


def asinh(f: Tensor) -> Tensor:
    return _Asinh.apply(f)


def sinh(t: Tensor) -> Tensor:
    return _Sinh.apply(t)

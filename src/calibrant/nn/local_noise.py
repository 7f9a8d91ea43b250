"""The local reparameterisation of a linear layer (Kingma et al. 2015), with its gradient.

    y = m + √v ε,  for  m = x E[W] + E[b]  and  v = x² Var[W] + Var[b]

Autograd would make more arrays of the size of y, and those are much of a step's cost.
"""

import math
from functools import cache
from typing import Any

import torch
from torch import Tensor

LONG_DRAW = 2**22  # numbers
CUT_SIZES = range(2**15, LONG_DRAW // 8)  # Fewer are quick to draw, and more would often overlap.


def standard_normal(shape: tuple[int, ...], like: Tensor) -> Tensor:
    """ε. On a CPU a large one is cut from one long draw, as drawing is a quarter of a step."""
    if like.is_cuda or (size := math.prod(shape)) not in CUT_SIZES:
        return torch.randn(shape, dtype=like.dtype, device=like.device)
    start = int(torch.randint(LONG_DRAW - size, ()))
    return _long_draw(like.dtype)[start : start + size].view(shape)


@cache
def _long_draw(dtype: torch.dtype) -> Tensor:
    return torch.randn(LONG_DRAW, dtype=dtype, generator=torch.Generator().manual_seed(0))


class LocalSample(torch.autograd.Function):
    """x is (N, inputs) or (…, N, inputs), W is (…, inputs, outputs), and ε is (S, N, outputs)."""

    @staticmethod
    def forward(
        ctx: Any, x: Tensor, W: Tensor, W_var: Tensor, b: Tensor, b_var: Tensor, epsilon: Tensor
    ) -> Tensor:
        # Draws count as further rows, so that each network needs one matrix product.
        rows = x if x.ndim == 2 else x.reshape(*W.shape[:-2], -1, x.shape[-1])
        squares = rows * rows
        m, v = _product(rows, W).add_(b), _product(squares, W_var).add_(b_var)
        ctx.flat_shape, ctx.x_shape, ctx.b_shape = m.shape, x.shape, b.shape
        if x.ndim > 2:
            m, v = m.view(*x.shape[:-1], -1), v.view(*x.shape[:-1], -1)
        deviation = v.sqrt_()
        ctx.save_for_backward(rows, squares, W, W_var, epsilon, deviation)
        return m.addcmul(deviation, epsilon)

    @staticmethod
    def backward(ctx: Any, dy: Tensor) -> tuple[Tensor | None, ...]:
        rows, squares, W, W_var, epsilon, deviation = ctx.saved_tensors
        dm = dy.sum_to_size(deviation.shape).reshape(ctx.flat_shape)
        twice_dv = (dy * epsilon).sum_to_size(deviation.shape).div_(deviation).reshape(dm.shape)
        dx = None
        if ctx.needs_input_grad[0]:
            dx = (dm @ W.mT).addcmul_(rows, twice_dv @ W_var.mT)
            dx = dx.sum_to_size(rows.shape).view(ctx.x_shape)
        of_weights = _product(rows.mT, dm), _product(squares.mT, twice_dv).mul_(0.5)
        of_biases = dm.sum_to_size(ctx.b_shape), twice_dv.sum_to_size(ctx.b_shape) * 0.5
        return dx, *of_weights, *of_biases, None


def _product(a: Tensor, b: Tensor) -> Tensor:
    """a @ b. With few columns, such as ten classes, BLAS makes the transpose much sooner."""
    return (b.mT @ a.mT).mT if b.shape[-1] < 16 else a @ b


local_sample = LocalSample.apply

"""3 x 3 convolutions by Winograd's F(4 x 4, 3 x 3) (Lavin and Gray 2016).

    Y = A [(G g Gᵀ) ⊙ (B d Bᵀ)] Aᵀ,  for each filter g and each 6 x 6 tile d of the padded input

It takes 36 products for 16 outputs, where the direct sum takes 144. cuDNN does this on a GPU, and
torch's CPU library does not. Every step is a matrix product, so autograd gives the gradient.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import conv2d
from torch.overrides import TorchFunctionMode

A = [[1, 1, 1, 1, 1, 0], [0, 1, -1, 2, -2, 0], [0, 1, 1, 4, 4, 0], [0, 1, -1, 8, -8, 1]]
B = [
    [4, 0, -5, 0, 1, 0],
    [0, -4, -4, 1, 1, 0],
    [0, 4, -4, -1, 1, 0],
    [0, -2, -1, 2, 1, 0],
    [0, 2, -1, -2, 1, 0],
    [0, 4, 0, -5, 0, 1],
]
G_TIMES_24 = [[6, 0, 0], [-4, -4, -4], [-4, 4, -4], [1, 2, 4], [1, -2, 4], [0, 0, 24]]
PLAIN = (1, 1), (1, 1), (1, 1), 1  # stride, padding, dilation and groups


def convolve(x: Tensor, weight: Tensor) -> Tensor:
    """`conv2d(x, weight, padding=1)`, of x (N, C, S, S) and weight (K, C, 3, 3), for S = 4T."""
    N, C, S, _ = x.shape
    K, T = len(weight), S // 4
    a, aw, bh, bw, gg = _transforms(S, x.dtype)
    filters = (gg @ weight.permute(2, 3, 1, 0).reshape(9, -1)).view(36, 1, C, K)
    tiles = _each(bh, x.permute(0, 2, 3, 1).reshape(N, S, S * C))  # (N, T·6, S·C)
    tiles = _each(bw, tiles.view(-1, S, C)).view(N * T, 36 * T, C)
    products = tiles.transpose(0, 1) @ filters.expand(36, T, C, K).flatten(0, 1)  # (36·T, N·T, K)
    y = _each(aw, (a @ products.view(6, -1)).view(4, 6 * T, -1))  # (4, S, N·T·K)
    return y.view(4, S, N, T, K).permute(2, 3, 0, 1, 4).reshape(N, S, S, K).permute(0, 3, 1, 2)


def _each(matrix: Tensor, stack: Tensor) -> Tensor:
    """matrix @ stack. `matmul` would copy the stack to make one large product, which is slower."""
    return torch.bmm(matrix.expand(len(stack), -1, -1), stack)


@cache
def _transforms(side: int, dtype: torch.dtype) -> tuple[Tensor, ...]:
    """A for one tile and for a row of them, B for a column and for a row of them, and G ⊗ G."""
    a, b, g = (torch.tensor(matrix, dtype=dtype) for matrix in (A, B, G_TIMES_24))
    tiles = side // 4
    every_a, every_b = a.new_zeros(side, 6, tiles), b.new_zeros(tiles, 6, side + 2)
    for tile, start in enumerate(range(0, side, 4)):
        every_a[start : start + 4, :, tile] = a
        every_b[tile, :, start : start + 6] = b
    unpadded = every_b[:, :, 1:-1]
    bh, bw = unpadded.reshape(-1, side), unpadded.transpose(0, 1).reshape(-1, side)
    return a, every_a.flatten(1), bh, bw, torch.kron(g, g) / 24**2


class Winograd(TorchFunctionMode):
    """Within it, any network's convolutions take `convolve` where that is the quicker."""

    def __torch_function__(
        self, function: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        if function is conv2d and not kwargs and _pays(*args):
            x, weight, bias = args[:3]
            y = convolve(x, weight)
            return y if bias is None else y + bias[:, None, None]
        return function(*args, **(kwargs or {}))


def _pays(x: Tensor, weight: Tensor, bias: Tensor | None = None, *geometry: Any) -> bool:
    """The saving grows as C·K, and the cost of the transforms as (C + K)·S."""
    (K, C, *kernel), (height, width) = weight.shape, x.shape[-2:]
    if x.ndim != 4 or kernel != [3, 3] or geometry != PLAIN or height != width or width % 4:
        return False
    return max(width, 16) < C * K / (C + K)

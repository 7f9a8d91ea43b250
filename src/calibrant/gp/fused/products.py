"""The two large products of a sparse GP, with gradients that take fewer of them than autograd's.

Throughout, A = L⁻¹ K_zx (M, N), where L Lᵀ = K_zz.
"""

from typing import Any

import torch
from torch import Tensor
from torch.linalg import solve_triangular

FEW_POINTS = 20  # inducing points, up to which a call costs more than its products


def whitened(root: Tensor, k_zx: Tensor) -> Tensor:
    """A. Transposed, the solver leaves its result laid out as K_zx is, and nothing is copied."""
    return solve_triangular(root.T, k_zx.T, upper=True, left=False).T


def statistics(root: Tensor, k_zx: Tensor, t: Tensor) -> tuple[Tensor, Tensor]:
    """A Aᵀ (M, M) and A t (M,), for t (N,)."""
    return _Statistics.apply(root, k_zx, t)


def quadratic_forms(S: Tensor, A: Tensor) -> Tensor:
    """(K, N): aₙᵀ Sₖ aₙ for each column of A and each symmetric matrix of S (K, M, M)."""
    return ((S @ A) * A).sum(1) if len(A) <= FEW_POINTS else _QuadraticForms.apply(S, A)


class _Statistics(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, root: Tensor, k_zx: Tensor, t: Tensor) -> tuple[Tensor, Tensor]:
        A = whitened(root, k_zx)
        gram, b = A @ A.T, A @ t
        context.save_for_backward(root, A, t, gram, b)
        return gram, b

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        (root, A, t, gram, b), (of_gram, of_b) = context.saved_tensors, gradients
        # ∂/∂K_zx = L⁻ᵀ ∂/∂A = H A + h tᵀ, and ∂/∂L = −(∂/∂K_zx) Aᵀ.
        H = solve_triangular(root.T, of_gram + of_gram.T, upper=True)
        h = solve_triangular(root.T, of_b[:, None], upper=True)[:, 0]
        return -(H @ gram).addr_(h, b).tril(), (H @ A).addr_(h, t), of_b @ A


class _QuadraticForms(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, S: Tensor, A: Tensor) -> Tensor:
        spread = (S.flatten(0, 1) @ A).view(len(S), *A.shape)
        context.save_for_backward(A, spread)
        return (spread * A).sum(1)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, Tensor]:
        (A, spread), weights = context.saved_tensors, gradients[0][:, None]
        of_S = ((A * weights).flatten(0, 1) @ A.T).view(len(spread), len(A), len(A))
        return of_S, (spread * (2 * weights)).sum(0)

"""scikit-learn's boosted trees as plain arrays, so that a saved model holds no code."""

from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from calibrant.numerics import Floats

NODES_AT_ONCE = 2**18


class Trees(NamedTuple):
    """The nodes of all the trees, end to end. A leaf leads to itself."""

    start: float
    roots: NDArray  # (trees,)
    feature: NDArray
    threshold: Floats
    gap_goes_left: NDArray
    children: NDArray  # (nodes, 2): right, then left
    value: Floats

    @classmethod
    def of(cls, booster: Any, rounds: int | None = None) -> Self:
        """The first `rounds` of a fitted `HistGradientBoostingRegressor`."""
        trees = [tree.nodes for (tree,) in booster._predictors[:rounds]]
        sizes, nodes = [len(tree) for tree in trees], np.concatenate(trees)
        roots = np.cumsum([0, *sizes[:-1]])
        children = np.c_[nodes["right"], nodes["left"]] + np.repeat(roots, sizes)[:, None]
        children = np.where(nodes["is_leaf"][:, None], np.arange(len(nodes))[:, None], children)
        return cls(
            booster._baseline_prediction.item(),
            roots,
            nodes["feature_idx"].astype(np.int32),
            nodes["num_threshold"].copy(),
            nodes["missing_go_to_left"].astype(bool),
            children.astype(np.int32),
            nodes["value"].copy(),
        )

    def __call__(self, X: Floats) -> Floats:
        """(N,): the sum over the trees."""
        parts = np.array_split(X, 1 + len(X) * self.roots.size // NODES_AT_ONCE)
        return self.start + np.concatenate([self.value[self.leaves(x)].sum(axis=1) for x in parts])

    def leaves(self, X: Floats) -> NDArray:
        """(N, trees)."""
        node, rows = np.repeat(self.roots[None], len(X), axis=0), np.arange(len(X))[:, None]
        while True:
            x = X[rows, self.feature[node]]
            is_left = np.where(np.isnan(x), self.gap_goes_left[node], x <= self.threshold[node])
            node, before = self.children[node, is_left.astype(int)], node
            if np.array_equal(node, before):
                return node

"""Extremely randomised trees (Geurts et al. 2006), each grown on a share of the groups."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.tree import ExtraTreeRegressor

from calibrant.numerics import Floats, row_parts
from calibrant.regression.stack.parts import Guess, Part, Rows
from calibrant.regression.trees import Trees

BAG = 0.7  # of the groups
FEWEST_TREES = 12  # with which each group is out of some bags


@dataclass
class Forest(Part):
    trees: Trees  # whose value is the number of a leaf
    leaves: Floats  # (leaves, K): the mean of their rows' Y
    importances: Floats  # (D,): each input's share of what the splits gained

    @classmethod
    def fitted(
        cls, rows: Rows, count: int, leaf: int, inputs: float, split_on: Floats | None = None
    ) -> tuple[Self, Guess]:
        """`count` trees with `leaf` rows or more in a leaf, which try that share of the `inputs`.

        They choose their splits by `split_on` (N, S), or else by Y.
        """
        x, Y, random = rows.x.astype(np.float32), rows.Y, np.random.default_rng(rows.seed)
        count, group = max(FEWEST_TREES, rows.at_most(count)), np.unique_inverse(rows.groups)[1]
        turns = np.arange(count) < BAG * count  # every group is in as many bags
        bags = random.permuted(np.tile(turns, (group.max() + 1, 1)), axis=1).T[:, group]
        targets = Y if split_on is None else split_on
        grown, leaves, sums, squares = [], [], np.zeros(Y.shape), np.zeros(len(Y))
        for bag in bags:
            own = bag if bag.any() else ~bag  # as can happen with very few groups
            tree = ExtraTreeRegressor(
                min_samples_leaf=leaf, max_features=inputs, random_state=random.integers(2**31)
            )
            grown.append(tree.fit(x[own], targets[own], check_input=False))
            place = _leaf_numbers(tree)[tree.apply(x, check_input=False)]
            totals = np.column_stack([np.bincount(place[own], y) for y in Y[own].T])
            leaves.append((totals / np.bincount(place[own])[:, None]).astype(np.float32))
            sums[~bag] += (found := leaves[-1][place[~bag]].astype(float))
            squares[~bag] += found[:, 0] ** 2
        each = [tree.tree_.compute_feature_importances(normalize=False) for tree in grown]
        gains = np.sum(each, axis=0).clip(1e-12)
        means, squares = sums / (~turns).sum(), squares / (~turns).sum()
        fit = cls(_joined(grown), np.concatenate(leaves), gains / gains.sum())
        return fit, Guess(means, np.sqrt((squares - means[:, 0] ** 2).clip(0)))

    def __call__(self, x: Floats) -> Guess:
        trees, means, doubts = Trees(*self.trees), [], []  # a list, if it was loaded
        for rows in row_parts(x, 256 * x.shape[1]):
            found = self.leaves[trees.value[trees.leaves(x[rows].astype(np.float32))]]
            means.append(found.mean(axis=1, dtype=float))
            doubts.append(found[..., 0].std(axis=1, dtype=float))
        return Guess(np.concatenate(means), np.concatenate(doubts))


def _leaf_numbers(tree: Any) -> Any:
    return np.cumsum(tree.tree_.children_left < 0) - 1


def _joined(grown: list[Any]) -> Trees:
    def every(name: str) -> Any:
        return np.concatenate([getattr(tree.tree_, name) for tree in grown])

    sizes, is_leaf = [tree.tree_.node_count for tree in grown], every("children_left") < 0
    roots = np.cumsum([0, *sizes[:-1]])
    children = np.c_[every("children_right"), every("children_left")] + roots.repeat(sizes)[:, None]
    children[is_leaf] = np.flatnonzero(is_leaf)[:, None]
    return Trees(
        0.0, roots, every("feature").clip(0).astype(np.int32), every("threshold"),
        np.zeros(len(is_leaf), bool), children.astype(np.int32), is_leaf.cumsum(dtype=np.int32) - 1,
    )  # fmt: skip

"""LightGBM on each fold. The folds stop together, and their models are averaged."""

import zlib
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import lightgbm
import numpy as np
from numpy.typing import NDArray

from calibrant.numerics import Floats
from calibrant.regression.stack.parts import Guess, Part, Rows, in_order

PATIENCE, MOST_ROUNDS = 30, 500
WORK = 3e8  # rounds × trees in a round × cells of the table, beyond which the rate rises instead
REPEATABLE = {"num_threads": 1, "deterministic": True, "force_col_wise": True, "verbose": -1}


@dataclass
class Boosted(Part):
    texts: list[NDArray[np.uint8]]  # each fold's model in LightGBM's text format, compressed

    @classmethod
    def fitted(cls, rows: Rows, **settings: Any) -> tuple[Self, Guess]:
        (N, K), parts = rows.Y.shape, rows.folds()
        trees = K if K > 2 else 1
        rounds = np.clip(WORK / (trees * rows.x.size), 200 / trees**0.5, MOST_ROUNDS)
        task = {1: "l2", 2: "binary"}.get(K, "multiclass")
        settings = REPEATABLE | {
            "objective": task, "num_class": trees, "seed": rows.seed % 2**31,
            "learning_rate": min(0.2, max(0.05, 20 / rows.at_most(rounds))),
            "max_bin": 255 if rows.x.shape[1] < 40 else 63, "min_data_in_bin": 1,
            "lambda_l2": 1.0, "bagging_fraction": 0.8, "bagging_freq": int(N > 50),
        } | settings  # fmt: skip
        found: Any = lightgbm.cv(
            settings,
            lightgbm.Dataset(rows.x, rows.Y.argmax(axis=1) if K > 1 else rows.Y[:, 0]),
            rows.at_most(rounds),
            [(np.delete(np.arange(N), part), part) for part in parts],
            callbacks=[lightgbm.early_stopping(PATIENCE, verbose=False)],
            return_cvbooster=True,
        )
        folds = found["cvbooster"].boosters
        held_out = [_scores(fold, rows.x[part]) for fold, part in zip(folds, parts, strict=True)]
        texts = [zlib.compress(fold.model_to_string().encode(), 1) for fold in folds]
        fit = cls([np.frombuffer(text, np.uint8) for text in texts])
        return fit, Guess(in_order(parts, held_out))

    def __call__(self, x: Floats) -> Guess:
        return Guess(np.mean([_scores(fold, x) for fold in self._folds], axis=0))

    @cached_property
    def _folds(self) -> list[lightgbm.Booster]:
        texts = (zlib.decompress(text.tobytes()).decode() for text in self.texts)
        return [lightgbm.Booster(model_str=text) for text in texts]


def _scores(booster: Any, x: Floats) -> Floats:
    """(N, K)."""
    found = booster.predict(x, raw_score=True, num_threads=1).reshape(len(x), -1)
    return found * [-0.5, 0.5] if booster.params["objective"] == "binary" else found

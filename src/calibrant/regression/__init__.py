"""Models of a table beyond the thesis's GPs: their rivals, and `auto`, which stacks several."""

from calibrant.regression.auto import AutoClassifier, AutoRegressor
from calibrant.regression.boosting import BoostingRegressor
from calibrant.regression.constant import ConstantClassifier, ConstantRegressor
from calibrant.regression.mdn import MDNRegressor

__all__ = [
    "AutoClassifier", "AutoRegressor", "BoostingRegressor", "ConstantClassifier",
    "ConstantRegressor", "MDNRegressor",
]  # fmt: skip

from collections.abc import Callable
from typing import Any

from calibrant.data import Table
from calibrant.data.predictions import Mixtures
from calibrant.data.splits import regression_split
from calibrant.pipeline.stages import Outcome, learned_numbers


def fit_gp(
    table: Table,
    *,
    method: Callable[[], Any],
    predictors: dict[str, Callable[[], Any]],
    split: int,
) -> Outcome:
    """Fit once on the split's training rows, and let each predictor predict the test rows."""
    train, test = regression_split(len(table.targets), split)
    model = method()
    model.fit(table.inputs[train], table.targets[train])
    files = {}
    for name, make_predictor in predictors.items():
        predictor = make_predictor()
        vars(predictor).update(vars(model))  # its settings are the same, and now its fit is too
        distribution = predictor.predict_distribution(table.inputs[test])
        files[f"{name}.parquet"] = Mixtures(test, table.targets[test], distribution)
    return Outcome(files, learned_numbers(model))

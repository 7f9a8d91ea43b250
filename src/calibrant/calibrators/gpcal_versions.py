"""The migration of a `gpcal` that was saved in version 1 or 2 of the calibrator format.

Those averaged `ts` with a process of six terms. That is today's model with no share for the other
models, no weight on `interaction`, and an empty `simplex`.
"""

from typing import Any

import numpy as np

from calibrant.numerics import log_softmax

SHARED, INTERACTIONS = 28, 15  # weights
LOG_ODDS_FOR_TS = 2.0


def upgraded(state: dict[str, Any]) -> dict[str, Any]:
    if "log_shares_" in state:
        return state
    prior, classes = dict(state["prior_"]), len(state["prior_"]["mean"])
    prior["metric"] = np.eye(classes)
    prior["by_logits"] = prior.pop("inducing"), prior.pop("root")
    prior["by_probabilities"] = np.empty((0, classes)), np.empty((0, 0))
    return state | {
        "prior_": prior,
        "weights_": np.insert(state["weights_"], SHARED, np.zeros(INTERACTIONS)),
        "affine_": np.empty((0, 1 + classes)),
        "log_shares_": log_softmax(
            np.array([-np.inf, LOG_ODDS_FOR_TS, state["log_bayes_factor_"]])
        ),
    }

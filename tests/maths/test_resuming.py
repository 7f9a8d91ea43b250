"""GPs and neural calibrators under the thesis recipe go on from any epoch as if unbroken."""

import numpy as np
import pytest

from calibrant.registry import create
from calibrant.runtime.checkpointing import checkpointed_in
from tests.helpers import EveryStep, overconfident

X = np.random.default_rng(0).normal(size=(30, 2))
Y = np.sin(X).sum(1)
GP = {"inducing": 4, "epochs": 4, "start_steps": 2}
NEURAL = {"hidden": [4], "stages": [[2, 0.1], [2, 0.01]], "batch_size": 16}
BAYESIAN = NEURAL | {"samples": 2, "draws": 3, "max_accuracy_loss": 1}


@pytest.mark.parametrize(
    ("name", "settings", "saves"),
    [
        ("svgp", GP | {"hold_noise": 0.5}, 3),
        ("batgp", GP, 3),
        ("dgp2", GP, 3),
        ("tgp", GP | {"candidates": [{"blocks": 1}, {"blocks": 2}]}, 9),
        ("mfvilr", BAYESIAN | {"learn_prior": True}, 3),
        ("mfvi", BAYESIAN | {"checkpoint": 3}, 2),
        ("ne", NEURAL, 3),
    ],
)
def test_a_fit_resumes_exactly(name, settings, saves):
    def predictions(checkpoints):
        model = create(
            "gp" if "gp" in name else "calibrator", settings | {"name": name, "recipe": "thesis"}
        )
        with checkpointed_in(checkpoints):
            model.fit(*((X, Y) if "gp" in name else overconfident(60)))
        return model.predict(X) if "gp" in name else model.predict_proba(overconfident(5)[0])

    saved = EveryStep()
    unbroken = predictions(None)
    np.testing.assert_array_equal(predictions(saved), unbroken)
    assert len(saved.states) == saves
    for done, state in enumerate(saved.states, 1):
        resumed = EveryStep(state)
        np.testing.assert_array_equal(predictions(resumed), unbroken)
        assert len(resumed.states) == saves - done

"""Calibrators, on synthetic logits that are too confident and biased towards some classes."""

from functools import partial

import numpy as np
import torch
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.calibration import CalibratedClassifierCV
from sklearn.frozen import FrozenEstimator
from torch.nn.functional import cross_entropy

from benchmarks.harness import Options, Row, Timing, seconds_for
from calibrant.calibrators.mean_field import Noise, objective, published_network, total_kl
from calibrant.metrics import Categorical, nll
from calibrant.registry import create
from calibrant.tensors import descend

TEST_ROWS, REPEATS = 5000, 3
DRAWS = 30
Rows = tuple[np.ndarray, np.ndarray]


def logits(rows: int, classes: int) -> tuple[Rows, Rows]:
    """Calibration rows and test rows, in float32 as a network gives them."""
    random = np.random.default_rng(0)
    bias = random.normal(scale=0.5, size=classes).astype(np.float32)

    def drawn(count: int) -> Rows:
        true = 5 * random.standard_normal((count, classes), np.float32)
        labels = np.array([(row + random.gumbel(size=classes)).argmax() for row in true])
        return 2 * true + bias, labels

    return drawn(rows), drawn(TEST_ROWS)


def ours(method: str, rows: int, classes: int, _: Options) -> Timing:
    (z, y), (z_test, y_test) = logits(rows, classes)
    fit = create("calibrator", method)
    seconds = seconds_for(lambda: fit.fit(z, y), REPEATS)
    return Timing(seconds, nll(Categorical(fit.predict_log_proba(z_test)), y_test))


def probmetrics(method: str, rows: int, classes: int, _: Options) -> Timing:
    from probmetrics.calibrators import get_calibrator
    from probmetrics.distributions import CategoricalLogits

    (z, y), (z_test, y_test) = (map(torch.from_numpy, pair) for pair in logits(rows, classes))
    fit = get_calibrator(method)
    seconds = seconds_for(lambda: fit.fit_torch(CategoricalLogits(z), y), REPEATS)
    predicted = fit.predict_proba_torch(CategoricalLogits(z_test)).get_logits()
    return Timing(seconds, cross_entropy(predicted, y_test).item())


class Given(ClassifierMixin, BaseEstimator):
    """The classifier whose inputs are its logits."""

    def fit(self, z: np.ndarray, y: np.ndarray) -> "Given":
        self.classes_ = np.arange(z.shape[1])
        return self

    def decision_function(self, z: np.ndarray) -> np.ndarray:
        return z

    def predict(self, z: np.ndarray) -> np.ndarray:
        return z.argmax(1)


def scikit_learn(rows: int, classes: int, _: Options) -> Timing:
    (z, y), (z_test, y_test) = logits(rows, classes)
    fit = CalibratedClassifierCV(FrozenEstimator(Given().fit(z, y)), method="temperature")
    seconds = seconds_for(lambda: fit.fit(z, y), REPEATS)
    return Timing(seconds, nll(Categorical.from_probs(fit.predict_proba(z_test)), y_test))


def bayesian_step(is_looped: bool, _: Options) -> Timing:
    """One step of MFVILR on a batch of 100, with its draws as one tensor or one by one."""
    z, y = map(torch.from_numpy, logits(100, 10)[0])
    network = published_network([10, 64, 64, 10])
    optimiser = torch.optim.Adam(network.parameters(), fused=True)

    def looped() -> torch.Tensor:
        fits = [cross_entropy(network(z, Noise(1, local=True))[0], y) for _ in range(DRAWS)]
        return sum(fits) / DRAWS + 0.1 * total_kl(network)

    loss = looped if is_looped else partial(objective, network, z, y, Noise(DRAWS, True), 0.1)
    return Timing(seconds_for(lambda: descend(optimiser, loss()), 100, warm_up=10))


def _temperature(rows: int, classes: int) -> Row:
    baselines = {
        "probmetrics": partial(probmetrics, "temp-scaling", rows, classes),
        "scikit-learn": partial(scikit_learn, rows, classes),
    }
    return Row(f"ts at {rows} x {classes}", partial(ours, "ts", rows, classes), baselines, 2)


ROWS = {
    "mfvilr": Row(
        f"mfvilr 64-64, S = {DRAWS}, one step",
        partial(bayesian_step, False),
        {"a loop over draws": partial(bayesian_step, True)},
        target=4,
    ),
    "ts": _temperature(5000, 100),
    "ts-large": _temperature(25_000, 1000),
    "sms": Row(
        "sms at 5000 x 100",
        partial(ours, "sms", 5000, 100),
        {"probmetrics": partial(probmetrics, "sms", 5000, 100)},
        target=1.5,
    ),
}

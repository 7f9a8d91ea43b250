"""Calibrators, on synthetic logits that are too confident and biased towards some classes."""

from collections.abc import Callable
from functools import partial
from itertools import pairwise, product

import numpy as np
import torch
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.calibration import CalibratedClassifierCV
from sklearn.frozen import FrozenEstimator
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, linear

from benchmarks.harness import Options, Timing, seconds_for
from benchmarks.rows import Row
from calibrant.calibrators import MFVILR
from calibrant.metrics import Categorical, nll
from calibrant.nn.mean_field import Noise, objective, published_network
from calibrant.nn.tensors import descend
from calibrant.registry import create

TEST_ROWS, REPEATS = 5000, 5
WIDTHS, DRAWS, BETA = [10, 64, 64, 10], 30, 0.1
# Neither side goes on to choose its winner's number of draws.
SEARCHED = {"recipe": "thesis", "hidden": WIDTHS[1:-1], "samples": 1, "draws": 1}
SEARCHED |= {"max_accuracy_loss": 1}  # some candidates collapse, and are timed all the same
CANDIDATES = [
    {"beta": beta, "stages": [(10, rate), (10, rate / 10)]}
    for beta, rate in product([1e-4, 1e-3, 0.01, 0.1], [0.003, 0.01, 0.03, 0.1])
]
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
    seconds = seconds_for(lambda: fit.fit(z, y), REPEATS, warm_up=1)
    return Timing(seconds, nll(Categorical(fit.predict_log_proba(z_test)), y_test))


def probmetrics(method: str, rows: int, classes: int, _: Options) -> Timing:
    from probmetrics.calibrators import get_calibrator
    from probmetrics.distributions import CategoricalLogits

    (z, y), (z_test, y_test) = (map(torch.from_numpy, pair) for pair in logits(rows, classes))
    fit = get_calibrator(method)
    seconds = seconds_for(lambda: fit.fit_torch(CategoricalLogits(z), y), REPEATS, warm_up=1)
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
    seconds = seconds_for(lambda: fit.fit(z, y), REPEATS, warm_up=1)
    return Timing(seconds, nll(Categorical.from_probs(fit.predict_proba(z_test)), y_test))


def draws_as_one(options: Options) -> Timing:
    """One step of MFVILR on a batch of 100."""
    z, y = _batch(options.device)
    network = published_network(WIDTHS).to(options.device)
    return _step(network, lambda: objective(network, z, y, Noise(DRAWS, local=True), BETA))


class LocalLinear(nn.Module):
    """The local reparameterisation as it is usually written."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.W, self.W_log_variance = (nn.Parameter(torch.randn(outputs, inputs)) for _ in range(2))
        self.b, self.b_log_variance = (nn.Parameter(torch.zeros(outputs)) for _ in range(2))

    def forward(self, x: Tensor) -> Tensor:
        variance = linear(x**2, self.W_log_variance.exp(), self.b_log_variance.exp())
        return linear(x, self.W, self.b) + variance.sqrt() * torch.randn_like(variance)

    def kl(self) -> Tensor:
        pairs = (self.W, self.W_log_variance), (self.b, self.b_log_variance)
        return sum((v.exp() + mean**2 - 1 - v).sum() / 2 for mean, v in pairs)


def draws_in_a_loop(options: Options) -> Timing:
    z, y = _batch(options.device)
    first, second, last = layers = [LocalLinear(*sizes) for sizes in pairwise(WIDTHS)]
    network = nn.Sequential(first, nn.ReLU(), second, nn.ReLU(), last).to(options.device)

    def loss() -> Tensor:
        fit = sum(cross_entropy(network(z), y) for _ in range(DRAWS)) / DRAWS
        return fit + BETA * sum(layer.kl() for layer in layers)

    return _step(network, loss)


def _batch(device: str) -> list[Tensor]:
    return [torch.tensor(array, device=device) for array in logits(100, WIDTHS[0])[0]]


def _step(network: nn.Module, loss: Callable[[], Tensor]) -> Timing:
    optimiser = torch.optim.Adam(network.parameters(), fused=True)
    return Timing(seconds_for(lambda: descend(optimiser, loss()), 100, warm_up=10))


def search(choose: Callable[[Rows, Rows, str], MFVILR], options: Options) -> Timing:
    """Fit each candidate to 10 000 rows, and choose by its ECE on 2 000 others."""
    train, held_out, test = (_peaked(rows) for rows in (10_000, 2000, TEST_ROWS))
    MFVILR(**SEARCHED, stages=[(1, 0.01)], device=options.device).fit(*held_out)  # warms up
    chosen = []
    seconds = seconds_for(lambda: chosen.append(choose(train, held_out, options.device)))
    return Timing(seconds, _nll_of(chosen[0], test))


def _peaked(rows: int) -> Rows:
    """One class far ahead, and now and then wrong. On `logits` every candidate collapses."""
    random, classes = np.random.default_rng(rows), WIDTHS[0]
    ahead, other = random.integers(classes, size=(2, rows))
    z = 16 * np.eye(classes)[ahead] + 2 * random.normal(size=(rows, classes))
    return z, np.where(random.random(rows) < 0.9, ahead, other)


def as_a_stack(train: Rows, held_out: Rows, device: str) -> MFVILR:
    return MFVILR(**SEARCHED, candidates=CANDIDATES, device=device).fit(*held_out, train=train)


def one_after_another(train: Rows, held_out: Rows, device: str) -> MFVILR:
    fits = (MFVILR(**SEARCHED, **c, device=device).fit(*held_out, train=train) for c in CANDIDATES)
    return min(fits, key=lambda fit: fit.held_out_ece_.min())


def _nll_of(fit: MFVILR, rows: Rows) -> float:
    return nll(Categorical(fit.predict_log_proba(rows[0])), rows[1])


def _temperature(rows: int, classes: int) -> Row:
    baselines = {
        "probmetrics": partial(probmetrics, "temp-scaling", rows, classes),
        "scikit-learn": partial(scikit_learn, rows, classes),
    }
    return Row(f"ts at {rows} x {classes}", partial(ours, "ts", rows, classes), baselines, 2)


ROWS = {
    "mfvilr": Row(
        f"mfvilr 64-64, S = {DRAWS}, one step",
        draws_as_one,
        {"a loop over draws": draws_in_a_loop},
        target=4,
    ),
    "search": Row(
        f"mfvilr 64-64, S = 1, a search over {len(CANDIDATES)} settings",
        partial(search, as_a_stack),
        {"one after another": partial(search, one_after_another)},
        target=5,
    ),
    "ts": _temperature(5000, 100),
    "ts-large": _temperature(25_000, 1000),
    "gpcal": Row(
        "gpcal at 5000 x 10",
        partial(ours, "gpcal", 5000, 10),
        {"probmetrics's sms": partial(probmetrics, "sms", 5000, 10)},
        target=None,
    ),
    "sms": Row(
        "sms at 5000 x 100",
        partial(ours, "sms", 5000, 100),
        {"probmetrics": partial(probmetrics, "sms", 5000, 100)},
        target=1.5,
    ),
}

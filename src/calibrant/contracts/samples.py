"""The small seeded data on which clauses are tried."""

import numpy as np

from calibrant.data import Images, Table
from calibrant.numerics import Floats, Labels


def overconfident(rows: int, classes: int = 4, seed: int = 0) -> tuple[Floats, Labels]:
    """Logits (N, K) that are biased and three times too large, and labels (N,)."""
    random = np.random.default_rng(seed)
    true = 2 * random.normal(size=(rows, classes))
    labels = (true + random.gumbel(size=true.shape)).argmax(axis=1)
    return 3 * (true + (np.arange(classes) == 0)), labels


def images(rows: int, channels: int, side: int, classes: int) -> Images:
    """A noisy pattern for each class. The last quarter are for testing."""
    random, labels = np.random.default_rng(0), np.arange(rows) % classes
    patterns = random.integers(192, size=(classes, channels, side, side))
    pixels = patterns[labels] + random.integers(64, size=(rows, channels, side, side))
    return Images(pixels.astype(np.uint8), labels, np.arange(rows) >= rows * 3 // 4)


def table(features: int = 3, classes: int = 0) -> Table:
    """A wave in the first column, as targets near 100 or cut into equal classes."""
    random = np.random.default_rng(0)
    x = random.normal(size=(60, features))
    y = 100 + 5 * np.sin(x[:, 0]) + random.normal(size=len(x))
    if not classes:
        return Table(x, y)
    labels = y.argsort().argsort() * classes // len(y)
    return Table(x, labels, classes=tuple(map(str, range(classes))))

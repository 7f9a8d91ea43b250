"""Small synthetic data with the form of a real data set, for a rehearsal."""

import zlib
from typing import Literal

import numpy as np

from calibrant.data.containers import Images, Table

ROWS = 140
BINARY = ("vggface2", "adience", "banknote", "heart", "movement")  # the others get four classes
# The scale of each input, where a figure needs one like the real data's: a time in seconds, or a
# place in metres. Any other table has three inputs of scale 1.
UNITS = {"air_quality": [650_000], "rainfall": [80_000, 50_000]}


def stand_in(
    *, like: str, task: Literal["images", "regression", "classification"], fixed_test: bool
) -> Images | Table:
    """`like` names the real data set. Images, and tables with `fixed_test`, test on 40 rows."""
    random = np.random.default_rng(zlib.crc32(like.encode()))
    classes = 2 if like in BINARY else 4
    is_test = np.arange(ROWS) >= ROWS - 40
    if task == "images":
        labels = np.arange(ROWS) % classes
        colours = random.normal(size=(classes, 3))[labels] + random.normal(size=(ROWS, 3)) / 2
        shades = 128 + 30 * (colours[:, :, None, None] + random.normal(size=(ROWS, 3, 16, 16)))
        return Images(shades.clip(0, 255).astype(np.uint8), labels, is_test)
    units = UNITS.get(like, [1, 1, 1])
    inputs = random.uniform(-2, 2, size=(ROWS, len(units))) * units
    signal = np.sin(inputs / units).sum(axis=1) + random.normal(scale=0.3, size=ROWS)
    marks = is_test if fixed_test else None
    if task == "regression":
        return Table(inputs, np.exp(signal / 2), is_test=marks)
    labels = signal.argsort().argsort() * classes // ROWS
    return Table(inputs, labels, is_test=marks, classes=tuple(map(str, range(classes))))

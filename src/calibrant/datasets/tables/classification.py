"""The classification sets, with the rows in the order that the thesis's splits assume."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from calibrant.data.containers import Table
from calibrant.datasets.raw_files import Content, RawFile, opened
from calibrant.datasets.tables.parsing import UCI, numbers, require_shape
from calibrant.registry import register

ACTIVITIES = ("bending1", "bending2", "cycling", "lying", "sitting", "standing", "walking")

AVILA = RawFile(
    "avila.zip",
    UCI + "00459/avila.zip",
    members={
        "avila-tr.txt": "md5:b78ee4f810c6de0e0c933ef36345f53b",
        "avila-ts.txt": "md5:b0eb4691d779086bcd73ae4951b891ee",
    },
)
BANKNOTE = RawFile(
    "data_banknote_authentication.txt",
    UCI + "00267/data_banknote_authentication.txt",
    "md5:3f64e2b50525a2f36dcd947eaf7bac8a",
)
HEART = RawFile(
    "heart_failure_clinical_records_dataset.csv",
    UCI + "00519/heart_failure_clinical_records_dataset.csv",
    "md5:690e98e799498994da318807f5c5f476",
)
MOVEMENT = RawFile(
    "MovementAAL.zip",
    UCI + "00348/MovementAAL.zip",
    members={"dataset/MovementAAL_RSS_*.csv": "", "dataset/MovementAAL_target.csv": ""},
)
ACTIVITY = RawFile(
    "AReM.zip",
    UCI + "00366/AReM.zip",
    members={f"{name}/dataset*.csv": "" for name in ACTIVITIES},
    aliases=("AReM_repacked.zip",),
)


@register("dataset", "avila", family="classification", fixed_test=True)
def avila(*, data_dir: Path | None = None) -> Table:
    """The copyists of the Avila Bible (De Stefano et al. 2018), with the publisher's test set."""
    with opened(AVILA, data_dir) as raw:
        train, test = (raw.files[name].decode().split() for name in AVILA.members)
        cells = np.array([line.split(",") for line in train + test])
        letters, labels = np.unique(cells[:, -1], return_inverse=True)
        return Table(
            cells[:, :-1].astype(np.float64),
            labels.astype(np.int64),
            classes=tuple(letters.tolist()),
            is_test=np.arange(len(cells)) >= len(train),
            sources=raw.sources,
        )


@register("dataset", "banknote", family="classification")
def banknote(*, data_dir: Path | None = None) -> Table:
    """Genuine and forged banknotes (Lohweg 2012)."""
    with opened(BANKNOTE, data_dir) as raw:
        return _label_last(numbers(raw.only), ("0", "1"), raw)


@register("dataset", "heart", family="classification")
def heart(*, data_dir: Path | None = None) -> Table:
    """Deaths from heart failure (Ahmad et al. 2017). The yes-or-no columns stay as they are."""
    with opened(HEART, data_dir) as raw:
        return _label_last(numbers(raw.only, skip=1), ("survived", "died"), raw, (1, 3, 5, 9, 10))


@register("dataset", "movement", family="classification")
def movement(*, data_dir: Path | None = None) -> Table:
    """Whether a walk leads to another room (Bacciu et al. 2014). Each time step is a row."""
    with opened(MOVEMENT, data_dir) as raw:
        labels = {
            f"dataset/MovementAAL_RSS_{walk:.0f}.csv": int(label > 0)
            for walk, label in numbers(raw.files["dataset/MovementAAL_target.csv"])
        }
        values = _time_steps(raw, labels)
        require_shape(values, 13_197, 5)
        return _label_last(values, ("same room", "another room"), raw)


@register("dataset", "activity", family="classification")
def activity(*, data_dir: Path | None = None) -> Table:
    """Activities, from worn radio sensors (Palumbo et al. 2016). Each time step is a row."""
    with opened(ACTIVITY, data_dir) as raw:
        labels = {name: ACTIVITIES.index(name.partition("/")[0]) for name in raw.files}
        values = _time_steps(raw, labels)[:, 1:]  # the first column is the time
        require_shape(values, 42_239, 7)
        return _label_last(values, ACTIVITIES, raw)


def _time_steps(raw: Content, labels: dict[str, int]) -> NDArray[np.float64]:
    """The recordings' rows, each followed by its label, stacked and shuffled as the author did."""
    recordings = [(numbers(raw.files[name]), labels[name]) for name in sorted(labels)]
    values = np.vstack([np.c_[steps, np.full(len(steps), label)] for steps, label in recordings])
    random = np.random.RandomState(0)
    for _ in range(20):
        values = values[random.permutation(len(values))]
    return values


def _label_last(
    values: NDArray[np.float64],
    classes: tuple[str, ...],
    raw: Content,
    unscaled: tuple[int, ...] = (),
) -> Table:
    labels = values[:, -1].astype(np.int64)
    return Table(values[:, :-1], labels, classes=classes, unscaled=unscaled, sources=raw.sources)

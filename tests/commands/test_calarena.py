import h5py
import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax
from sklearn.metrics import brier_score_loss, log_loss

from calibrant.calibrators import TemperatureScaling, Uncalibrated
from calibrant.data.logits.calarena import experiments_in
from calibrant.errors import NumericalFailure
from calibrant.experiments.calarena import kuiper, run_benchmark
from calibrant.metrics import Categorical
from tests.helpers import overconfident

NAMES = ["007/forest", "NA/boosting", "wine/forest"]  # the first two are text, to stay as they are


def arrays(classes, seed):
    found = {}
    for offset, split in enumerate(("cal", "test")):
        z, y = overconfident(200 + offset, 2 * seed + offset, classes=classes)
        p = softmax(z / 1.5, axis=1).astype(np.float32)
        found |= {f"probas_{split}": p[:, 1] if classes == 2 else p, f"labels_{split}": y}
    return found


def benchmark(path, classes=2, **changes):
    with h5py.File(path, "w") as file:
        for seed, name in enumerate(NAMES):
            for key, values in (arrays(classes, seed) | changes).items():
                if values is not None:
                    file.create_dataset(f"{name}/{key}", data=values, compression="gzip")
    return path


@pytest.mark.parametrize(
    ("classes", "columns"),
    [
        (2, "ts_brier,ts_logloss,ts_kuiper,ts_ece-15,ts_accuracy,ts_time"),
        (3, "n_classes,ts_brier,ts_logloss,ts_ece-15,ts_accuracy,ts_time"),
    ],
)
def test_results_are_in_calarenas_format_and_ranked_beside_its_own(run, tmp_path, classes, columns):
    benchmark(tmp_path / "cv.h5", classes)
    folder = tmp_path / "results/cv"
    folder.mkdir(parents=True)
    lines = [f"{name.replace('/', ',')},{brier}" for name, brier in zip(NAMES, "990", strict=True)]
    (folder / "Theirs.csv").write_text("\n".join(["dataset,model,Theirs_brier", *lines]))
    (folder / "Partial.csv").write_text("dataset,model,Partial_brier\nwine,forest,0")
    text = run("calarena", "cv.h5", "--methods", "ts").out
    assert [line.split()[:2] for line in text.splitlines()[1:]] == [
        ["ts", "0.667"],
        ["Theirs", "0.333"],
    ]
    written = (folder / "ts.csv").read_text()
    assert written.startswith(f"dataset,model,cal_size,test_size,{columns}\n007,forest,200,201,")
    given, row = arrays(classes, 2), pd.read_csv(folder / "ts.csv").iloc[2]
    fitted = TemperatureScaling().fit(given["probas_cal"], given["labels_cal"])
    p, y = fitted.predict_proba(given["probas_test"]), given["labels_test"]
    assert row["ts_logloss"] == pytest.approx(log_loss(y, p))
    assert row["ts_brier"] == pytest.approx(brier_score_loss(y, p, scale_by_half=False))


def test_kuipers_statistic_is_the_range_of_the_running_error():
    p = np.array([0.9, 0.2, 0.4, 0.5])  # in order, y − p sums to 0.8, 0.4, −0.1 and 0
    found = kuiper(Categorical.from_probs(np.c_[1 - p, p]), np.array([1, 1, 0, 0]))
    assert found == pytest.approx(0.9 / 4)


@pytest.mark.parametrize(
    ("present", "theirs"),  # as probmetrics 1.3.0 scores them
    [([0, 1, 2, 3], 0.1045166), ([0, 2, 3], 0.5047510), ([1, 3], 0.4352769)],
)
def test_the_ece_drops_the_classes_that_no_test_row_has(tmp_path, present, theirs):
    labels = np.array(present)[arrays(4, 0)["labels_test"] % len(present)]
    file = benchmark(tmp_path / "a.h5", 4, labels_test=labels)
    results = run_benchmark(file, experiments_in(file)[:1], "m", Uncalibrated, tmp_path / "notes")
    assert results["m_ece-15"].item() == pytest.approx(theirs, abs=1e-6)


def test_an_interrupted_run_goes_on_and_a_failed_fit_has_no_score(tmp_path):
    file, notes = benchmark(tmp_path / "a.h5"), tmp_path / "notes"
    endings = iter([None, KeyboardInterrupt, NumericalFailure("no luck"), None])

    def make(**settings):
        if ending := next(endings):
            raise ending
        return TemperatureScaling(**settings)

    with pytest.raises(KeyboardInterrupt):
        run_benchmark(file, experiments_in(file), "m", make, notes)
    with pytest.warns(UserWarning, match="m failed on NA/boosting: no luck"):
        results = run_benchmark(file, experiments_in(file), "m", make, notes)
    assert results["m_brier"].isna().tolist() == [False, True, False]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"probas_cal": None}, "it has no DATASET/MODEL/probas_cal"),
        ({"labels_test": None}, "007/forest: it has no labels_test"),
        ({"labels_cal": np.arange(200) % 2 + 1}, "the label 2 is not a whole number from 0 to 1"),
        ({"probas_cal": np.full(200, 3.0)}, "007/forest: cal_probs, row 0: "),
    ],
)
def test_a_faulty_file_is_refused(run, tmp_path, changes, message):
    benchmark(tmp_path / "a.h5", **changes)
    assert message in run("calarena", "a.h5", status=2).err


def test_another_kind_of_file_and_anothers_results_are_refused(run, tmp_path):
    (tmp_path / "a.h5").write_text("version https://git-lfs")
    assert "cannot be read as HDF5" in run("calarena", "a.h5", status=2).err
    benchmark(tmp_path / "a.h5")
    (tmp_path / "gpcal.csv").write_text("mine")
    refusal = run("calarena", "a.h5", "--out", ".", status=2).err
    assert "would be lost" in refusal
    assert (tmp_path / "gpcal.csv").read_text() == "mine"

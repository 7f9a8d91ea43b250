"""The readers of the public sets. With PUBLIC_LOGITS, a data folder, on the publishers' files."""

import hashlib
import os
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax

from calibrant.config.public_logits import described, public_sets
from calibrant.datasets.public_logits import read_public
from calibrant.datasets.raw_files import Unavailable
from calibrant.metrics import Categorical, accuracy

P = np.array([[0.5, 0.5, 0], [0.2, 0.2, 0.6], [0.1, 0.8, 0.1], [0.7, 0.2, 0.1]])
Y = np.array([0, 2, 1, 1])
# In percent on the test rows, from a conversion of the same files that shares no code with ours.
ACCURACIES = {
    "cifar10_resnet20": 92.78, "cifar10_repvgg_a2": 95.32, "cifar10_vgg19_bn": 93.70,
    "cifar10_resnet50": 86.13, "cifar10_resnet50_mukhoti": 95.02, "cifar10_wrn16_4": 91.06,
    "cifar10_cleanlab": 93.10, "cifar100_resnet20": 69.08, "cifar100_repvgg_a2": 77.78,
    "cifar100_vgg19_bn": 73.68, "cifar100_densenet_bc100": 75.98, "pathmnist_resnet50": 90.92,
    "emotion4": 54.15, "iemocap_wav2vec": 65.07, "supernova_boosted_forest": 90.84,
    "supernova_knn": 83.94, "supernova_mlp": 84.52, "supernova_naive_bayes": 80.12,
    "supernova_svm": 84.46, "pneumoniamnist_resnet50": 88.78, "sst2_gpt2": 59.82,
    "sst2_gpt2_4shot": 48.08, "imdb_cleanlab": 89.72, "fvcaus_plda": 93.30,
    "imagenet_top1_efficientnet_b3": 83.69, "imagenet_top1_resnext101": 83.07,
    "nba_games_538": 66.08, "cell_segment_logistic": 76.63, "cell_segment_naive_bayes": 76.83,
    "census_employment": 82.81,
}  # fmt: skip


def pinned(folder):
    sums = {path.name: hashlib.sha256(path.read_bytes()).hexdigest() for path in folder.iterdir()}
    return {"files": {name: ["", sha256] for name, sha256 in sums.items()}}


def in_file_order(description, folder):
    found, _ = read_public(description | pinned(folder), folder)
    order = found.rows.argsort()
    return softmax(found.logits[order], axis=1), found.labels[order].tolist()


def test_every_set_is_pinned_by_commit_and_checksum():
    assert public_sets() == list(ACCURACIES)
    for name in public_sets():
        for url, sha256 in described(name)["files"].values():
            assert re.match(r"https://raw\.githubusercontent\.com/[\w-]+/[\w-]+/[0-9a-f]{40}/", url)
            assert re.fullmatch("[0-9a-f]{64}", sha256)


def test_a_matrix_with_one_hot_labels_and_a_rounded_zero(tmp_path):
    np.savetxt(tmp_path / "p.csv", P)
    np.savetxt(tmp_path / "y.csv", np.eye(3)[Y])
    description = {"probs": {"file": "p.csv"}, "labels": {"file": "y.csv"}, "layout": "matrix"}
    p, y = in_file_order(description, tmp_path)
    np.testing.assert_allclose(p, [np.array([0.5, 0.5, 0.05]) / 1.05, *P[1:]], rtol=1e-6)
    assert y == Y.tolist()


@pytest.mark.parametrize("labels", [{"classes": ["dog", "cat"]}, {"positive_if_equal_to": "said"}])
def test_a_table_with_one_probability_and_labels_that_are_text(tmp_path, labels):
    pd.DataFrame({"p": P[:, 0], "is": ["cat", "dog", "dog", "cat"], "said": "cat"}).to_parquet(
        tmp_path / "a.pq"
    )
    columns = {"probs": {"file": "a.pq", "take": "p"}, "labels": {"file": "a.pq", "take": "is"}}
    p, y = in_file_order(columns | labels, tmp_path)
    np.testing.assert_allclose(p[:, 1], P[:, 0], rtol=1e-6)
    assert y == [1, 0, 0, 1]


def test_rows_are_the_publishers_split_or_are_cut_and_halved(tmp_path):
    np.savez(tmp_path / "a.npz", z=P, y=Y, z_val=P[:1], y_val=Y[:1])
    test, val = (
        {"logits": {"file": "a.npz", "take": f"z{s}"}, "labels": {"file": "a.npz", "take": f"y{s}"}}
        for s in ("", "_val")
    )
    test |= pinned(tmp_path)
    found, _ = read_public(test | {"validation": val}, tmp_path)
    assert [found.of(split).labels.tolist() for split in ("val", "test")] == [[0], Y.tolist()]
    found, _ = read_public(test | {"rows": 2}, tmp_path)
    assert found.rows.tolist() == np.random.RandomState(0).permutation(4)[:2].tolist()
    assert found.splits.tolist() == ["val", "test"]
    np.savez(tmp_path / "a.npz", z=P, y=Y[::-1])
    with pytest.raises(Unavailable, match="checksum"):
        read_public(test, tmp_path)


@pytest.mark.skipif("PUBLIC_LOGITS" not in os.environ, reason="set PUBLIC_LOGITS to a data folder")
@pytest.mark.parametrize("name", ACCURACIES)
def test_the_publishers_files_give_the_known_accuracy(name):
    test = read_public(described(name), Path(os.environ["PUBLIC_LOGITS"]))[0].of("test")
    found = accuracy(Categorical.from_logits(test.logits), test.labels)
    assert 100 * found == pytest.approx(ACCURACIES[name], abs=0.03)

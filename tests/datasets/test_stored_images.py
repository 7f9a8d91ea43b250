"""How images are stored, and how an edit to their folder is noticed."""

import os
import tracemalloc

import numpy as np
import pytest
import safetensors.numpy

from calibrant.data import Images
from calibrant.data.containers import PixelStream
from calibrant.runtime import progress
from calibrant.store import manifests
from calibrant.store.datasets import read_dataset, write_dataset
from calibrant.store.files import checksum
from calibrant.store.layout import Layout
from tests.datasets.archives import write_files


def test_every_field_is_stored_as_valid_safetensors(tmp_path):
    pixels = np.arange(90, dtype=np.uint8).reshape(3, 5, 2, 3).transpose(0, 3, 1, 2)
    columns = pixels, np.array([0, 1, 0], np.uint8), np.array([False, False, True])
    for written in (
        Images(*columns, classes=("é", '"'), groups=np.array([7, 7, 2])),
        Images(*columns),
    ):
        write_dataset(tmp_path / "data", written)
        found = read_dataset(tmp_path / "data")
        np.testing.assert_equal(vars(found), vars(written))
        np.testing.assert_equal(safetensors.numpy.load_file(tmp_path / "data")["pixels"], pixels)
    assert isinstance(found.pixels, np.memmap)
    assert not found.pixels.flags.writeable


def test_writing_and_opening_take_little_memory_and_show_progress(tmp_path, monkeypatch, caplog):
    def backwards():
        return ((row, np.full((3, 300, 300), row, np.uint8)) for row in reversed(range(100)))

    monkeypatch.setattr(progress, "SECONDS_BETWEEN_LINES", 0)
    caplog.set_level("INFO", "calibrant")
    rows = np.arange(100)
    tracemalloc.start()
    try:
        pixels = PixelStream.of((100, 3, 300, 300), backwards)
        write_dataset(tmp_path / "data", Images(pixels, rows % 2, rows > 90))
        found = read_dataset(tmp_path / "data")
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < found.pixels.nbytes / 10
    assert found.pixels[:, 2, -1, -1].tolist() == rows.tolist()
    assert "image 50 of 100" in caplog.text


CHANGES = {
    "added": (lambda folder: (folder / "b/2.png").write_text("new"), False),
    "removed": (lambda folder: (folder / "a/deep/1.png").unlink(), False),
    "edited": (lambda folder: (folder / "a/deep/1.png").write_text("ONE"), False),
    "relabelled": (lambda folder: (folder / "b/1.png").rename(folder / "a/z.png"), False),
    "touched": (lambda folder: (folder / "b/1.png").touch(), True),
    "littered": (lambda folder: (folder / "b/.DS_Store").write_text("x"), True),
    "gone": (lambda folder: folder.rename(folder.with_name("elsewhere")), True),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_manifest_holds_until_its_folder_is_edited(tmp_path, monkeypatch, change):
    folder, layout = tmp_path / "images", Layout(tmp_path / "results")
    write_files(folder, {"a/deep/1.png": "one", "b/1.png": "two"})
    for path in folder.rglob("*.png"):
        os.utime(path, (0, 0))
    monkeypatch.setattr(manifests, "describe_environment", dict)
    manifests.write_manifest(layout, "job", "print", [], {str(folder): checksum(folder)})
    with monkeypatch.context() as unread:
        unread.setattr(manifests, "checksum", None)
        assert manifests.manifest_holds(layout, "job", "print")
    make, holds = CHANGES[change]
    make(folder)
    assert manifests.manifest_holds(layout, "job", "print") == holds

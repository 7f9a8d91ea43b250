import sys

import pytest

from calibrant.datasets import raw_files
from calibrant.datasets.inventory import FILES, whereabouts
from calibrant.registry.catalogue import Catalogue
from tests.datasets.archives import write_files
from tests.helpers import execute

BUNDLED = {"mnist5k", "boston", "breast_cancer"}


def test_every_built_in_data_set_is_listed_or_bundled():
    assert set(FILES) == {entry.name for entry in Catalogue().entries("dataset")} - BUNDLED
    assert whereabouts("boston", None) == whereabouts("my_own", None) == []


def test_each_reader_asks_first_for_the_file_listed_first(tmp_path, monkeypatch):
    def refuse(url, *_):
        raise OSError("offline")

    monkeypatch.setattr(raw_files, "download", refuse)
    catalogue = Catalogue()
    for name, files in FILES.items():
        with pytest.raises(raw_files.Unavailable, match=files[0].name):
            catalogue.find("dataset", name).load()(data_dir=tmp_path)


def test_each_state(tmp_path):
    def states(name):
        return [(file.state, file.path) for file in whereabouts(name, tmp_path / "data")]

    names = ["data/car_ims/000001.jpg", "data/cifar-10-binary.tar.gz", "cache/test_32x32.mat"]
    write_files(tmp_path, dict.fromkeys(names, "never read"))
    assert states("cars") == [("supplied", tmp_path / "data/car_ims"), ("by hand", None)]
    assert states("cifar10") == [("supplied", tmp_path / names[1])]
    assert states("svhn") == [("download", None), ("cached", tmp_path / names[2])]
    assert whereabouts("protein", None)[0].url.endswith("/CASP.csv")


def test_no_reader_imports_torch():
    names = "datasets.inventory", "datasets.images.folder", "store.datasets"
    modules = ", ".join(f"calibrant.{name}" for name in names)
    execute(sys.executable, "-c", f"import sys, {modules}; assert 'torch' not in sys.modules")

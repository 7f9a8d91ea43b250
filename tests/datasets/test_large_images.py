"""Birds, Cars and the face sets, on small archives in their publishers' layouts."""

import io
from dataclasses import replace

import numpy as np
import pytest
from scipy.io import savemat

from calibrant.datasets.images import birds, cars, faces
from calibrant.datasets.inventory import whereabouts
from calibrant.datasets.raw_files import Unavailable
from calibrant.store.datasets import read_dataset, write_dataset
from tests.datasets.archives import encoded, plain, write_archive, write_files

PHOTO = np.random.default_rng(0).integers(256, size=(320, 330, 3), dtype=np.uint8)
RAMP = np.array([[0, 200], [0, 200]], np.uint8)
both_forms = pytest.mark.parametrize("packed", [True, False], ids=["packed", "unpacked"])


def stored(images, folder):
    write_dataset(folder / "stored", images)
    return read_dataset(folder / "stored")


def picture(images, row):
    return images.pixels[row].transpose(1, 2, 0)


BIRDS = {
    "images.txt": "1 001.Sooty_Albatross/a.jpg\n2 002.Auklet/b.jpg\n3 002.Auklet/c.jpg\n",
    "images/001.Sooty_Albatross/a.jpg": encoded(PHOTO),
    "images/002.Auklet/b.jpg": encoded(PHOTO[..., 0]),
    "images/002.Auklet/c.jpg": encoded(RAMP),
    "bounding_boxes.txt": "1 10.0 20.0 300.0 100.0\n2 229.0 5.0 150.0 300.0\n3 0.0 0.0 2.0 2.0\n",
    "image_class_labels.txt": "1 1\n2 2\n3 2\n",
    "train_test_split.txt": "1 0\n2 1\n3 1\n",
    "classes.txt": "1 001.Sooty_Albatross\n2 002.Auklet\n",
    "parts/parts.txt": "1 back\n",
}


@both_forms
def test_birds_are_cropped_wrapped_and_resized(tmp_path, monkeypatch, packed):
    files = {f"CUB_200_2011/{name}": content for name, content in BIRDS.items()}
    write_archive(tmp_path / "CUB_200_2011.tgz", files | {"attributes.txt": "1 x\n"}, packed)
    monkeypatch.setattr(birds, "BIRDS", replace(birds.BIRDS, checksum=""))
    images = stored(birds.birds(data_dir=tmp_path), tmp_path)
    assert (images.labels.tolist(), images.is_test.tolist()) == ([0, 1, 1], [True, False, False])
    assert images.classes == ("Sooty Albatross", "Auklet")
    np.testing.assert_array_equal(picture(images, 0), np.tile(PHOTO[20:120, 10:310], (3, 1, 1)))
    # The box overruns the image, which leaves 101 columns: 99 go before them, and 100 after.
    columns = 229 + (np.arange(300) - 99) % 101
    np.testing.assert_array_equal(images.pixels[1], [PHOTO[5:305, columns, 0]] * 3)
    bilinear = np.interp(np.arange(300) + 0.5, [75, 225], [0, 200])
    np.testing.assert_allclose(images.pixels[2, 1, 40], bilinear, atol=0.51)


def write_cars(folder, packed=True, second=None):
    corners = [(f"bbox_{corner}", "O") for corner in ("x1", "y1", "x2", "y2")]
    fields = [("relative_im_path", "O"), *corners, ("class", "O"), ("test", "O")]
    small, large = np.uint8, np.uint16  # MATLAB stores each number in the least type that fits
    rows = [
        ("car_ims/000001.jpg", small(11), small(21), large(310), large(320), small(2), small(0)),
        ("car_ims/000002.jpg", small(1), small(1), small(255), small(6), small(1), small(1)),
    ]
    names = np.array([["AM General Hummer SUV 2000", "Acura RL Sedan 2012"]], object)
    savemat(
        folder / "cars_annos.mat", {"annotations": np.array([rows], fields), "class_names": names}
    )
    files = {
        "car_ims/000001.jpg": encoded(PHOTO),
        "car_ims/000002.jpg": second or plain(90, "JPEG"),
    }
    write_archive(folder / "car_ims.tgz", files, packed)


@both_forms
def test_cars_boxes_count_from_one_and_include_both_ends(tmp_path, packed):
    write_cars(tmp_path, packed)
    images = stored(cars.cars(data_dir=tmp_path), tmp_path)
    np.testing.assert_array_equal(picture(images, 0), PHOTO[20:320, 10:310])
    assert np.unique(images.pixels[1]).tolist() == [90]
    assert (images.labels.tolist(), images.is_test.tolist()) == ([1, 0], [False, True])
    assert images.classes[1] == "Acura RL Sedan 2012"


@pytest.mark.parametrize("layout", ["packed", "torchvision's", "each archive in a folder"])
def test_cars_are_read_from_the_release_with_a_devkit(tmp_path, layout):
    def annotations(*rows, labelled=True):
        names = ["bbox_x1", "bbox_y1", "bbox_x2", "bbox_y2", "class" if labelled else "x", "fname"]
        return mat(annotations=np.array([list(rows)], [(name, "O") for name in names]))

    def mat(**variables):
        savemat(file := io.BytesIO(), variables)
        return file.getvalue()

    rows = (11, 21, 310, 320, 2, "00001.jpg"), (1, 1, 255, 6, 1, "00002.jpg")
    kit = {
        "devkit/cars_train_annos.mat": annotations(*rows),
        "devkit/cars_meta.mat": mat(class_names=np.array([["Hummer", "Acura"]], object)),
    }
    train = {"cars_train/00001.jpg": encoded(PHOTO), "cars_train/00002.jpg": plain(90, "PNG")}
    test = {"cars_test/00002.jpg": plain(30, "PNG"), "cars_test/00001.jpg": encoded(PHOTO)}
    folder = tmp_path / "stanford_cars" if layout == "torchvision's" else tmp_path
    for name, files in {"car_devkit": kit, "cars_train": train, "cars_test": test}.items():
        place = folder / name if layout == "each archive in a folder" else folder
        place.mkdir(exist_ok=True)
        write_archive(place / f"{name}.tgz", files, layout == "packed")
    with pytest.raises(Unavailable, match=r"^cars_test_annos_withlabels\.mat has no address"):
        cars.cars(data_dir=tmp_path)
    (folder / cars.TEST_LABELS).write_bytes(annotations(*rows, labelled=False))
    with pytest.raises(Unavailable, match="have no classes"):
        cars.cars(data_dir=tmp_path)

    (folder / cars.TEST_LABELS).write_bytes(annotations(*rows[::-1]))
    assert {file.state for file in whereabouts("cars", tmp_path)} == {"supplied"}
    images = stored(cars.cars(data_dir=tmp_path), tmp_path)
    np.testing.assert_array_equal(picture(images, 3), PHOTO[20:320, 10:310])
    assert [np.unique(images.pixels[row]).tolist() for row in (1, 2)] == [[90], [30]]
    assert images.labels.tolist() == [1, 0, 0, 1]
    assert images.is_test.tolist() == [False, False, True, True]


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("image", r"car_ims\.tgz is not .*000002\.jpg cannot be decoded"),
        ("absent", r"car_ims\.tgz is not .*holds no 000002\.jpg"),
        ("cut", r"car_ims\.tgz is not .*Replace it"),
        ("flipped", r"car_ims\.tgz is not .*CRC"),
        ("annotations", r"cars_annos\.mat is not .*MATLAB"),
    ],
)
def test_damage_is_refused_by_name_and_nothing_is_stored(tmp_path, fault, message):
    write_cars(tmp_path, second=encoded(PHOTO, "JPEG")[:5000] if fault == "image" else None)
    archive = tmp_path / "car_ims.tgz"
    whole = archive.read_bytes()
    if fault == "absent":
        write_archive(archive, {"car_ims/000001.jpg": encoded(PHOTO)})
    elif fault == "cut":
        archive.write_bytes(whole[:100_000])
    elif fault == "flipped":
        archive.write_bytes(whole[:-8] + bytes([whole[-8] ^ 1]) + whole[-7:])
    elif fault == "annotations":
        (tmp_path / "cars_annos.mat").write_text("<html>")
    with pytest.raises(Unavailable, match=message):
        write_dataset(tmp_path / "out/data", cars.cars(data_dir=tmp_path))
    assert list(tmp_path.glob("out/*")) == []


@pytest.mark.parametrize(
    ("read", "files"),
    [
        (
            cars.cars,
            "cars_train.tgz, cars_test.tgz, car_devkit.tgz, cars_test_annos_withlabels.mat",
        ),
        (faces.vggface2, "vggface2_train.tar.gz, vggface2_test.tar.gz, vggface2_labels.csv"),
        (faces.adience, "aligned.tar.gz, fold_0_data.txt, .*fold_4_data.txt"),
    ],
)
def test_every_file_to_supply_is_named_at_once(tmp_path, read, files):
    with pytest.raises(Unavailable, match=rf"^{files} have no .*see http.*Put them in {tmp_path}"):
        read(data_dir=tmp_path)


VGG_LABELS = "subject,glasses\nn000002,yes\nn000003,no\nn000001,no\nn000001/0001_01.jpg,yes\n"


def write_vggface2(folder, packed=True, lists=False, labels=VGG_LABELS):
    """An image's pixels are 50 times its subject's number, plus its own."""
    for split, counts in {"train": {2: 30, 3: 2, 4: 3}, "test": {1: 2}}.items():
        files = {
            f"n{subject:06}/{number:04}_01.jpg": plain(50 * subject + number)
            for subject, count in counts.items()
            for number in range(count)
        }
        members = {f"{split}/{name}": content for name, content in files.items()}
        write_archive(folder / f"vggface2_{split}.tar.gz", members, packed)
        if lists:
            (folder / f"{split}_list.txt").write_text("\n".join(files) + "\n")
    (folder / "vggface2_labels.csv").write_text(labels)


def test_vggface2_keeps_the_same_sample_however_it_is_supplied(tmp_path, monkeypatch):
    samples = []
    for packed, lists in [(True, False), (False, False), (True, True)]:
        (folder := tmp_path / f"{packed}-{lists}").mkdir()
        write_vggface2(folder, packed, lists)
        if lists:
            monkeypatch.setattr(faces, "names_in", None)  # so each archive is read only once
        with pytest.warns(UserWarning, match="3 of 35 images in vggface2_train.tar.gz have no"):
            images = stored(faces.vggface2(data_dir=folder, size=5, per_subject=4), folder)
        samples.append(images.pixels[:, 0, 0, 0].tolist())
    assert samples[0] == samples[1] == samples[2]
    assert [value // 50 for value in samples[0]] == [2, 2, 2, 2, 3, 3, 1, 1]
    assert samples[0][:4] != [100, 101, 102, 103]
    assert (images.pixels.shape, images.classes) == ((8, 3, 5, 5), ("no", "yes"))
    assert images.labels.tolist() == [1, 1, 1, 1, 0, 0, 0, 1]
    assert images.groups.tolist() == [1, 1, 1, 1, 2, 2, 0, 0]
    assert images.is_test.tolist() == [False] * 6 + [True] * 2


@pytest.mark.filterwarnings("ignore:.*have no label")
@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ("n000002,a\nn000003,b\nn000001,c", r"has the labels \['a', 'b', 'c'\]"),
        ("n000002,a\nn000003\n", "line 2 has 1 cells"),
        ("n000002,a\nn000003,\n", "line 2 has 'n000003' and ''"),
        ("n000002,a\nn000002,b", "gives n000002 two labels"),
        ("n000002\t0\nn000003\t1", "labels no image of .*vggface2_test"),
        ("n000002,a\nn000001,a\nn000009,b", "all these images one label"),
    ],
)
def test_faulty_labels_for_vggface2_are_refused(tmp_path, labels, message):
    write_vggface2(tmp_path, labels=labels)
    with pytest.raises(Unavailable, match=message):
        faces.vggface2(data_dir=tmp_path)


@both_forms
def test_adience_drops_unknown_genders_and_tests_on_whole_subjects(tmp_path, packed):
    heading = "user_id\toriginal_image\tface_id\tage\tgender\tx\ty\n"
    genders = ["f", "u", "m", "m", "", "f", "m", "m"]
    rows = zip([0, 0, 1, 1, 2, 2, 3, 4], [1, 2, 3, 3, 4, 5, 6, 6], genders, strict=True)
    folds, files = {f"fold_{fold}_data.txt": heading for fold in range(5)}, {}
    for row, (fold, face, gender) in enumerate(rows):
        folds[f"fold_{fold}_data.txt"] += f"7@N03\t{row}_o.jpg\t{face}\t(25, 32)\t{gender}\t0\t4\n"
        files[f"aligned/7@N03/landmark_aligned_face.{face}.{row}_o.jpg"] = plain(row)
    write_files(tmp_path, folds)
    write_archive(tmp_path / "aligned.tar.gz", files, packed)
    with pytest.warns(UserWarning, match="2 of 8 faces have no known gender"):
        images = stored(faces.adience(data_dir=tmp_path), tmp_path)
    assert images.pixels[:, 2, 63, 63].tolist() == [0, 2, 3, 5, 6, 7]
    assert "".join(images.classes[label][0] for label in images.labels) == "fmmfmm"
    assert images.groups.tolist() == [0, 1, 1, 2, 3, 3]
    assert images.is_test.tolist() == [False] * 4 + [True] * 2

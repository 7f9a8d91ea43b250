"""A user's own folder of images."""

import numpy as np
import pytest
from PIL import Image

from calibrant.config.project import read_config
from calibrant.datasets.images.folder import read_folder
from calibrant.errors import InputError
from tests.datasets.archives import encoded, plain, write_files

RED, WHITE, GREY = (200, 30, 30), (255, 255, 255), (100, 100, 100)
OTHERS = {"z/1.png": plain(0), "z/2.png": plain(0)}


def solid(mode, colour):
    return Image.new(mode, (9, 14), colour)


def layout(folder, *names):
    write_files(folder, {name: plain(number) for number, name in enumerate(names)})


KINDS = {
    "a.JPG": (encoded(solid("RGB", RED), "JPEG"), RED),
    "é t é.webp": (encoded(solid("RGB", RED), "WEBP", lossless=True), RED),
    "deep/er/a.bmp": (encoded(solid("RGB", RED), "BMP"), RED),
    "a.Tiff": (encoded(solid("RGB", RED), "TIFF"), RED),
    "misnamed.png": (encoded(solid("RGB", RED), "JPEG"), RED),
    "grey.png": (encoded(solid("L", 100)), GREY),
    "one-bit.png": (encoded(solid("1", 1)), WHITE),
    "palette.gif": (encoded(solid("RGB", RED).quantize(), "GIF"), RED),
    "clear-palette.png": (encoded(solid("RGB", RED).quantize(), transparency=0), WHITE),
    "half-clear.png": (encoded(solid("RGBA", (0, 0, 255, 128))), (127, 127, 255)),
    "clear-grey.png": (encoded(solid("LA", (0, 0))), WHITE),
    "16-bit.png": (encoded(solid("I;16", 25_700)), GREY),
    "16-bit.tif": (encoded(np.full((4, 4), 25_700, ">u2"), "TIFF"), GREY),
    "float.tif": (encoded(solid("F", 100 / 255), "TIFF"), GREY),
    "cmyk.jpeg": (encoded(solid("CMYK", (55, 225, 225, 0)), "JPEG"), RED),
    "bad-exif.jpg": (encoded(solid("RGB", RED), "JPEG", exif=b"Exif\0\0nonsense"), RED),
}


@pytest.mark.parametrize("name", KINDS)
def test_ordinary_files_become_rgb(tmp_path, name):
    content, colour = KINDS[name]
    write_files(tmp_path, {f"a/{name}": content} | OTHERS)
    pixels = read_folder(tmp_path, size=4).pixels
    np.testing.assert_allclose(pixels[0].T, np.full((4, 4, 3), colour), atol=2)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF"])
def test_a_photograph_is_turned_upright_and_its_centre_kept(tmp_path, kind):
    sideways = np.tile(np.repeat(np.uint8([120, 250, 0, 120]), [24, 24, 24, 24]), (32, 1))
    exif = Image.Exif()
    exif[0x0112] = 6  # to be turned clockwise, which brings its left to the top
    write_files(tmp_path, {"a/a.jpg": encoded(sideways, kind, exif=exif)} | OTHERS)
    square = read_folder(tmp_path, size=8).pixels[0, 0]
    np.testing.assert_allclose(square[[0, -1]], [[250] * 8, [0] * 8], atol=8)


def test_litter_is_ignored_links_are_followed_and_other_files_are_mentioned(tmp_path):
    folder = tmp_path / "my images"
    layout(tmp_path, "my images/cafe\u0301/1.png", "my images/cafe\u0301/2.png", "far/1.png")
    litter = ["__MACOSX/a/1.png", ".git/1.png", "Thumbs.db", "cafe\u0301/._1.png", "notes.txt"]
    write_files(folder, dict.fromkeys(litter, "x"))
    (folder / "linked").symlink_to(tmp_path / "far")
    (tmp_path / "far/2.png").symlink_to(folder / "cafe\u0301/2.png")
    (tmp_path / "far/loop").symlink_to(folder)
    with pytest.warns(UserWarning, match=r"left out: 1, such as .*notes\.txt"):
        images = read_folder(folder)
    assert (images.classes, images.sources) == (("caf\u00e9", "linked"), (folder,))
    assert images.pixels[:, 0, 0, 0].tolist() == [0, 1, 2, 1]


def test_the_test_split_is_stratified_and_seeded(tmp_path):
    counts = {"bus": 40, "car": 8, "train": 2, "van": 1}
    layout(tmp_path, *(f"{name}/{n}.png" for name, count in counts.items() for n in range(count)))
    first, again, other = (read_folder(tmp_path, test_share=0.25, seed=s) for s in (0, 0, 1))
    assert np.bincount(first.labels[first.is_test], minlength=4).tolist() == [10, 2, 1, 0]
    assert first.is_test.tolist() == again.is_test.tolist() != other.is_test.tolist()


@pytest.mark.parametrize(
    ("splits", "tested"),
    [
        (["train", "test"], [2, 3]),
        (["Train", "val"], [2, 3]),
        (["train", "dev"], [2, 3]),
        (["train", "valid", "test"], [4, 5]),
    ],
)
def test_folders_may_give_the_split(tmp_path, splits, tested):
    layout(tmp_path, *(f"{split}/{name}/1.png" for split in splits for name in "ab"))
    images = read_folder(tmp_path)
    assert images.pixels[images.is_test, 0, 0, 0].tolist() == tested
    assert (images.classes, images.labels.tolist()) == (("a", "b"), [0, 1] * len(splits))


@pytest.mark.parametrize(
    ("names", "message"),
    [
        ([], "there is no folder"),
        (["1.png"], "has no subfolders"),
        (["a/1.png", "a/2.png"], "only the class 'a'"),
        (["a/1.png", "b/1.png"], "none to test on"),
        (["a/1.png", "b/1.heic"], "b would be a class, but holds no JPEG"),
        (["train/a/1.png", "train/b/1.png", "test/1.png"], "test has no subfolders"),
        (["train/a/1.png", "train/b/1.png", "test/B/1.png"], "class 'B', which has none"),
    ],
)
def test_a_faulty_layout_is_refused(tmp_path, names, message):
    layout(tmp_path / "images", *names)
    with pytest.raises(InputError, match=message):
        read_folder(tmp_path / "images")


@pytest.mark.parametrize("setting", ["test_share", "size"])
def test_a_setting_out_of_range_is_refused(tmp_path, setting):
    (tmp_path / "config.yaml").write_text(f"images: [{{folder: photos, {setting}: 1}}]")
    with pytest.raises(InputError, match=setting):
        read_config({}, tmp_path / "config.yaml")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "not an image"),
        (plain(9)[:50], "cannot be decoded"),
        (encoded(solid("F", 7.5), "TIFF"), "not all from 0 to 1"),
        (None, "broken link"),
    ],
    ids=["empty", "cut", "out of range", "link"],
)
def test_a_bad_image_is_refused_by_name(tmp_path, content, cause):
    write_files(tmp_path, {"a/bad.png": content or b""} | OTHERS)
    if content is None:
        (tmp_path / "a/bad.png").unlink()
        (tmp_path / "a/bad.png").symlink_to("gone")
    with pytest.raises(InputError, match=rf"a/bad\.png .*{cause}.* Replace or remove it"):
        np.asarray(read_folder(tmp_path).pixels)

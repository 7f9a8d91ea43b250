"""From an image file to a square of 8-bit RGB."""

import io
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps, UnidentifiedImageError

from calibrant.data.containers import PixelStream
from calibrant.datasets.images.archives import contents
from calibrant.datasets.raw_files import RawFile, refusing
from calibrant.errors import reason

# Named, since Pillow would hand some other formats to outside programs.
FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "TIFF", "GIF", "PPM")
SUFFIXES = {
    ".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".bmp", ".tif", ".tiff", ".gif",
    ".ppm", ".pgm",
}  # fmt: skip

Box = tuple[int, int, int, int]  # left, top, right, bottom: from 0, and short of the last two
Archived = tuple[RawFile, Path, Sequence[str]]  # an archive, where it is, and images in it


def from_archives(
    archives: Sequence[Archived], size: int, boxes: Sequence[Box] | None = None
) -> NDArray[np.uint8]:
    """(N, 3, size, size), in the order named, and decoded only when stored or used."""

    def rows() -> Iterator[tuple[int, NDArray[np.uint8]]]:
        first = 0
        for raw, path, names in archives:
            row_of = {name: row for row, name in enumerate(names, first)}
            first += len(names)
            with refusing(raw, path):
                for name, content in contents(path, row_of):
                    row = row_of[name]
                    yield row, decode(name, content, size, boxes[row] if boxes else None)

    return PixelStream.of((sum(len(names) for *_, names in archives), 3, size, size), rows)


def decode(
    name: str | Path, content: bytes, size: int, box: Box | None = None
) -> NDArray[np.uint8]:
    """(3, size, size). A ValueError names an image that cannot be read."""
    try:
        with Image.open(io.BytesIO(content), formats=FORMATS) as image:
            square = _boxed(image, size, box) if box else _centred(image, size)
            return np.asarray(square).transpose(2, 0, 1)
    except UnidentifiedImageError:
        raise ValueError(f"{name} is not an image of a known format") from None
    except Exception as error:  # Pillow's decoders raise many kinds on damaged files
        raise ValueError(f"{name} cannot be decoded: {reason(error)}") from None


def _centred(image: Image.Image, size: int) -> Image.Image:
    """Turn upright, and resize the central square."""
    image.draft(None, (4 * size, 4 * size))  # a large JPEG decodes much sooner at a smaller scale
    image.load()
    with suppress(Exception):  # cameras write faulty EXIF beside sound pixels
        ImageOps.exif_transpose(image, in_place=True)
    return ImageOps.fit(_rgb(image), (size, size), Image.Resampling.BILINEAR)


def _boxed(image: Image.Image, size: int, box: Box) -> Image.Image:
    """Crop, wrap the short side around until square, and resize: the thesis's preparation.

    Boxes refer to the pixels as stored, so any EXIF rotation is ignored. Some overrun the image.
    """
    left, top, right, bottom = (max(edge, 0) for edge in box)
    crop = np.asarray(_rgb(image))[top:bottom, left:right]
    if not crop.size:
        raise ValueError("its bounding box holds none of it")
    gaps = [max(crop.shape[:2]) - side for side in crop.shape[:2]]
    square = np.pad(crop, [*((gap // 2, gap - gap // 2) for gap in gaps), (0, 0)], mode="wrap")
    return Image.fromarray(square).resize((size, size), Image.Resampling.BILINEAR)


def _rgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith(("I", "F")):  # which Pillow would clip at 255, and not scale
        values, white = np.asarray(image), 1 if image.mode == "F" else 65535
        if not 0 <= values.min() <= values.max() <= white:
            raise ValueError(f"its values are not all from 0 to {white}")
        image = Image.fromarray(np.rint(values * (255 / white)).astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image.convert("RGB")

"""How large the built-in data sets are, so that a study can be costed before any is fetched."""

from typing import NamedTuple


class Size(NamedTuple):
    rows: int
    test_rows: int
    classes: int  # 0 in regression
    inputs: int  # of a table; or the side of an image

    @property
    def training_rows(self) -> int:
        return self.rows - self.test_rows


def _split(rows: int, classes: int, inputs: int) -> Size:
    return Size(rows, rows // 10, classes, inputs)


IMAGES = {
    "mnist5k": Size(5_000, 1_000, 10, 28),
    "fashion_mnist": Size(70_000, 10_000, 10, 28),
    "cifar10": Size(60_000, 10_000, 10, 32),
    "cifar100": Size(60_000, 10_000, 100, 32),
    "svhn": Size(99_289, 26_032, 10, 32),
    "birds": Size(11_788, 5_794, 200, 300),
    "cars": Size(16_185, 8_041, 196, 300),
    "vggface2": Size(210_000, 11_500, 2, 64),
    "adience": Size(17_500, 3_500, 2, 64),
}
TABLES = {
    "boston": _split(506, 0, 13),
    "concrete": _split(1_030, 0, 8),
    "energy": _split(768, 0, 8),
    "kin8nm": _split(8_192, 0, 8),
    "naval": _split(11_934, 0, 17),
    "power": _split(9_568, 0, 4),
    "protein": _split(45_730, 0, 9),
    "wine_red": _split(1_599, 0, 11),
    "wine_white": _split(4_898, 0, 11),
    "year": Size(515_345, 51_630, 0, 90),
    "airline": Size(2_058_097, 100_000, 0, 8),
    "air_quality": Size(731, 146, 0, 1),
    "marylebone": Size(743, 149, 0, 1),
    "rainfall": Size(467, 93, 0, 2),
    "avila": Size(20_867, 10_437, 12, 10),
    "banknote": _split(1_372, 2, 4),
    "heart": _split(299, 2, 12),
    "movement": _split(13_197, 2, 4),
    "activity": _split(42_239, 7, 6),
}
SIZES = IMAGES | TABLES

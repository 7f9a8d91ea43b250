from typing import Any

from calibrant.config.schema import ImageFolder
from calibrant.datasets.images.folder import read_folder
from calibrant.experiments.stages import Outcome


def read_own_images(*, source: dict[str, Any]) -> Outcome:
    given = ImageFolder(**source)
    options = given.model_dump(exclude={"folder", "name"})
    images = read_folder(given.folder.expanduser(), **options)
    return Outcome({"data.safetensors": images}, {"classes": len(images.classes)}, images.sources)

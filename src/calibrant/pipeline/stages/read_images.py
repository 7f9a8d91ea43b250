from typing import Any

from calibrant.data.images.folder import read_folder
from calibrant.pipeline.stages import Outcome
from calibrant.studies.schema import ImageFolder


def read_own_images(*, source: dict[str, Any]) -> Outcome:
    given = ImageFolder(**source)
    options = given.model_dump(exclude={"folder", "name"})
    images = read_folder(given.folder.expanduser(), **options)
    return Outcome({"data.safetensors": images}, {"classes": len(images.classes)}, images.sources)

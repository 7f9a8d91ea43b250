from pathlib import Path

from calibrant.data.predicted import Columns
from calibrant.data.user_predictions import read_predicted


def written(content, name="file"):
    path = Path(name)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def outputs(path, labelled=True, **columns):
    return read_predicted(Path(path), Columns(**columns), labelled)

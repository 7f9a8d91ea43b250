from pathlib import Path

from calibrant.data.outputs import Columns
from calibrant.data.user_files import read_outputs


def written(content, name="file"):
    path = Path(name)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def outputs(path, labelled=True, **columns):
    return read_outputs(Path(path), Columns(**columns), labelled)

from pathlib import Path

from calibrant.data.logits.read import read_outputs
from calibrant.data.logits.rows import Columns


def written(content, name="file"):
    path = Path(name)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def outputs(path, labelled=True, **columns):
    return read_outputs(Path(path), Columns(**columns), labelled)

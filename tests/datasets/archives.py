"""Making small files in the publishers' layouts."""

import hashlib
import io
import tarfile

import numpy as np
from PIL import Image


def md5(content):
    return "md5:" + hashlib.md5(content).hexdigest()


def encoded(image, kind="PNG", **options):
    """PNG keeps the values exact, and readers go by content, so it serves for a .jpg too."""
    if isinstance(image, np.ndarray):
        image = Image.fromarray(image)
    image.save(buffer := io.BytesIO(), kind, **options)
    return buffer.getvalue()


def plain(value, kind="PNG"):
    return encoded(np.full((6, 8, 3), value, np.uint8), kind)


def write_files(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)


def write_archive(path, files, packed=True):
    """In reverse order, since no reader may count on the order. Or unpacked, beside `path`."""
    if not packed:
        return write_files(path.parent, files)
    with tarfile.open(path, "w:gz") as tar:
        for name, content in reversed(files.items()):
            content = content.encode() if isinstance(content, str) else content
            member = tarfile.TarInfo(name)
            member.size = len(content)
            tar.addfile(member, io.BytesIO(content))
    return None

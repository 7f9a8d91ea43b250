from pathlib import Path
from typing import Any, BinaryIO

from calibrant.errors import reason


def read_mat(file: Path | BinaryIO) -> dict[str, Any]:
    """Its variables, without axes of length 1, and with structs as dictionaries."""
    from scipy.io import loadmat  # slow to import

    try:
        return loadmat(str(file) if isinstance(file, Path) else file, simplify_cells=True)
    except Exception as error:  # scipy raises many kinds on other files
        raise ValueError(f"it is not a whole MATLAB file: {reason(error)}") from None

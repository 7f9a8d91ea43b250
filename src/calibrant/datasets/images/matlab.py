from pathlib import Path
from typing import Any

from calibrant.errors import reason


def read_mat(path: Path) -> dict[str, Any]:
    """Its variables, without axes of length 1, and with structs as dictionaries."""
    from scipy.io import loadmat  # slow to import

    try:
        return loadmat(str(path), simplify_cells=True)
    except Exception as error:  # scipy raises many kinds on other files
        raise ValueError(f"it is not a whole MATLAB file: {reason(error)}") from None

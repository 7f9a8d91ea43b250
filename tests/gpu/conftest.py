from contextlib import nullcontext

import pytest

from calibrant.runtime.gpu import gpu_fault
from tests.gpu.pretence import pretended


@pytest.fixture(params=["pretended", pytest.param("real", marks=pytest.mark.gpu)])
def gpu(request):
    """Within `with gpu():` the device "cuda" works."""
    if request.param == "pretended":
        return pretended
    if fault := gpu_fault():
        pytest.exit(fault, returncode=1)
    return nullcontext

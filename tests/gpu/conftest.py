from contextlib import nullcontext

import pytest

from calibrant.runtime.gpu import gpu_fault
from tests.gpu.pretence import pretended


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and (fault := gpu_fault()):
        pytest.exit(fault, returncode=1)


@pytest.fixture(params=["pretended", pytest.param("real", marks=pytest.mark.gpu)])
def gpu(request):
    """Within `with gpu():` the device "cuda" works."""
    return pretended if request.param == "pretended" else nullcontext

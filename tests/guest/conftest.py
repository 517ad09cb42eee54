import pytest

from tests.guest.x86 import KERNELS


@pytest.fixture(scope="module", params=KERNELS)
def kernel(request):
    """Of the x86 machine."""
    return request.param

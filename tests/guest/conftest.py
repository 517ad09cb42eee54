import pytest

from tests.guest.x86 import KERNELS

# CI has time for one kernel.
EARLIER = [pytest.param(kernel, marks=pytest.mark.release) for kernel in KERNELS[:-1]]


@pytest.fixture(scope="module", params=[*EARLIER, KERNELS[-1]])
def kernel(request):
    """Of the x86 machine."""
    return request.param

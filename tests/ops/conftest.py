import pytest

from support.backends import BACKENDS, MAIN_BACKENDS
from support.bounds import DTYPES, dtype_name


@pytest.fixture(params=BACKENDS, ids=str)
def backend(request):
    return request.param


@pytest.fixture(params=MAIN_BACKENDS, ids=str)
def main_backend(request):
    return request.param


@pytest.fixture(params=DTYPES, ids=dtype_name)
def dtype(request):
    return request.param

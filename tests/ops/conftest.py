import pytest
import torch

from support.backends import BACKENDS, MAIN_BACKENDS, SIM_310P
from support.bounds import DTYPES, dtype_name
from support.inputs import RECORDS


def _repeats_the_formula(case):
    """A 310P without the kernel runs what the torch backend does. One dtype shows its warning."""
    record = RECORDS.get(case.get("operator"))
    falls_back = case.get("backend") is SIM_310P and record and not record.on_310p
    return falls_back and case.get("dtype") in (torch.float32, torch.bfloat16)


def pytest_collection_modifyitems(items):
    items[:] = [
        item
        for item in items
        if not (hasattr(item, "callspec") and _repeats_the_formula(item.callspec.params))
    ]


@pytest.fixture(params=BACKENDS, ids=str)
def backend(request):
    return request.param


@pytest.fixture(params=MAIN_BACKENDS, ids=str)
def main_backend(request):
    return request.param


@pytest.fixture(params=DTYPES, ids=dtype_name)
def dtype(request):
    return request.param

"""These tests run in the environment that npu/install.py makes: `make test-torch-npu`."""

import warnings

import pytest
import torch

from npu import own_process


@pytest.fixture(autouse=True, scope="session")
def _stand_in_npu():
    own_process.start_devices()


@pytest.fixture(autouse=True)
def _only_kernels_run():
    with warnings.catch_warnings():
        warnings.filterwarnings("error", message=".*torch formula")
        yield
    for index in range(torch.npu.device_count()):
        torch.npu.synchronize(index)  # raises whatever the simulator found

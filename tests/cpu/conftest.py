"""Runs a test on each instruction set. `make test-arm` names an emulated processor instead."""

import os

import pytest
import torch

from ascend_kernels import _backend, _cpu
from cpu.emulated.remote import RemoteKernels

EMULATOR = os.environ.get("ASCEND_KERNELS_CPU_EMULATOR")


@pytest.fixture(scope="module", params=["emulated"] if EMULATOR else _cpu.instruction_sets())
def instruction_set(request):
    if EMULATOR:
        with RemoteKernels(EMULATOR) as remote, pytest.MonkeyPatch.context() as patch:
            patch.setattr(_backend, "cpu_kernels", remote)
            yield
    else:
        _cpu.use_instruction_set(request.param)
        yield
        _cpu.use_instruction_set(_cpu.instruction_sets()[-1])


@pytest.fixture(autouse=True)
def _restore_threads():
    threads = torch.get_num_threads()
    yield
    torch.set_num_threads(threads)

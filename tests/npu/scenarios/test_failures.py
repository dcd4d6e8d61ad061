"""What a user sees when the machine and the install do not fit."""

import os
import sys
from unittest import mock

import pytest

from ascend_kernels import _npu
from ascend_kernels._backends import npu as npu_backend
from installs import run

ERF = """
import torch, ascend_kernels
from npu import hooks, host_operators
host_operators.install()
x = torch.tensor([0.5]).npu()
"""


def run_python(program, **settings):
    return run(sys.executable, "-c", program, env=os.environ | settings)


@pytest.mark.slow
def test_kernels_for_another_chip_give_the_formula_and_one_warning():
    program = "print([ascend_kernels.erf(x).cpu() for _ in range(2)], hooks.launches())"
    output = run_python(ERF + program, STAND_IN_SOC="Ascend950PR_9599")
    assert output.count("built for the 910B, and this chip is an Ascend950PR_9599") == 1
    assert "[tensor([0.5205]), tensor([0.5205])] 0" in output


@pytest.mark.slow
def test_the_cpu_works_where_torch_npu_does_not_load():
    program = """
import sys, torch, ascend_kernels
print(ascend_kernels.erf(torch.tensor(0.5)), "torch_npu" in sys.modules)
print(ascend_kernels._backends.choice.explain("npu"))
"""
    output = run_python(program, LD_LIBRARY_PATH="", TORCH_DEVICE_BACKEND_AUTOLOAD="0")
    assert "tensor(0.5205) False" in output
    assert "torch_npu cannot be imported" in output


@pytest.mark.parametrize(
    ("patch", "reason"),
    [
        (mock.patch.object(_npu, "torch_version", "2.7.1"), "built for torch 2.7.1"),
        (mock.patch.object(_npu, "torch_npu_version", "2.9.0"), "built for torch_npu 2.9.0"),
        (mock.patch.object(npu_backend, "chip_name", lambda: "Ascend910A"), "no kernels for"),
        (
            mock.patch.object(npu_backend, "_library", lambda: _npu.KernelLibrary("/no/such.so")),
            "do not load (/no/such.so",
        ),
    ],
    ids=["torch", "torch_npu", "chip", "library"],
)
def test_an_install_that_does_not_fit_says_why(patch, reason):
    with patch:
        assert reason in npu_backend.unavailable_reason.__wrapped__()

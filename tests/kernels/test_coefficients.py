"""The fits in op_kernel/common/coefficients.h, and the script that makes them."""

import re
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from support import contract
from support.backends import SIM_910B, SIM_950
from support.bounds import dtype_name
from support.inputs import every_value

ROOT = Path(__file__).parents[2]


def numbers(header):
    return [float(text) for text in re.findall(r"-?\d+\.\d+(?:e[-+]\d+)?(?=f)", header)]


@pytest.mark.slow
def test_the_script_reproduces_the_header():
    script = ROOT / "tools/fit_kernel_coefficients.py"
    fitted = numbers(subprocess.check_output([sys.executable, script], text=True))
    committed = numbers((ROOT / "op_kernel/common/coefficients.h").read_text())
    assert committed
    # Another solver version may stop at another corner of the same narrow band.
    assert fitted == pytest.approx(committed, rel=0.02)


@pytest.mark.parametrize("backend", [SIM_910B, SIM_950], ids=str)
@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16], ids=dtype_name)
@pytest.mark.parametrize("approximate", ["none", "tanh"])
def test_gelu_is_within_bounds_at_every_gate(backend, dtype, approximate):
    if dtype == torch.float32:
        gate = torch.cat([torch.linspace(-12, 12, 200_001), every_value(torch.bfloat16).float()])
    else:
        gate = every_value(dtype)
    gate = gate[gate.abs() < 1e30]
    # Just above a power of two, rounding takes the most of the bound; these factors get there.
    grad, up = (0.5 + torch.rand(2, len(gate)) / 2).to(dtype)
    contract.check(backend, "gelu_mul", gate, up, approximate)
    contract.check(backend, "gelu_mul_grad", grad, gate, up, approximate)

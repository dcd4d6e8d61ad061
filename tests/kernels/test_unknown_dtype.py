"""A dtype that no kernel is compiled for is refused, even if Python's checks have let it by."""

import pytest
import torch

from ascend_kernels import simulate
from ascend_kernels._backends import choice
from ascend_kernels._backends.kernel import Kernel


def run_unchecked(name, *values):
    Kernel.all[name].bound.run(choice.open_backend("simulator", values[0]), values)


@pytest.mark.parametrize("chip", ["910B", "950"])
@pytest.mark.parametrize("name", ["int32", "int64"])
def test_integers_are_not_launched_as_floats(chip, name):
    x = torch.ones(256, dtype=getattr(torch, name))
    with simulate(chip) as run, pytest.raises(ValueError, match=f"erf: .* got dtype {name}"):
        run_unchecked("erf", torch.empty_like(x), x)
    assert not run.launches


def test_a_refused_second_launch_keeps_the_first_from_starting():
    x, rstd, weight = torch.ones(512, 1024), torch.ones(512, 1), torch.ones(1024)
    outputs = torch.empty_like(x), torch.empty(1024, dtype=torch.int32)
    with simulate() as run, pytest.raises(ValueError, match=r"sum_parts: .* got dtype int32"):
        run_unchecked("rms_norm_grad", *outputs, x, x, rstd, weight, None, 0.0)
    assert not run.launches

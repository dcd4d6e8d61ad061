"""The device on which the package's own operators launch."""

import subprocess
from pathlib import Path

import pytest
import torch

import ascend_kernels
from ascend_kernels import _simulator
from ascend_kernels._backends import choice
from ascend_kernels._backends.kernel import Kernel
from ascend_kernels.simulator import SimulatorError

IDLE_LIBRARY = """
#include "kernel_launch.h"
void idle() {}
extern "C" void ascend_launch_erf(const void*, void* stream) { ASCEND_LAUNCH(2, stream, idle)(); }
"""


def erf(device, out, x):
    backend = choice._simulator_backend(device)
    Kernel.all["erf"].bound.run(backend, (out, x))


def test_each_launch_is_recorded_and_timing_only_writes_nothing():
    x, out = torch.randn(5000), torch.zeros(5000)
    with ascend_kernels.simulate("910B", timing_only=True) as timed:
        erf(choice._choices[-1].session.device, out, x)
    assert not out.any()
    with ascend_kernels.simulate("910B") as full:
        for _ in range(2):
            erf(choice._choices[-1].session.device, out, x)
    torch.testing.assert_close(out, x.erf())
    assert full.launches == 2 * timed.launches
    assert full.launches[0].kernel == "erf"


def test_a_finding_reaches_python_through_the_operator(tmp_path):
    package, library = Path(_simulator.__file__).parent, tmp_path / "libidle.so"
    command = ["c++", "-std=c++17", "-shared", "-fPIC", f"-I{package / 'include'}", "-o", library]
    command += ["-x", "c++", "-", "-x", "none", package / "libascend_simulator.so"]
    subprocess.run(command, input=IDLE_LIBRARY, text=True, check=True)
    device = _simulator.make_device("910B", str(library), False, lambda *report: None)
    with pytest.raises(SimulatorError, match="kernel erf: no core writes byte 0 of output 0"):
        erf(device, torch.empty(9), torch.ones(9))


@pytest.mark.parametrize("chip", ["910B", "950"])
def test_the_sampler_never_sets_a_flag_before_its_last_wait(chip):
    # Options for each row make several requests in a row, and a long row makes several loads.
    logits = torch.randn(2, 70_000)
    options = {"temperature": torch.ones(2), "top_k": torch.ones(2, dtype=torch.int32)}
    with ascend_kernels.simulate(chip) as run:
        tokens = ascend_kernels.sample(logits, **options)
    assert run.launches
    assert torch.equal(tokens, logits.argmax(-1))


def test_the_950_finishes_its_work_before_saturation_returns():
    x = torch.tensor([torch.nan, torch.inf], dtype=torch.float16)
    with ascend_kernels.simulate("950") as run:
        y = ascend_kernels.erf(x)
    assert run.launches
    torch.testing.assert_close(y, torch.tensor([torch.nan, 1]).half(), equal_nan=True)

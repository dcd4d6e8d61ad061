"""The device-side assertion. tests/npu has it on torch_npu."""

import pytest
import torch

from ascend_kernels import simulate, use_backend
from ascend_kernels._backends import assertion, choice
from ascend_kernels.simulator import SimulatorError


def run_kernel(backend, value):
    # Its neighbours say the opposite, so that reading one of them shows.
    condition = torch.tensor([not value, value, not value], dtype=torch.int32)[1]
    assertion._KERNEL.run(choice.open_backend(backend, condition), (condition,))


@pytest.mark.parametrize("chip", ["910B", "950", "310P"])
def test_the_kernel_traps_only_if_the_condition_is_false(chip):
    with simulate(chip) as run:
        run_kernel("simulator", True)
        assert [(launch.kernel, launch.cores) for launch in run.launches] == [("assertion", 1)]
        with pytest.raises(SimulatorError, match="kernel assertion, core 0, Trap"):
            run_kernel("simulator", False)


def test_the_declaration_on_the_cpu():
    run_kernel("cpu", True)
    with pytest.raises(RuntimeError, match="the condition is false"):
        run_kernel("cpu", False)


@pytest.mark.parametrize("backend", ["auto", "torch", "simulator"])
def test_a_cpu_tensor_raises_the_message_at_once_and_launches_nothing(backend):
    with simulate() if backend == "simulator" else use_backend(backend) as run:
        assertion.assert_on_device(torch.tensor(True), "unseen")
        with pytest.raises(RuntimeError, match=r"^the cause$"):
            assertion.assert_on_device(torch.tensor(False), "the cause")
    assert run is None or not run.launches

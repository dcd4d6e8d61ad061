"""Checks a value that lies on a device, without waiting for that device where it can be avoided."""

import torch
from torch import Tensor

from .. import _private
from . import choice, npu

# It has no outputs to allocate and nothing to tile, so it keeps no plans.
# It is only ever called by `run`, which needs neither of the two functions.
_KERNEL = choice.native and choice.native.Kernel("assertion", lambda _: None, lambda _: None)


def assert_on_device(condition: Tensor, message: str) -> None:
    """Fails unless `condition`, a real bool tensor of one element, is true.

    On an NPU a kernel traps, and the next wait for the device raises. That error lacks `message`.
    It names `assert_valid_probabilities_kernel`, whatever the condition is about.
    """
    if condition.is_cpu:
        _assert_now(condition, message)
    elif condition.device.type == "npu":
        _assert_on_npu(condition, message)
    else:
        _private.assert_without_waiting(condition, message)


def _assert_now(condition: Tensor, message: str) -> None:
    if not condition.item():
        raise RuntimeError(message)


def _assert_on_npu(condition: Tensor, message: str) -> None:
    device = condition.device
    # A graph cannot wait, so it gets the kernel even where the formulas were asked for.
    wants_kernel = choice.override != "torch" or npu.is_capturing(device)
    if wants_kernel and choice.kernels_work("npu", device.index):
        _KERNEL.run(choice.open_backend("npu", condition), (condition.to(torch.int32),))
    elif npu.is_capturing(device):
        raise RuntimeError(
            f"without ascend-kernels' NPU kernels, a graph cannot capture this check: {message}"
        )
    else:
        _assert_now(condition, message)

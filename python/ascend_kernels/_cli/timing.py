"""Wall-clock timing of the operators, forward and backward."""

from __future__ import annotations

import statistics
import time
from collections.abc import Callable, Mapping
from functools import partial

import torch
from torch import Tensor

from .operators import Function, Operator

Call = Callable[[], object]

BATCH_SECONDS = 0.02
_BATCHES = 5


def prepare(
    operator: Operator, function: Function, inputs: list[Tensor], *, backward: bool
) -> Call:
    """One forward call, or one backward call through autograd, as training makes it."""
    if not backward:
        return partial(function, *inputs)
    count = len(inputs) - operator.constants
    leaves = [x.detach().requires_grad_() for x in inputs[:count]]
    output = function(*leaves, *inputs[count:])
    return partial(torch.autograd.grad, output, leaves, torch.randn_like(output), retain_graph=True)


def random_inputs(
    operator: Operator, rows: int, columns: int, dtype: torch.dtype, device: str
) -> list[Tensor]:
    # Within [-1, 1], as the vendor's rotary wants its tables.
    shapes = operator.shapes(rows, columns)
    return [(2 * torch.rand(shape, device=device) - 1).to(dtype) for shape in shapes]


def microseconds(calls: Mapping[str, Call], device: str) -> dict[str, float]:
    """The median time of each call. They take turns, so that a busy spell slows them alike."""
    synchronize = torch.get_device_module(device).synchronize

    def seconds_each(call: Call, repeats: int) -> float:
        # Around a whole batch, so that an NPU's queue stays full as it does in a model.
        synchronize()
        start = time.perf_counter()
        for _ in range(repeats):
            call()
        synchronize()
        return (time.perf_counter() - start) / repeats

    repeats = {}
    for name, call in calls.items():
        call()  # The first call may load or compile a kernel.
        repeats[name] = max(1, int(BATCH_SECONDS / seconds_each(call, 1)))
    batches = [{n: seconds_each(calls[n], repeats[n]) for n in calls} for _ in range(_BATCHES)]
    return {name: 1e6 * statistics.median(batch[name] for batch in batches) for name in calls}

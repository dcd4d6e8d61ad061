"""A forward and its backward, as one call to time."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import partial

import torch
from torch import Tensor

from ascend_kernels.testing import Arguments, Record, only_tensors

Step = Callable[[], Sequence[Tensor]]


def steps(
    record: Record, functions: Mapping[str, Callable[..., object]], inputs: Arguments
) -> dict[str, Step]:
    """For each function, a call that gives the gradients which an ordinary model needs."""
    args = record.trainable(inputs)
    leaves = [x for x in only_tensors(args) if x.requires_grad]
    grads = [torch.randn_like(out) for out in _outputs(record, inputs)]

    def step(function: Callable[..., object]) -> Sequence[Tensor]:
        outputs = record.with_gradient(only_tensors(function(*record.writable(args))))
        return torch.autograd.grad(outputs, leaves, grads)

    return {name: partial(step, function) for name, function in functions.items()}


def backward_bytes(record: Record, inputs: Arguments) -> int:
    """It reads the inputs and the outputs' gradients, and writes a gradient for each leaf.

    A leaf whose gradient is an incoming one is neither read nor written for.
    """
    args = record.trainable(inputs)
    tensors, outputs = only_tensors(args), _outputs(record, args)
    leaves = [x for x in tensors if x.requires_grad]
    grads = [torch.zeros_like(out) for out in outputs]
    found = torch.autograd.grad(outputs, leaves, grads)
    spared = sum(2 * x.nbytes for x in found if any(map(x.is_set_to, grads)))
    return sum(x.nbytes for x in (*tensors, *grads, *leaves)) - spared


def _outputs(record: Record, inputs: Arguments) -> list[Tensor]:
    return record.with_gradient(record.run(*record.writable(inputs)))

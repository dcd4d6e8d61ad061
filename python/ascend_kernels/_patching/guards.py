"""Which tensors our operators may be given. For any other, the original code runs."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

from .._tensors.checks import PLAIN
from .._tensors.layout import is_row_major
from .._tensors.symbolic import surely
from .._torch.row_shards import is_dtensor

FLOATS = (torch.float32, torch.bfloat16, torch.float16)


def dtype_of(x: Any) -> torch.dtype | None:
    """None for anything that our operators may not know, such as a quantised tensor's subclass."""
    cls = type(x)
    if cls not in PLAIN and not (isinstance(x, Tensor) and cls.__module__.startswith("torch.")):
        return None
    # The TorchScript tracer, and so ONNX export, would record every check of a shape.
    if x.layout is not torch.strided or x.is_nested or torch.jit.is_tracing():  # type: ignore[attr-defined,no-untyped-call]
        return None
    return x.dtype  # type: ignore[no-any-return]


def float_dtype(value: Any, x: Any) -> torch.dtype | None:
    """A dtype itself, or that of a tensor on x's device. None for a DTensor or outside FLOATS."""
    if isinstance(value, torch.dtype):
        return value if value in FLOATS else None
    dtype = dtype_of(value)
    is_known = dtype in FLOATS and (type(value) is Tensor or not is_dtensor(value))
    return dtype if is_known and (value is x or value.device == x.device) else None


def keeps_dtype(x: Tensor) -> bool:
    """An accelerator's autocast may widen a norm that does not widen for itself."""
    if x.dtype is torch.float32 or x.is_cpu or x.is_meta:
        return True
    return not torch.is_autocast_enabled(x.device.type)


def as_rows_of(x: Tensor, values: Tensor) -> Tensor | None:
    """A scale, shift or gate as our operators take it. None unless it has whole rows, for x's."""
    rank, extra = values.dim(), x.dim() - values.dim()
    if rank == 0 or extra < 0 or not surely(values.shape[-1] == x.shape[-1]):
        return None
    for axis in range(rank - 1):
        if not (
            surely(values.shape[axis] == 1) or surely(values.shape[axis] == x.shape[extra + axis])
        ):
            return None
    return values[(None,) * extra] if extra and rank > 1 else values


def is_in_order(x: Tensor) -> bool:
    """Whether a new tensor that is laid out as x is would be contiguous."""
    if is_row_major(x):
        return True
    axes = zip(x.shape, x.stride(), strict=True)
    steps = [step for size, step in axes if not (surely(size == 1) or surely(step == 0))]
    return all([surely(steps[axis - 1] >= steps[axis]) for axis in range(1, len(steps))])

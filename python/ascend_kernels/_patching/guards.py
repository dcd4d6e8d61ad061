"""Which tensors our operators may be given. For any other, the original code runs."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

from .._tensors.checks import PLAIN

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

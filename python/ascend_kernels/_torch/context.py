"""What PyTorch is doing around a call."""

import sys
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.autograd import forward_ad

from .. import _private
from .._backends import choice, npu
from .._tensors.checks import PLAIN
from .row_shards import is_dtensor


def is_plain(x: Tensor) -> bool:
    """False for a subclass such as DTensor, which has rules of its own for our operators."""
    return type(x) in PLAIN


def compiles_inline(x: Tensor) -> bool:
    """Whether torch.compile should see the formula, to fuse it, rather than the operator."""
    return is_plain(x) and choice.backend_for(x) == "torch"


def needs_gradient(args: Sequence[Any]) -> bool:
    if torch.is_grad_enabled():
        for x in args:
            if isinstance(x, Tensor) and x.requires_grad:
                return True
    return False


def under_transform(args: Sequence[Any]) -> bool:
    """Whether torch.func or forward-mode AD is differentiating this call."""
    if _private.is_transformed():
        return True
    if torch.compiler.is_dynamo_compiling():
        return _private.is_in_dual_level()
    # Each tensor is asked, because a compiled graph enters a dual level behind Python's back.
    # Asking makes a view, and Inductor fails if tracing an in-place operator records one.
    with _private.untraced():
        return any(map(_has_tangent, args))


def _has_tangent(x: Any) -> bool:
    if is_dtensor(x) and not _private.is_in_dual_level():
        return False  # In torch 2.7, a DTensor has no rule for the view that asking makes.
    is_candidate = isinstance(x, Tensor) and x.layout is torch.strided and not x.is_inference()
    return is_candidate and forward_ad.unpack_dual(x, level=0).tangent is not None


def overwrite(x: Tensor, values: Tensor) -> None:
    """`x.copy_(values)`, of which torch.func.functionalize would leave autograd no derivative."""
    if torch.compiler.is_dynamo_compiling():
        _private.pin_from_dynamo(x)
        x.copy_(values)
    elif not _private.is_functionalizing():
        x.copy_(values)
    else:
        x.fill_(-0.0).add_(values)  # exact for either zero


def is_capturing(device: torch.device) -> bool:
    """Whether work on `device` is being recorded into a graph, which cannot wait for a value."""
    if device.type == "npu":
        return npu.is_capturing(device)
    return device.type == "cuda" and torch.cuda.is_current_stream_capturing()


def exports_to_onnx() -> bool:
    """ONNX has none of our operators, so it is given their formulas."""
    return "torch.onnx" in sys.modules and torch.onnx.is_in_onnx_export()

"""Checks the values of an index tensor, for a formula that may be traced or transformed."""

from typing import Any

import torch
from torch import Tensor

from .._backends.assertion import assert_on_device
from .context import exports_to_onnx
from .entry import Entry, library
from .kind import ELEMENTWISE

_FAR_OUTSIDE = 2**31 - 1


def _is_outside(indices: Tensor, size: int, ignored: int) -> Tensor:
    return ((indices < 0) | (indices >= size)) & (indices != ignored)


def _allocate(indices: Tensor, *options: Any) -> Tensor:
    return indices.new_empty(indices.shape, dtype=torch.int64)


def _check(indices: Tensor, size: int, ignored: int, subject: str) -> Tensor:
    wide = _allocate(indices).copy_(indices)
    outside = _is_outside(wide, size, ignored)
    message = f"{subject} must be in [0, {size}) or the ignored {ignored}"
    if not wide.is_cpu:
        assert_on_device(~outside.any(), message)
    elif outside.any():
        raise IndexError(f"{message}, got {int(wide[outside][0])}")
    return wide


# It is an operator because it reads values, which a tracer does not have. Inductor's own check of
# an index would abort the process if it failed inside a parallel loop.
_CHECKED = Entry(
    "_checked_indices(Tensor indices, SymInt size, int ignored, str subject) -> Tensor"
)
_CHECKED.register("CompositeExplicitAutograd", _check)
_CHECKED.register("Fake", _allocate)
_CHECKED.sharding = ELEMENTWISE
_OVERLOAD = _CHECKED.overload
torch.library.register_vmap(
    _OVERLOAD, lambda info, dims, *args: (_OVERLOAD(*args), dims[0]), lib=library
)


def checked_indices(indices: Tensor, size: int, ignored: int, subject: str) -> Tensor:
    """The indices as int64. Unless each is in [0, size) or is `ignored`, it fails about `subject`.

    The CPU raises IndexError, and other devices assert. TorchAir and ONNX can hold no operator of
    ours, so there a bad index becomes one that their own gather cannot count from the end.
    """
    if indices.device.type == "npu" if torch.compiler.is_dynamo_compiling() else exports_to_onnx():
        wide = indices.long()
        return torch.where(_is_outside(wide, size, ignored), _FAR_OUTSIDE, wide)
    return _OVERLOAD(indices, size, ignored, subject)  # type: ignore[no-any-return]

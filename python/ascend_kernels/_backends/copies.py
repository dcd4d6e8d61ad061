"""Chooses the arguments to copy when a native declaration cannot take them as they are.

A choice depends only on shapes, strides and dtypes, and holds no tensor, so it can be remembered.
"""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

_NATIVE = (torch.float32, torch.float16, torch.bfloat16, torch.int32, torch.int64)
# For the index of each argument that needs one, the function that makes its copy.
Copies = dict[int, Callable[[Tensor], Tensor]]


def writable_natively(out: Tensor) -> Tensor:
    """The output itself, or else a stand-in that a kernel can write."""
    return out if out.dtype in _NATIVE else out.new_empty(out.shape, dtype=_nearest_dtype(out))


def for_dtypes(args: Sequence[Any]) -> Copies:
    return {i: _convert for i, x in _tensors(args).items() if x.dtype not in _NATIVE}


def for_strides(args: Sequence[Any], broadcasts: bool) -> Copies:
    """The fewest that may be enough. If the call on them is refused too, it gets more in turn."""
    tensors = _tensors(args)
    if broadcasts:
        return _at_full_size(tensors)
    widest = max(tensors.values(), key=lambda x: (x.numel(), x.dim()))
    strided = {i: x for i, x in tensors.items() if not x.is_contiguous()}
    chosen = (
        [i for i, x in strided.items() if not _has_dense_rows(x) or _is_per_row(x, widest)]
        # There are too many strided axes. An expanded tensor goes last, as its copy is larger.
        or [i for i, x in strided.items() if _without_repeats(x).numel() == x.numel()]
        or list(strided)
    )
    return dict.fromkeys(chosen, Tensor.contiguous)


def _tensors(args: Sequence[Any]) -> dict[int, Tensor]:
    return {index: x for index, x in enumerate(args) if isinstance(x, Tensor)}


def _has_dense_rows(x: Tensor) -> bool:
    return x.shape[-1] == 1 or x.stride(-1) == 1


def _is_per_row(x: Tensor, rows: Tensor) -> bool:
    return x.shape in (rows.shape[:-1], (*rows.shape[:-1], 1))


def _without_repeats(x: Tensor) -> Tensor:
    """An expanded tensor as it was before."""
    sizes = [size if stride else 1 for size, stride in zip(x.shape, x.stride(), strict=True)]
    return x.as_strided(sizes, x.stride())


def _nearest_dtype(x: Tensor) -> torch.dtype:
    """Kernels compute in float32, so a wider tensor loses nothing that they would have kept."""
    return torch.float32 if x.is_floating_point() else torch.int64


def _convert(x: Tensor) -> Tensor:
    return _without_repeats(x).to(_nearest_dtype(x)).expand(x.shape)


def _at_full_size(tensors: dict[int, Tensor]) -> Copies:
    shape = torch.broadcast_tensors(*tensors.values())[0].shape
    chosen = [i for i, x in tensors.items() if x.shape != shape or not x.is_contiguous()]
    return dict.fromkeys(chosen, lambda x: x.expand(shape).contiguous())

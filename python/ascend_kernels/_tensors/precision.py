"""Which dtype arithmetic happens in."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from .. import _private


def widen(x: Tensor) -> Tensor:
    """Formulas compute in float32 or better; their caller rounds once."""
    return x if x.dtype is torch.float64 else x.float()


def wide_dtype(dtype: torch.dtype) -> torch.dtype:
    return dtype if dtype is torch.float64 else torch.float32


def promote_pair(x: Tensor, y: Tensor, *options: Any) -> tuple[Any, ...]:
    """Autocast mixes dtypes, as in a 16-bit layer's output plus a float32 residual."""
    if x.dtype is y.dtype or not (x.is_floating_point() and y.is_floating_point()):
        return (x, y, *options)
    dtype = torch.promote_types(x.dtype, y.dtype)
    return (x.to(dtype), y.to(dtype), *options)


def concatenate(tensors: Sequence[Tensor], dim: int) -> Tensor:
    """`torch.cat`, which under the CPU's autocast refuses the 16-bit type that is not its own."""
    first = tensors[0]
    # A transform hides autocast from its rules, and turns it on again for what they call.
    may_cast = torch.is_autocast_enabled("cpu") or _private.is_transformed()
    if may_cast and first.is_cpu and first.dtype in (torch.float16, torch.bfloat16):
        return torch.cat([x.float() for x in tensors], dim).to(first.dtype)
    return torch.cat(list(tensors), dim)


def stack(tensors: Sequence[Tensor], dim: int) -> Tensor:
    """`torch.stack`, likewise."""
    return concatenate([x.unsqueeze(dim) for x in tensors], dim)

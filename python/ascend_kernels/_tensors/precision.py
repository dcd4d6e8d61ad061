"""Which dtype arithmetic happens in."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from .. import _private

LARGEST_FLOAT32 = torch.finfo(torch.float32).max


def widen(x: Tensor) -> Tensor:
    """Formulas compute in float32 or better; their caller rounds once."""
    return x if x.dtype is torch.float64 else x.float()


def wide_dtype(dtype: torch.dtype) -> torch.dtype:
    return dtype if dtype is torch.float64 else torch.float32


def truncated(x: float, dtype: torch.dtype) -> float:
    """x rounded towards 0 to float32 or float64.

    A number of that type is beyond the result exactly where it is beyond x. PyTorch would round a
    bound to the nearest, which may lie on the other side of such a number.
    """
    if dtype is torch.float64 or x in (math.inf, -math.inf):
        return x
    step = 2.0 ** max(math.frexp(x)[1] - 24, -149)
    return max(-LARGEST_FLOAT32, min(math.trunc(x / step) * step, LARGEST_FLOAT32))


def autocast_dtype(x: Tensor) -> torch.dtype | None:
    """What autocast would have `F.linear` cast x to, if anything."""
    device = x.device.type
    if x.dtype is torch.float64 or device == "meta" or not torch.is_autocast_enabled(device):
        return None
    return torch.get_autocast_dtype(device)


def round_sum(total: Tensor, dtype: torch.dtype) -> Tensor:
    """Rounds a float32 sum of two 16-bit numbers as a cast to their dtype and back would.

    A compiler may drop such a pair of casts, but not this arithmetic, which is Veltkamp's split.
    The gradient passes unchanged. A sum that is subnormal in `dtype` is exact already.
    """
    limits, value = torch.finfo(dtype), total.detach()
    step = torch.finfo(torch.float32).eps / limits.eps
    # The split is made on a smaller copy, where it cannot overflow. Every product is exact, so a
    # fused multiply-add changes nothing.
    small = value * step
    spread = value + small
    excess = (small - (spread - (spread - small))) * (1 / step)
    overflows = value.abs() >= (limits.max + 2.0 ** math.ceil(math.log2(limits.max))) / 2
    return total - torch.where(overflows, value * -math.inf, excess)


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

"""What a layer calls in place of its clamped gating. The arguments are the original's leaves."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from ..._ops.clamped_swiglu import CLAMPED_SILU_MUL, CLAMPED_SWIGLU
from ..._tensors.layout import same_shape
from ..._tensors.precision import LARGEST_FLOAT32
from ..._tensors.symbolic import surely
from ..guards import dtype_of
from .plain_calls import DTYPES, axes_in_memory

# A number that is written out, or the places of the arguments that hold it.
Number = float | tuple[int, ...]
_NORMAL = {dtype: (torch.finfo(dtype).tiny, torch.finfo(dtype).max) for dtype in DTYPES}
# PyTorch rounds a number to 16 bits by way of float32.
_DIGITS = {torch.float32: (24,), torch.bfloat16: (24, 8), torch.float16: (24, 11)}


def _is_finite(value: Any) -> bool:
    return isinstance(value, (int, float)) and -LARGEST_FLOAT32 <= value <= LARGEST_FLOAT32


def _is_positive(value: Any) -> bool:
    return isinstance(value, (int, float)) and value > 0


ACCEPTED = {"limit": _is_positive, "alpha": _is_finite, "offset": _is_finite}


@dataclass(frozen=True)
class Form:
    original: Callable[..., Any]
    dtypes: dict[torch.dtype, torch.dtype]  # The original's result for each dtype of the input.
    numbers: tuple[Number, ...]  # The limit, alpha and the offset.
    widens: bool  # Whether it clamps in float32.
    interleaved: bool | None  # None where gate and up are two tensors.
    half: Number | None  # Where the original cuts a packed tensor, if it says so by a size.
    passes_at_limit: bool  # Whether PyTorch's clamp passes a gradient there, as it did before 2.14.


def rounded(limit: float, dtype: torch.dtype) -> float:
    """Where PyTorch clamps a tensor of this dtype. Our operators take a limit as it is."""
    for digits in _DIGITS.get(dtype, ()) if limit < LARGEST_FLOAT32 else ():
        step = 2.0 ** (math.frexp(limit)[1] - digits)
        limit = round(limit / step) * step
    return float(limit)


def _value(number: Number, leaves: tuple[Any, ...]) -> Any:
    """None unless every read of it gave the same number."""
    if not isinstance(number, tuple):
        return number
    value = leaves[number[0]]
    for place in number[1:]:
        other = leaves[place]
        if not (isinstance(value, (int, float)) and type(other) is type(value) and other == value):
            return None
    return value


def gating(form: Form) -> Callable[..., Any]:
    original, dtypes, widens, half = form.original, form.dtypes, form.widens, form.half
    is_packed, places = form.interleaved is not None, form.numbers
    operator, count = (CLAMPED_SWIGLU, 1) if is_packed else (CLAMPED_SILU_MUL, 2)
    packing = (form.interleaved,) if is_packed else ()
    # With the limit one float64 step lower, an input at the original's limit is beyond ours.
    shrink = 1.0 if form.passes_at_limit else 1 - 2**-53

    def fits(x: Tensor, leaves: tuple[Any, ...]) -> bool:
        if x.dim() == 0:
            return False
        if not is_packed:
            return _is_alike(x, leaves[1])
        if half is None:
            return surely(x.shape[-1] % 2 == 0)
        size = _value(half, leaves)
        return isinstance(size, (int, torch.SymInt)) and surely(2 * size == x.shape[-1])

    def gated(*leaves: Any) -> Any:
        limit, alpha, offset = [_value(number, leaves) for number in places]
        dtype, operands = dtype_of(leaves[0]), leaves[:count]
        if dtype not in dtypes or not fits(leaves[0], leaves):
            return original(*leaves)
        if not (_is_positive(limit) and _is_finite(alpha) and _is_finite(offset)):
            return original(*leaves)
        clamps_in = torch.float32 if widens else dtype
        least, most = _NORMAL[clamps_in]
        if not (least <= limit <= most or limit == math.inf):
            return original(*leaves)
        options = rounded(limit, clamps_in) * shrink, float(alpha), float(offset), *packing
        if dtypes[dtype] is dtype:
            return operator(*operands, *options)
        return operator(*[x.float() for x in operands], *options).to(dtypes[dtype])

    gated.__name__ = "clamped_swiglu" if is_packed else "clamped_silu_mul"
    return gated


def _is_alike(gate: Tensor, up: Any) -> bool:
    """In layout too: a product takes its first factor's, and later code may count on that."""
    if dtype_of(up) is not gate.dtype or up.device != gate.device:
        return False
    if not same_shape(gate.shape, up.shape):
        return False
    is_dense = gate.is_contiguous() and up.is_contiguous()
    return is_dense or axes_in_memory(gate) == axes_in_memory(up)

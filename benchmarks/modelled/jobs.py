"""One call of each operator, ours and the vendor's, on tensors that are never touched."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import torch

import ascend_kernels
from ascend_kernels.simulator._run import Launch

from . import vendor

Shape = tuple[int, ...]

# The vendor's Erf and exponential run past the end of their tensors.
_OVERRUN = 16384


@dataclass(frozen=True)
class Job:
    chip: str
    ours: Callable[[], object]
    floor_bytes: int  # Each input read once and each output written once.
    vendor: Callable[[], Launch] | None = None


def _bytes(*tensors: torch.Tensor) -> int:
    return sum(tensor.nbytes for tensor in tensors)


def geglu_grad(
    chip: str, dtype: torch.dtype, shape: Shape, approximate: str = "none", saved: bool = False
) -> Job:
    """`shape` is the gradient's. With `saved` we read GELU, as the vendor always does."""
    rows, width = shape
    grad, gelu = (torch.empty(rows, width, dtype=dtype) for _ in range(2))
    x, dx = (torch.empty(rows, 2 * width, dtype=dtype) for _ in range(2))
    return Job(
        chip,
        lambda: torch.ops.ascend.geglu_grad(grad, x, gelu if saved else None, -1, approximate),
        _bytes(grad, x, dx) + saved * gelu.nbytes,
        (lambda: vendor.geglu_grad(dx, grad, x, gelu, timing_only=True))
        if chip == "910B" and approximate == "none"
        else None,
    )


def geglu(chip: str, dtype: torch.dtype, shape: Shape, approximate: str = "none") -> Job:
    x = torch.empty(shape[0], 2 * shape[1], dtype=dtype)
    return Job(chip, lambda: ascend_kernels.geglu(x, approximate=approximate), 3 * x.nbytes // 2)


def gelu_mul(chip: str, dtype: torch.dtype, shape: Shape, approximate: str = "none") -> Job:
    gate, up = (torch.empty(shape, dtype=dtype) for _ in range(2))
    return Job(chip, lambda: ascend_kernels.gelu_mul(gate, up, approximate), 3 * gate.nbytes)


def erf(chip: str, dtype: torch.dtype, shape: Shape) -> Job:
    x = torch.empty(shape, dtype=dtype)
    padded = [torch.empty(x.numel() + _OVERRUN, dtype=dtype) for _ in range(2)]
    return Job(
        chip,
        lambda: ascend_kernels.erf(x),
        2 * x.nbytes,
        (lambda: vendor.erf(padded[0], padded[1], x.numel(), timing_only=True))
        if chip == "910B"
        else None,
    )


def rotary(
    chip: str,
    dtype: torch.dtype,
    shape: Shape,
    mode: str = "half",
    transposed: bool = False,
    backward: bool = False,
    table_dtype: torch.dtype | None = None,
) -> Job:
    """`shape` is (batch, heads, tokens, channels), and the tables have a row for each token."""
    batch, heads, tokens, channels = shape
    if transposed:
        x = torch.empty(batch, tokens, heads, channels, dtype=dtype).transpose(1, 2)
    else:
        x = torch.empty(shape, dtype=dtype)
    cos, sin = (torch.empty(tokens, channels, dtype=table_dtype or dtype) for _ in range(2))
    operator = torch.ops.ascend.rotary_mul_grad if backward else ascend_kernels.rotary_mul
    return Job(chip, lambda: operator(x, cos, sin, mode), _bytes(x, x, cos, sin))


def add_relu(chip: str, dtype: torch.dtype, shape: Shape, in_place: bool = False) -> Job:
    x, y = (torch.empty(shape, dtype=dtype) for _ in range(2))
    operator = ascend_kernels.add_relu_ if in_place else ascend_kernels.add_relu
    return Job(
        chip,
        lambda: operator(x, y),
        3 * x.nbytes,
        (lambda: vendor.add_relu(x, y, timing_only=True))
        if chip == "950" and dtype != torch.bfloat16
        else None,
    )


def exponential(chip: str, dtype: torch.dtype, shape: Shape) -> Job:
    x = torch.empty(shape, dtype=dtype)
    padded = torch.empty(x.numel() + _OVERRUN, dtype=dtype)
    return Job(
        chip,
        lambda: ascend_kernels.exponential_(x, generator=ascend_kernels.PhiloxGenerator(0)),
        x.nbytes,
        (lambda: vendor.exponential(padded, x.numel(), timing_only=True))
        if chip == "910B"
        else None,
    )

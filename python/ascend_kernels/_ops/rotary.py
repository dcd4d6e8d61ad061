"""Rotary position embedding, x * cos + rotate(x) * sin, and its gradients."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor

from .checks import check_beside, check_like, check_option, check_tensor
from .launch import Launch
from .layout import allocate_like, broadcast_shape, broadcasts_to
from .operator import Operator
from .precision import promote_pair, widen

_MODES = ("half", "interleave")


def _rotated_channels(x: Tensor, cos: Tensor, sin: Tensor) -> int:
    """The tables' width. A width of 1 broadcasts, like any other axis."""
    for table in (cos, sin):
        if table.dim() > 0 and table.shape[-1] != 1:
            return table.shape[-1]
    return x.shape[-1]


def _check(operator: str, name: str, x: Tensor, cos: Tensor, sin: Tensor, mode: str) -> None:
    check_tensor(operator, name, x)
    check_option(operator, "mode", mode, _MODES)
    check_beside(operator, "cos", cos, name, x)
    if cos.dtype is not x.dtype and cos.dtype is not torch.float32:
        raise TypeError(
            f"{operator}: cos must be float32 or have the dtype of {name}, {x.dtype}, "
            f"got {cos.dtype}"
        )
    check_like(operator, "sin", sin, "cos", cos, None)
    shape = tuple(x.shape)
    if not shape:
        raise ValueError(f"{operator}: {name} must have at least one axis, got shape ()")
    width = _rotated_channels(x, cos, sin)
    if width % 2 != 0 or width > shape[-1]:
        raise ValueError(
            f"{operator}: cos and sin must cover an even number of channels, at most those of "
            f"{name}, got shapes {tuple(cos.shape)} and {tuple(sin.shape)} for {shape}"
        )
    rotated = (*shape[:-1], width)
    for table_name, table in (("cos", cos), ("sin", sin)):
        if not broadcasts_to(table.shape, rotated):
            raise ValueError(
                f"{operator}: {table_name} must broadcast to {rotated}, "
                f"got shape {tuple(table.shape)}"
            )


def _infer(operator: str, name: str, x: Tensor, cos: Tensor, sin: Tensor, mode: str) -> Tensor:
    _check(operator, name, x, cos, sin, mode)
    return allocate_like(x, x.shape)


def _rotate(x: Tensor, mode: str) -> Tensor:
    """Turns each pair (a, b) into (-b, a)."""
    if mode == "interleave":
        return torch.stack((-x[..., 1::2], x[..., ::2]), -1).flatten(-2)
    half = x.shape[-1] // 2
    return torch.cat((-x[..., half:], x[..., :half]), -1)


def _formula(transpose: bool, x: Tensor, cos: Tensor, sin: Tensor, mode: str) -> Tensor:
    width = _rotated_channels(x, cos, sin)
    head = widen(x[..., :width])
    cos, sin = cos.to(head.dtype), sin.to(head.dtype)
    turned = -_rotate(head * sin, mode) if transpose else _rotate(head, mode) * sin
    result = head * cos + turned
    if width == x.shape[-1]:
        return result
    return torch.cat((result.to(x.dtype), x[..., width:]), -1)


def _native(
    transpose: bool, launch: Launch, out: Tensor, x: Tensor, cos: Tensor, sin: Tensor, mode: str
) -> None:
    if cos.shape != sin.shape or cos.dim() == 0 or cos.shape[-1] == 1:
        width = _rotated_channels(x, cos, sin)
        cos, sin = cos.expand(*cos.shape[:-1], width), sin.expand(*sin.shape[:-1], width)
    launch("rotary", (out,), (x, cos, sin), mode == "interleave", transpose)


def _infer_tables(
    grad: Tensor, x: Tensor, cos: Tensor, sin: Tensor, mode: str
) -> tuple[Tensor, Tensor]:
    _check("rotary_table_grad", "x", x, cos, sin, mode)
    check_like("rotary_table_grad", "grad", grad, "x", x, x.shape)
    return cos.new_empty(cos.shape), sin.new_empty(sin.shape)


def _formula_tables(
    grad: Tensor, x: Tensor, cos: Tensor, sin: Tensor, mode: str
) -> tuple[Tensor, Tensor]:
    width = _rotated_channels(x, cos, sin)
    grad, x = widen(grad[..., :width]), widen(x[..., :width])
    return (grad * x).sum_to_size(cos.shape), (grad * _rotate(x, mode)).sum_to_size(sin.shape)


def _native_tables(
    launch: Launch,
    dcos: Tensor,
    dsin: Tensor,
    grad: Tensor,
    x: Tensor,
    cos: Tensor,
    sin: Tensor,
    mode: str,
) -> None:
    # The kernel sums to one full-width shape. Any further sum has to stay in float32.
    width = _rotated_channels(x, cos, sin)
    shape = broadcast_shape((*cos.shape[:-1], width), sin.shape)
    assert shape is not None
    sums = dcos, dsin
    if not cos.shape == sin.shape == shape:
        sums = x.new_empty(shape, dtype=torch.float32), x.new_empty(shape, dtype=torch.float32)
    launch("rotary_table_grad", sums, (grad, x), mode == "interleave")
    for out, partial_sum in zip((dcos, dsin), sums, strict=True):
        if partial_sum is not out:
            out.copy_(partial_sum.sum_to_size(out.shape))


def _save(out: Tensor, x: Tensor, cos: Tensor, sin: Tensor, mode: str) -> Sequence[Tensor]:
    return (cos, sin, x) if cos.requires_grad or sin.requires_grad else (cos, sin)


def _backward(
    needed: Sequence[bool], grad: Tensor, cos: Tensor, sin: Tensor, *rest: Any
) -> tuple[Tensor | None, ...]:
    dx = ROTARY_GRAD.in_backward(grad, cos, sin, rest[-1]) if needed[0] else None
    if needed[1] or needed[2]:
        x, mode = rest
        return dx, *ROTARY_TABLE_GRAD.in_backward(grad, x, cos, sin, mode)
    return dx, None, None


def usable_tables(x: Tensor, cos: Tensor, sin: Tensor) -> tuple[Tensor, Tensor]:
    """Tables of any 16-bit dtype, widened where they do not match x or each other."""
    cos, sin = promote_pair(cos, sin)
    if cos.dtype is not x.dtype and cos.dtype in (torch.float16, torch.bfloat16):
        cos, sin = cos.float(), sin.float()
    return cos, sin


_TABLES = 'Tensor cos, Tensor sin, str mode="half"'

ROTARY_GRAD = Operator(
    f"rotary_mul_grad(Tensor grad, {_TABLES}) -> Tensor",
    infer=partial(_infer, "rotary_mul_grad", "grad"),
    formula=partial(_formula, True),
    native=partial(_native, True),
)
ROTARY_TABLE_GRAD = Operator(
    f"rotary_table_grad(Tensor grad, Tensor x, {_TABLES}) -> (Tensor, Tensor)",
    infer=_infer_tables,
    formula=_formula_tables,
    native=_native_tables,
)
ROTARY = Operator(
    f"rotary_mul(Tensor x, {_TABLES}) -> Tensor",
    # The Dynamo of torch 2.7 cannot follow a `partial` into an autograd function.
    infer=lambda *args: _infer("rotary_mul", "x", *args),
    formula=lambda *args: _formula(False, *args),
    native=partial(_native, False),
    save=_save,
    backward=_backward,
    autocast=lambda x, cos, sin, mode: (x, *usable_tables(x, cos, sin), mode),
)


def rotary_mul(x: Tensor, cos: Tensor, sin: Tensor, mode: str = "half") -> Tensor:
    """Applies rotary position embedding along the last axis: `x * cos + rotate(x) * sin`.

    `rotate` turns each pair of channels (a, b) into (-b, a). Mode "half" pairs the first half
    with the second, and "interleave" pairs neighbours. The tables broadcast to x and may be
    float32 whatever x is. If they are narrower than x, the remaining channels pass through.

    >>> q = torch.randn(2, 128, 8, 64).transpose(1, 2)
    >>> angles = torch.outer(torch.arange(128), 1e4 ** -(torch.arange(32) / 32)).repeat(1, 2)
    >>> q = rotary_mul(q, angles.cos(), angles.sin())
    """
    check_option("rotary_mul", "mode", mode, _MODES)
    return ROTARY(x, cos, sin, mode)

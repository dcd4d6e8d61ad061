"""Rotary position embedding, x * cos + rotate(x) * sin, and its gradients."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor

from .._backends.kernel import Detour, Kernel
from .._tensors.checks import check_beside, check_like, check_option, check_tensor
from .._tensors.layout import allocate_like, broadcast_shape, broadcasts_to
from .._tensors.precision import concatenate, promote_pair, widen
from .._tensors.symbolic import holds, surely
from .._torch.autograd import Derivative
from .._torch.kind import Kind
from .._torch.operator import Operator

MODES = ("half", "interleave")


def _rotated_channels(x: Tensor, cos: Tensor, sin: Tensor) -> int:
    """The tables' width. A width of 1 broadcasts, like any other axis."""
    for table in (cos, sin):
        if table.dim() > 0 and not surely(table.shape[-1] == 1):
            return table.shape[-1]
    return x.shape[-1]


def check_table_type(operator: str, name: str, table: Tensor, x_name: str, x: Tensor) -> None:
    check_beside(operator, name, table, x_name, x)
    if table.dtype is not x.dtype and table.dtype is not torch.float32:
        raise TypeError(
            f"{operator}: {name} must be float32 or have the dtype of {x_name}, {x.dtype}, "
            f"got {table.dtype}"
        )


def check_rotation(
    operator: str, name: str, x: Tensor, cos: Tensor, sin: Tensor, mode: str
) -> None:
    check_tensor(operator, name, x)
    check_option(operator, "mode", mode, MODES)
    check_table_type(operator, "cos", cos, name, x)
    check_like(operator, "sin", sin, "cos", cos, None)
    shape = tuple(x.shape)
    if not shape:
        raise ValueError(f"{operator}: {name} must have at least one axis, got shape ()")
    width = _rotated_channels(x, cos, sin)
    if not (holds(width % 2 == 0) and holds(width <= shape[-1])):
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
    check_rotation(operator, name, x, cos, sin, mode)
    return allocate_like(x, x.shape)


def _rotate(x: Tensor, mode: str) -> Tensor:
    """Turns each pair (a, b) into (-b, a)."""
    if mode == "interleave":
        return torch.stack((-x[..., 1::2], x[..., ::2]), -1).flatten(-2)
    half = x.shape[-1] // 2
    return torch.cat((-x[..., half:], x[..., :half]), -1)


def formula(transpose: bool, x: Tensor, cos: Tensor, sin: Tensor, mode: str) -> Tensor:
    width = _rotated_channels(x, cos, sin)
    head = widen(x[..., :width])
    cos, sin = cos.to(head.dtype), sin.to(head.dtype)
    turned = -_rotate(head * sin, mode) if transpose else _rotate(head, mode) * sin
    result = head * cos + turned
    if surely(width == x.shape[-1]):
        return result
    return concatenate((result.to(x.dtype), x[..., width:]), -1)


def _infer_tables(
    grad: Tensor, x: Tensor, cos: Tensor, sin: Tensor, mode: str
) -> tuple[Tensor, Tensor]:
    check_rotation("rotary_table_grad", "x", x, cos, sin, mode)
    check_like("rotary_table_grad", "grad", grad, "x", x, x.shape)
    return cos.new_empty(cos.shape), sin.new_empty(sin.shape)


def _formula_tables(
    grad: Tensor, x: Tensor, cos: Tensor, sin: Tensor, mode: str
) -> tuple[Tensor, Tensor]:
    width = _rotated_channels(x, cos, sin)
    grad, x = widen(grad[..., :width]), widen(x[..., :width])
    return (grad * x).sum_to_size(cos.shape), (grad * _rotate(x, mode)).sum_to_size(sin.shape)


def has_narrow_table(x: Tensor, cos: Tensor, sin: Tensor, mode: str) -> bool:
    return any(table.dim() == 0 or table.shape[-1] == 1 for table in (cos, sin))


def _run_on_full_tables(kernel: Kernel, x: Tensor, cos: Tensor, sin: Tensor, mode: str) -> Any:
    width = _rotated_channels(x, cos, sin)
    return kernel(x, cos.expand(*cos.shape[:-1], width), sin.expand(*sin.shape[:-1], width), mode)


def _tables_differ(grad: Tensor, x: Tensor, cos: Tensor, sin: Tensor, mode: str) -> bool:
    return cos.shape != sin.shape or has_narrow_table(x, cos, sin, mode)


def _sum_in_two_steps(
    kernel: Kernel, grad: Tensor, x: Tensor, cos: Tensor, sin: Tensor, mode: str
) -> Any:
    """The kernel sums to one full-width shape. Any further sum has to stay in float32."""
    shape = broadcast_shape((*cos.shape[:-1], _rotated_channels(x, cos, sin)), sin.shape)
    assert shape is not None
    table = x.new_empty(shape, dtype=torch.float32)
    dcos, dsin = kernel(grad, x, table, table, mode)
    return dcos.sum_to_size(cos.shape).to(cos.dtype), dsin.sum_to_size(sin.shape).to(sin.dtype)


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
_ROTATION = Kind(mixes=-1, broadcast=("cos", "sin"), linear=True)

ROTARY_GRAD: Operator[Tensor] = Operator(
    f"rotary_mul_grad(Tensor grad, {_TABLES}) -> Tensor",
    _ROTATION,
    infer=partial(_infer, "rotary_mul_grad", "grad"),
    formula=partial(formula, True),
    detour=Detour(has_narrow_table, _run_on_full_tables),
)
ROTARY_TABLE_GRAD = Operator(
    f"rotary_table_grad(Tensor grad, Tensor x, {_TABLES}) -> (Tensor, Tensor)",
    Kind(mixes=-1, linear=True),
    infer=_infer_tables,
    formula=_formula_tables,
    detour=Detour(_tables_differ, _sum_in_two_steps),
)
ROTARY: Operator[Tensor] = Operator(
    f"rotary_mul(Tensor x, {_TABLES}) -> Tensor",
    _ROTATION,
    # The Dynamo of torch 2.7 cannot follow a `partial` into an autograd function.
    infer=lambda *args: _infer("rotary_mul", "x", *args),
    formula=lambda *args: formula(False, *args),
    derivative=Derivative(save=_save, backward=_backward),
    autocast=lambda x, cos, sin, mode: (x, *usable_tables(x, cos, sin), mode),
    detour=Detour(has_narrow_table, _run_on_full_tables),
)


@ROTARY.public
def rotary_mul(x: Tensor, cos: Tensor, sin: Tensor, mode: str = "half") -> Tensor:
    """Applies rotary position embedding along the last axis: `x * cos + rotate(x) * sin`.

    `rotate` turns each pair of channels (a, b) into (-b, a). Mode "half" pairs the first half
    with the second, and "interleave" pairs neighbours. The tables broadcast to x and may be
    float32 whatever x is. If they are narrower than x, the remaining channels pass through.

    >>> q = torch.randn(2, 128, 8, 64).transpose(1, 2)
    >>> angles = torch.outer(torch.arange(128), 1e4 ** -(torch.arange(32) / 32)).repeat(1, 2)
    >>> q = rotary_mul(q, angles.cos(), angles.sin())
    """
    check_option("rotary_mul", "mode", mode, MODES)
    return ROTARY(x, cos, sin, mode)

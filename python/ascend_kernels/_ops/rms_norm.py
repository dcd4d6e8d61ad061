"""RMSNorm, alone and after a residual add."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.fx.experimental.proxy_tensor import get_proxy_mode

from .._tensors.checks import check_like
from .._tensors.layout import allocate_like
from .._tensors.precision import promote_pair, round_sum, widen
from .._tensors.rows import check_eps, check_rows, new_row_values, scale_by
from .._torch.autograd import Derivative
from .._torch.context import exports_to_onnx
from .._torch.kind import Kind
from .._torch.operator import Operator
from .rms_norm_grad import input_and_weight_gradients, offset_before_rounding

_OPTIONS = "Tensor? weight=None, float eps=1e-06, float weight_offset=0.0"
_ROWS = Kind(mixes=-1, shared=("weight",))


def _infer(x: Tensor, weight: Tensor | None, eps: float, offset: float) -> Tensor:
    check_rows("rms_norm", x, weight, offset)
    check_eps("rms_norm", eps)
    return allocate_like(x, x.shape)


def _infer_added(
    x: Tensor, residual: Tensor, weight: Tensor | None, eps: float, offset: float
) -> tuple[Tensor, Tensor]:
    check_rows("add_rms_norm", x, weight, offset)
    check_like("add_rms_norm", "residual", residual, "x", x, x.shape)
    check_eps("add_rms_norm", eps)
    return allocate_like(x, x.shape), allocate_like(x, x.shape)


def _rstd(x: Tensor, eps: float) -> Tensor:
    return torch.rsqrt(widen(x).square().mean(-1, keepdim=True) + eps)


def _formula(x: Tensor, weight: Tensor | None, eps: float, offset: float) -> tuple[Tensor, Tensor]:
    x = widen(x)
    rstd = _rstd(x, eps)
    return scale_by(x * rstd, weight, offset), rstd


def _may_be_fused() -> bool:
    """Under torch.func, the formula is traced after Dynamo has finished."""
    return torch.compiler.is_dynamo_compiling() or bool(get_proxy_mode() and not exports_to_onnx())


def _formula_added(x: Tensor, residual: Tensor, *rest: Any) -> tuple[Tensor, Tensor, Tensor]:
    total = widen(x + residual)  # so that its two gradients are added before they are rounded
    if x.itemsize == 2 and _may_be_fused():  # Inductor keeps a sum that it fuses in float32.
        total = round_sum(total, x.dtype)
    y, rstd = _formula(total, *rest)
    return y, total, rstd


def _gradients(
    needs_weight: bool, grad: Tensor | None, grad_sum: Tensor | None, *saved_and_options: Any
) -> tuple[Tensor | None, Tensor | None]:
    x, rstd, weight, eps, offset = saved_and_options
    if grad is None:
        return grad_sum, None
    if torch.is_grad_enabled():  # A second derivative must see how rstd depends on x.
        again = _rstd(x, eps)
        rstd = rstd + (again - again.detach())
    return input_and_weight_gradients(needs_weight, grad, x, rstd, weight, grad_sum, offset)


def _backward_added(needed: Sequence[bool], *args: Any) -> Sequence[Tensor | None]:
    dx, dweight = _gradients(needed[2], *args)
    return dx, dx, dweight


# Training runs these two, which also give each row's rstd.
WITH_RSTD: Operator[tuple[Tensor, Tensor]] = Operator(
    f"_rms_norm_with_rstd(Tensor x, {_OPTIONS}) -> (Tensor, Tensor)",
    _ROWS,
    infer=lambda x, *rest: (_infer(x, *rest), new_row_values(x)),
    formula=_formula,
    derivative=Derivative(
        save=lambda out, x, weight, *options: (x, out[1], weight),
        backward=lambda needed, grad, *rest: _gradients(needed[1], grad, None, *rest),
    ),
    without_gradient=(1,),
    detour=offset_before_rounding(weight=1),
)
ADDED_WITH_RSTD: Operator[tuple[Tensor, Tensor, Tensor]] = Operator(
    f"_add_rms_norm_with_rstd(Tensor x, Tensor residual, {_OPTIONS}) -> (Tensor, Tensor, Tensor)",
    _ROWS,
    infer=lambda x, *rest: (*_infer_added(x, *rest), new_row_values(x)),
    formula=_formula_added,
    derivative=Derivative(
        save=lambda out, x, residual, weight, *options: (out[1], out[2], weight),
        backward=_backward_added,
    ),
    without_gradient=(2,),
    autocast=promote_pair,
    detour=offset_before_rounding(weight=2),
)
RMS_NORM: Operator[Tensor] = Operator(
    f"rms_norm(Tensor x, {_OPTIONS}) -> Tensor",
    _ROWS,
    infer=_infer,
    formula=lambda *args: _formula(*args)[0],
    training=WITH_RSTD,
    detour=offset_before_rounding(weight=1),
)
ADD_RMS_NORM: Operator[tuple[Tensor, Tensor]] = Operator(
    f"add_rms_norm(Tensor x, Tensor residual, {_OPTIONS}) -> (Tensor, Tensor)",
    _ROWS,
    infer=_infer_added,
    formula=lambda *args: _formula_added(*args)[:2],
    training=ADDED_WITH_RSTD,
    autocast=promote_pair,
    detour=offset_before_rounding(weight=2),
)


@RMS_NORM.public
def rms_norm(
    x: Tensor, weight: Tensor | None = None, eps: float = 1e-6, *, weight_offset: float = 0.0
) -> Tensor:
    """Returns `x * rsqrt(mean(x**2) + eps) * (weight + weight_offset)`, over the last axis.

    `weight` may have any floating dtype, and the result has x's. Without one nothing is scaled.
    Gemma's `weight_offset` is 1.

    >>> rms_norm(torch.tensor([[3.0, -3.0]]), torch.tensor([1.0, 2.0]))
    tensor([[ 1.0000, -2.0000]])
    """
    return RMS_NORM(x, weight, eps, weight_offset)


@ADD_RMS_NORM.public
def add_rms_norm(
    x: Tensor,
    residual: Tensor,
    weight: Tensor | None = None,
    eps: float = 1e-6,
    *,
    weight_offset: float = 0.0,
) -> tuple[Tensor, Tensor]:
    """Returns `rms_norm` of `x + residual`, and that sum, bit for bit as the two calls would.

    >>> hidden, residual = torch.randn(2, 8, 64), torch.randn(2, 8, 64)
    >>> hidden, residual = add_rms_norm(hidden, residual, torch.ones(64))
    """
    return ADD_RMS_NORM(x, residual, weight, eps, weight_offset)

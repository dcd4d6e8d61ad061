"""SwiGLU with clamped inputs, on two tensors and on the channels of one, and their gradients."""

from typing import Any

import torch
from torch import Tensor

from .._tensors.checks import check_has_rows
from .._tensors.gated import (
    clamped,
    gate_and_up,
    gate_gradient,
    halved_shape,
    infer_packed_gradient,
    infer_separate,
    infer_separate_gradients,
    packed_gradient,
)
from .._tensors.layout import allocate_like
from .._tensors.precision import LARGEST_FLOAT32, promote_pair, stack, truncated, widen
from .._torch.autograd import Derivative
from .._torch.kind import ELEMENTWISE, ELEMENTWISE_GRADIENT, Kind
from .._torch.operator import Operator

_FLAT = 800  # Past it, the sigmoid is exactly 0 or 1 even in float64.
_OPTIONS = "float limit, float alpha=1.0, float up_offset=0.0"
_PACKED_OPTIONS = f"{_OPTIONS}, bool interleaved=False"


def _check_options(operator: str, limit: float, alpha: float, up_offset: float) -> None:
    if not limit > 0:
        raise ValueError(f"{operator}: limit must be above 0, or inf for none, got {limit!r}")
    for name, x in (("alpha", alpha), ("up_offset", up_offset)):
        if not -LARGEST_FLOAT32 <= x <= LARGEST_FLOAT32:
            raise ValueError(f"{operator}: {name} must be finite in float32, got {x!r}")


def _infer(gate: Tensor, up: Tensor, *options: float) -> Tensor:
    _check_options("clamped_silu_mul", *options)
    return infer_separate("clamped_silu_mul", gate, up)


def _infer_grad(grad: Tensor, gate: Tensor, up: Tensor, *options: float) -> tuple[Tensor, Tensor]:
    _check_options("clamped_silu_mul_grad", *options)
    return infer_separate_gradients("clamped_silu_mul_grad", grad, gate, up)


def _infer_packed(x: Tensor, *options: Any) -> Tensor:
    check_has_rows("clamped_swiglu", "x", x)
    _check_options("clamped_swiglu", *options[:-1])
    return allocate_like(x, halved_shape("clamped_swiglu", x, -1))


def _infer_packed_grad(grad: Tensor, x: Tensor, *options: Any) -> Tensor:
    check_has_rows("clamped_swiglu_grad", "x", x)
    _check_options("clamped_swiglu_grad", *options[:-1])
    return infer_packed_gradient("clamped_swiglu_grad", grad, x, -1)


def _terms(
    gate: Tensor, up: Tensor, limit: float, alpha: float, up_offset: float
) -> tuple[Tensor, Tensor, Tensor]:
    """Gives g, the sigmoid's argument, and u + up_offset. The first two keep inf * 0 out."""
    gate, up = widen(gate), widen(up)
    limit, offset = truncated(limit, up.dtype), truncated(up_offset, up.dtype)
    # From torch 2.14, a clamp's own derivative is 0 at the limit, where ours passes.
    gate = torch.where(gate <= limit, gate, gate.detach().clamp(max=limit))
    up = torch.where(up.abs() <= limit, up, up.detach().clamp(-limit, limit)) + offset
    if offset != up_offset:  # The rest counts where the sum cancels.
        up = up + (up_offset - offset)
    scaled = gate * alpha
    return torch.where(scaled < -_FLAT, 0, gate), clamped(scaled, _FLAT)[1], up


def _gated(gate: Tensor, up: Tensor, *options: float) -> Tensor:
    gate, scaled, up = _terms(gate, up, *options)
    return gate * torch.sigmoid(scaled) * up


def _gradients(grad: Tensor, gate: Tensor, up: Tensor, *options: float) -> tuple[Tensor, Tensor]:
    grad, gate, up = widen(grad), widen(gate), widen(up)
    limit = truncated(options[0], up.dtype)
    gate_passes, up_passes = gate <= limit, up.abs() <= limit
    gate, scaled, up = _terms(gate, up, *options)
    share = torch.sigmoid(scaled)
    dgate = gate_gradient(share * (1 + scaled * (1 - share)), up, grad)
    return torch.where(gate_passes, dgate, 0), torch.where(up_passes, gate * share * grad, 0)


def _split(x: Tensor, interleaved: bool) -> tuple[Tensor, Tensor]:
    return (x[..., ::2], x[..., 1::2]) if interleaved else gate_and_up(x, -1, True)


def _packed_gradient(grad: Tensor, x: Tensor, *options: Any) -> Tensor:
    def gradients(grad: Tensor, gate: Tensor, up: Tensor) -> tuple[Tensor, Tensor]:
        return _gradients(grad, gate, up, *options[:-1])

    if options[-1]:
        return stack(gradients(grad, *_split(x, True)), -1).flatten(-2)
    return packed_gradient(gradients, grad, x, -1, True)


CLAMPED_SILU_MUL_GRAD = Operator(
    f"clamped_silu_mul_grad(Tensor grad, Tensor gate, Tensor up, {_OPTIONS}) -> (Tensor, Tensor)",
    ELEMENTWISE_GRADIENT,
    infer=_infer_grad,
    formula=_gradients,
)
CLAMPED_SILU_MUL = Operator(
    f"clamped_silu_mul(Tensor gate, Tensor up, {_OPTIONS}) -> Tensor",
    ELEMENTWISE,
    infer=_infer,
    formula=_gated,
    derivative=Derivative(
        save=lambda out, gate, up, *options: (gate, up),
        backward=lambda needed, *args: CLAMPED_SILU_MUL_GRAD.in_backward(*args),
    ),
    autocast=promote_pair,
)
CLAMPED_SWIGLU_GRAD = Operator(
    f"clamped_swiglu_grad(Tensor grad, Tensor x, {_PACKED_OPTIONS}) -> Tensor",
    Kind(mixes=-1, linear=True),
    infer=_infer_packed_grad,
    formula=_packed_gradient,
)
CLAMPED_SWIGLU = Operator(
    f"clamped_swiglu(Tensor x, {_PACKED_OPTIONS}) -> Tensor",
    Kind(mixes=-1),
    infer=_infer_packed,
    formula=lambda x, *options: _gated(*_split(x, options[-1]), *options[:-1]),
    derivative=Derivative(
        save=lambda out, x, *options: (x,),
        backward=lambda needed, *args: (CLAMPED_SWIGLU_GRAD.in_backward(*args),),
    ),
)


@CLAMPED_SILU_MUL.public
def clamped_silu_mul(
    gate: Tensor, up: Tensor, limit: float, *, alpha: float = 1.0, up_offset: float = 0.0
) -> Tensor:
    """Returns `g * sigmoid(alpha * g) * (u + up_offset)`, for two tensors of one shape.

    g is `gate.clamp(max=limit)` and u is `up.clamp(-limit, limit)`. At the limit a gradient passes.

    >>> clamped_silu_mul(torch.tensor([1.0, 50.0]), torch.tensor([2.0, -50.0]), 10.0)
    tensor([  1.4621, -99.9955])
    """
    return CLAMPED_SILU_MUL(gate, up, limit, alpha, up_offset)


@CLAMPED_SWIGLU.public
def clamped_swiglu(
    x: Tensor,
    limit: float,
    *,
    alpha: float = 1.0,
    up_offset: float = 0.0,
    interleaved: bool = False,
) -> Tensor:
    """Returns `clamped_silu_mul` of the left and the right half of x's last axis.

    If `interleaved`, the gate is the even channels and up the odd ones. This is gpt-oss's gating:

    >>> x = torch.randn(8, 5760)
    >>> clamped_swiglu(x, 7.0, alpha=1.702, up_offset=1.0, interleaved=True).shape
    torch.Size([8, 2880])
    """
    return CLAMPED_SWIGLU(x, limit, alpha, up_offset, interleaved)

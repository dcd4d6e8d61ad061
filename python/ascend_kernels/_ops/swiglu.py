"""SwiGLU on two tensors and on the halves of one, and their gradients."""

from functools import partial

import torch
from torch import Tensor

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
from .._tensors.precision import promote_pair, widen
from .._torch.autograd import Derivative
from .._torch.kind import ELEMENTWISE, ELEMENTWISE_GRADIENT, Kind
from .._torch.operator import Operator


def _clamped(gate: Tensor) -> tuple[Tensor, Tensor]:
    return clamped(gate, 800)  # past it, SiLU is exactly 0 or x even in float64


def _gated(gate: Tensor, up: Tensor) -> Tensor:
    gate, x = _clamped(gate)
    return gate * torch.sigmoid(x) * widen(up)


def _gradients(grad: Tensor, gate: Tensor, up: Tensor) -> tuple[Tensor, Tensor]:
    gate, x = _clamped(gate)
    share = torch.sigmoid(x)
    return gate_gradient(share * (1 + x * (1 - share)), up, grad), gate * share * widen(grad)


SILU_MUL_GRAD = Operator(
    "silu_mul_grad(Tensor grad, Tensor gate, Tensor up) -> (Tensor, Tensor)",
    ELEMENTWISE_GRADIENT,
    infer=partial(infer_separate_gradients, "silu_mul_grad"),
    formula=_gradients,
)
SILU_MUL = Operator(
    "silu_mul(Tensor gate, Tensor up) -> Tensor",
    ELEMENTWISE,
    infer=lambda *args: infer_separate("silu_mul", *args),  # torch 2.7 cannot trace a `partial`
    formula=_gated,
    derivative=Derivative(
        save=lambda out, gate, up: (gate, up),
        backward=lambda needed, *args: SILU_MUL_GRAD.in_backward(*args),
    ),
    autocast=promote_pair,
)
SWIGLU_GRAD = Operator(
    "swiglu_grad(Tensor grad, Tensor x, int dim=-1, bool activate_left=True) -> Tensor",
    Kind(mixes="dim", linear=True),
    infer=lambda grad, x, dim, left: infer_packed_gradient("swiglu_grad", grad, x, dim),
    formula=partial(packed_gradient, _gradients),
)
SWIGLU = Operator(
    "swiglu(Tensor x, int dim=-1, bool activate_left=True) -> Tensor",
    Kind(mixes="dim"),
    infer=lambda x, dim, left: allocate_like(x, halved_shape("swiglu", x, dim)),
    formula=lambda x, dim, left: _gated(*gate_and_up(x, dim, left)),
    derivative=Derivative(
        save=lambda out, x, *options: (x,),
        backward=lambda needed, *args: (SWIGLU_GRAD.in_backward(*args),),
    ),
)


@SILU_MUL.public
def silu_mul(gate: Tensor, up: Tensor) -> Tensor:
    """Returns `silu(gate) * up`, for two tensors of one shape.

    >>> silu_mul(torch.tensor([0.0, 1.0]), torch.tensor([5.0, 2.0]))
    tensor([0.0000, 1.4621])
    """
    return SILU_MUL(gate, up)


@SWIGLU.public
def swiglu(x: Tensor, dim: int = -1, activate_left: bool = True) -> Tensor:
    """Cuts x in two along `dim` and returns `silu(left) * right`.

    Without `activate_left` it is `left * silu(right)`.

    >>> swiglu(torch.randn(8, 512)).shape
    torch.Size([8, 256])
    """
    return SWIGLU(x, dim, activate_left)

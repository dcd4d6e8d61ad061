"""GeGLU on one tensor that holds both halves, and its gradient."""

import torch
from torch import Tensor

from .checks import check_like, check_tensor
from .gelu import check_approximate, gated, gated_gradients
from .launch import Launch
from .layout import allocate_like
from .operator import Operator


def _halved_shape(operator: str, x: Tensor, dim: int, approximate: str) -> tuple[int, ...]:
    check_tensor(operator, "x", x)
    check_approximate(operator, approximate)
    shape = tuple(x.shape)
    if not -len(shape) <= dim < len(shape):
        raise ValueError(f"{operator}: dim must be an axis of x, of shape {shape}, got {dim}")
    if shape[dim] % 2 != 0:
        raise ValueError(f"{operator}: x must have an even size along dim {dim}, got shape {shape}")
    dim %= len(shape)  # the Dynamo of torch 2.7 cannot assign to a list at a symbolic index
    return tuple([size // 2 if axis == dim else size for axis, size in enumerate(shape)])


def gate_and_up(x: Tensor, dim: int, activate_left: bool) -> tuple[Tensor, Tensor]:
    half = x.shape[dim] // 2
    left, right = x.narrow(dim, 0, half), x.narrow(dim, half, half)
    return (left, right) if activate_left else (right, left)


def _infer(x: Tensor, dim: int, approximate: str, activate_left: bool) -> Tensor:
    return allocate_like(x, _halved_shape("geglu", x, dim, approximate))


def _formula(x: Tensor, dim: int, approximate: str, activate_left: bool) -> Tensor:
    return gated(*gate_and_up(x, dim, activate_left), approximate)


def _native(
    launch: Launch, out: Tensor, x: Tensor, dim: int, approximate: str, activate_left: bool
) -> None:
    launch("geglu", (out,), (x,), dim % x.dim(), approximate == "tanh", activate_left)


def _infer_grad(
    grad: Tensor, x: Tensor, gelu: Tensor | None, dim: int, approximate: str, activate_left: bool
) -> Tensor:
    shape = _halved_shape("geglu_grad", x, dim, approximate)
    check_like("geglu_grad", "grad", grad, "x", x, shape)
    if gelu is not None:
        check_like("geglu_grad", "gelu", gelu, "x", x, shape)
    return allocate_like(x, x.shape)


def _formula_grad(
    grad: Tensor, x: Tensor, gelu: Tensor | None, dim: int, approximate: str, activate_left: bool
) -> Tensor:
    gate, up = gate_and_up(x, dim, activate_left)
    if not torch.compiler.is_dynamo_compiling():
        dgate, dup = gated_gradients(grad, gate, up, approximate, gelu)
        return torch.cat((dgate, dup) if activate_left else (dup, dgate), dim)

    # Inductor makes one unmasked pass of a choice between two gradients of x's own size. It would
    # compute each side of a `cat` apart, and would store results that were broadcast afterwards.
    dim %= x.dim()
    twice = [2 if axis == dim else 1 for axis in range(x.dim())]
    gelu = None if gelu is None else gelu.repeat(twice)
    dgate, dup = gated_gradients(
        grad.repeat(twice), gate.repeat(twice), up.repeat(twice), approximate, gelu
    )
    index = torch.arange(x.shape[dim], device=x.device).view(-1, *[1] * (x.dim() - dim - 1))
    is_left = index < gate.shape[dim]
    return torch.where(is_left, dgate, dup) if activate_left else torch.where(is_left, dup, dgate)


def _native_grad(
    launch: Launch,
    dx: Tensor,
    grad: Tensor,
    x: Tensor,
    gelu: Tensor | None,
    dim: int,
    approximate: str,
    activate_left: bool,
) -> None:
    tanh = approximate == "tanh"
    launch("geglu_grad", (dx,), (grad, x, gelu), dim % x.dim(), tanh, activate_left)


_OPTIONS = 'int dim=-1, str approximate="none", bool activate_left=False'

GEGLU_GRAD = Operator(
    f"geglu_grad(Tensor grad, Tensor x, Tensor? gelu=None, {_OPTIONS}) -> Tensor",
    infer=_infer_grad,
    formula=_formula_grad,
    native=_native_grad,
)
GEGLU = Operator(
    f"geglu(Tensor x, {_OPTIONS}) -> Tensor",
    infer=_infer,
    formula=_formula,
    native=_native,
    save=lambda out, x, *options: (x,),
    backward=lambda needed, grad, x, *options: (GEGLU_GRAD.in_backward(grad, x, None, *options),),
)


def geglu(
    x: Tensor, dim: int = -1, approximate: str = "none", activate_left: bool = False
) -> Tensor:
    """Cuts x in two along `dim` and returns `left * gelu(right)`.

    With `activate_left` it is `gelu(left) * right`. `approximate` is "none" or "tanh", as in
    `torch.nn.functional.gelu`.

    >>> geglu(torch.randn(8, 512)).shape
    torch.Size([8, 256])
    """
    check_approximate("geglu", approximate)  # the dispatcher's error for a non-string names nothing
    return GEGLU(x, dim, approximate, activate_left)

"""What the gated activations share: gate and up as two tensors, or as the halves of one."""

import math
from collections.abc import Callable

import torch
from torch import Tensor

from .checks import check_like, check_tensor
from .layout import allocate_like
from .precision import widen
from .symbolic import holds


def infer_separate(operator: str, gate: Tensor, up: Tensor) -> Tensor:
    check_tensor(operator, "gate", gate)
    check_like(operator, "up", up, "gate", gate, gate.shape)
    return allocate_like(gate, gate.shape)


def infer_separate_gradients(
    operator: str, grad: Tensor, gate: Tensor, up: Tensor
) -> tuple[Tensor, Tensor]:
    dgate = infer_separate(operator, gate, up)
    check_like(operator, "grad", grad, "gate", gate, gate.shape)
    return dgate, allocate_like(up, up.shape)


def halved_shape(operator: str, x: Tensor, dim: int) -> tuple[int, ...]:
    check_tensor(operator, "x", x)
    shape = tuple(x.shape)
    if not -len(shape) <= dim < len(shape):
        raise ValueError(f"{operator}: dim must be an axis of x, of shape {shape}, got {dim}")
    if not holds(shape[dim] % 2 == 0):
        raise ValueError(f"{operator}: x must have an even size along dim {dim}, got shape {shape}")
    dim %= len(shape)  # the Dynamo of torch 2.7 cannot assign to a list at a symbolic index
    return tuple([size // 2 if axis == dim else size for axis, size in enumerate(shape)])


def infer_packed_gradient(operator: str, grad: Tensor, x: Tensor, dim: int) -> Tensor:
    check_like(operator, "grad", grad, "x", x, halved_shape(operator, x, dim))
    return allocate_like(x, x.shape)


def clamped(gate: Tensor, limit: int) -> tuple[Tensor, Tensor]:
    """The gate clamped below, and on both sides, which keeps inf * 0 out of the tails."""
    gate = widen(gate)
    gate = torch.where(gate < -limit, -limit, gate)
    return gate, torch.where(gate > limit, limit, gate)


def gate_and_up(x: Tensor, dim: int, activate_left: bool) -> tuple[Tensor, Tensor]:
    half = x.shape[dim] // 2
    left, right = x.narrow(dim, 0, half), x.narrow(dim, half, half)
    return (left, right) if activate_left else (right, left)


def packed_gradient(
    gradients: Callable[..., tuple[Tensor, Tensor]],
    grad: Tensor,
    x: Tensor,
    dim: int,
    activate_left: bool,
    *more: Tensor,
) -> Tensor:
    """The gradient of x, from `gradients(grad, gate, up, *more)`."""
    halves = (grad, *gate_and_up(x, dim, activate_left), *more)
    if not torch.compiler.is_dynamo_compiling():
        dgate, dup = gradients(*halves)
        return torch.cat((dgate, dup) if activate_left else (dup, dgate), dim)

    # Inductor makes one unmasked pass of a choice between two gradients of x's own size. It would
    # compute each side of a `cat` apart, and would store results that were broadcast afterwards.
    dim %= x.dim()
    twice = [2 if axis == dim else 1 for axis in range(x.dim())]
    dgate, dup = gradients(*[half.repeat(twice) for half in halves])
    index = torch.arange(x.shape[dim], device=x.device).view(-1, *[1] * (x.dim() - dim - 1))
    is_left = index < grad.shape[dim]
    return torch.where(is_left, dgate, dup) if activate_left else torch.where(is_left, dup, dgate)


def gate_gradient(slope: Tensor, up: Tensor, grad: Tensor) -> Tensor:
    """slope * up * grad, in PyTorch's order unless grad * up overflows, as it may at a slope of 0.

    The factors are chosen, and not the products, so that no derivative meets that infinity.
    """
    up, grad = widen(up), widen(grad)
    fits = (up * grad).abs() < math.inf
    return up * torch.where(fits, grad, slope) * torch.where(fits, slope, grad)

"""References for activation(gate) * up, whatever the activation, on two tensors or on halves."""

from collections.abc import Callable
from random import Random
from typing import Any

import torch
from torch import Tensor

from ._accuracy import Expected, autograd, wide
from ._arguments import Arguments, Shape, map_tensors

Activation = Callable[[Tensor], Tensor]

_FLAT = 1000.0  # From here on an activation is 0 or its argument, even in float64.


def _value_and_slope(activation: Activation, gate: Tensor) -> tuple[Tensor, Tensor]:
    """At an infinite gate, their limits."""
    finite = gate.clamp(-_FLAT, _FLAT)
    (slope,) = autograd(activation, torch.ones_like(gate), finite)
    return torch.where(gate > _FLAT, gate, activation(finite)), slope


def product(activation: Activation, gate: Tensor, up: Tensor) -> tuple[Expected]:
    gate, up = wide(gate, up)
    return (Expected(_value_and_slope(activation, gate)[0] * up, up.abs()),)


def gradients(
    activation: Activation, grad: Tensor, gate: Tensor, up: Tensor
) -> tuple[Expected, Expected]:
    """Of the gate and of up."""
    grad, gate, up = wide(grad, gate, up)
    value, slope = _value_and_slope(activation, gate)
    # grad * up is rounded first, and a float32 subnormal is no more exact than the least normal.
    # The bound holds even where that product overflows.
    scale = (grad * up).abs().clamp(min=torch.finfo(torch.float32).smallest_normal)
    dgate = Expected(slope * up * grad, scale, peak=torch.zeros_like(scale))
    return dgate, Expected(grad * value, grad.abs(), peak=value.abs())


def halves(x: Tensor, dim: int, activate_left: bool) -> tuple[Tensor, Tensor]:
    """The gate and up."""
    left, right = x.tensor_split(2, dim)
    return (left, right) if activate_left else (right, left)


def join(gate: Tensor, up: Tensor, dim: int, activate_left: bool) -> Tensor:
    return torch.cat((gate, up) if activate_left else (up, gate), dim)


def joined(dgate: Expected, dup: Expected, dim: int, activate_left: bool) -> tuple[Expected]:
    """The gradient of the tensor that holds both halves."""
    parts: dict[str, Any] = {
        field: join(getattr(dgate, field), getattr(dup, field), dim, activate_left)
        for field in ("exact", "scale", "peak")
    }
    return (Expected(**parts),)


def along_any_axis(random: Random, shape: Shape, tensors: Arguments) -> Arguments:
    """The tensors with their last axis moved to some `dim`, then that `dim`."""
    dim = random.randrange(-len(shape), len(shape))
    return *map_tensors(lambda x: x.movedim(-1, dim).contiguous(), tensors), dim

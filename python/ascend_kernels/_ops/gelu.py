"""The mathematics that geglu and gelu_mul share, in PyTorch operations."""

import math

import torch
from torch import Tensor

from .checks import check_option
from .precision import widen

# Past this, GELU is exactly 0 or x even in float64. Clamping keeps inf * 0 out of the tails.
_SATURATED = 40.0
_SQRT_HALF = math.sqrt(0.5)
_NORMAL_PEAK = 1 / math.sqrt(2 * math.pi)
# The tanh form is x * sigmoid(x * (_LINEAR + _CUBIC * x^2)).
_LINEAR = 2 * math.sqrt(2 / math.pi)
_CUBIC = 0.044715 * _LINEAR


def check_approximate(operator: str, approximate: str) -> None:
    check_option(operator, "approximate", approximate, ("none", "tanh"))


def _gelu_parts(gate: Tensor, approximate: str) -> tuple[Tensor, Tensor, Tensor]:
    """GELU(gate), the clamped gate x, and GELU(x) / x."""
    gate = widen(gate).clamp(min=-_SATURATED)
    x = gate.clamp(max=_SATURATED)
    if approximate == "tanh":
        share = torch.sigmoid(x * (_LINEAR + _CUBIC * x * x))
    else:
        share = 0.5 + 0.5 * torch.erf(x * _SQRT_HALF)
    return gate * share, x, share


def gated(gate: Tensor, up: Tensor, approximate: str) -> Tensor:
    return _gelu_parts(gate, approximate)[0] * widen(up)


def gated_gradients(
    grad: Tensor, gate: Tensor, up: Tensor, approximate: str, gelu: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    """The gradients of gate and up. `gelu`, if given, stands for GELU(gate)."""
    recomputed, x, share = _gelu_parts(gate, approximate)
    if approximate == "tanh":
        density = share * (1 - share) * (_LINEAR + 3 * _CUBIC * x * x)
    else:
        density = _NORMAL_PEAK * torch.exp(-0.5 * x * x)
    grad = widen(grad)
    dgate = grad * (share + x * density) * widen(up)
    return dgate, grad * (recomputed if gelu is None else widen(gelu))

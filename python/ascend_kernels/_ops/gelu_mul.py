"""GeGLU on separate gate and up tensors, and its gradients.

Numbers are literals, since torch.compile(dynamic=True) turns a global float into a graph input.
"""

import torch
from torch import Tensor

from .._tensors.checks import check_option
from .._tensors.gated import (
    clamped,
    gate_gradient,
    infer_separate,
    infer_separate_gradients,
)
from .._tensors.precision import promote_pair, widen
from .._torch.autograd import Derivative
from .._torch.kind import ELEMENTWISE, ELEMENTWISE_GRADIENT
from .._torch.operator import Operator


def check_approximate(operator: str, approximate: str) -> None:
    check_option(operator, "approximate", approximate, ("none", "tanh"))


def _tanh_argument(x: Tensor, cubic_weight: int) -> Tensor:
    """sqrt(8 / pi) * (x + 0.044715 * x^3). With a weight of 3, x times its derivative."""
    scale = 1.5957691216057308
    return x * (scale + cubic_weight * 0.044715 * scale * x * x)


def _clamped(gate: Tensor) -> tuple[Tensor, Tensor]:
    return clamped(gate, 40)  # past it, GELU is exactly 0 or x even in float64


def _share(x: Tensor, approximate: str) -> Tensor:
    """GELU(x) / x."""
    if approximate == "tanh":
        return torch.sigmoid(_tanh_argument(x, 1))
    return 0.5 + 0.5 * torch.erf(x * 0.5**0.5)


def _share_from_density(x: Tensor, density: Tensor) -> Tensor:
    """The normal distribution function within 7.5e-8 (Abramowitz and Stegun, 26.2.17)."""
    t = torch.reciprocal(1 + 0.2316419 * x.abs())
    series = 1.330274429 * t
    for coefficient in (-1.821255978, 1.781477937, -0.356563782, 0.319381530):
        series = (series + coefficient) * t
    return torch.where(x < 0, density * series, 1 - density * series)


def gated(gate: Tensor, up: Tensor, approximate: str) -> Tensor:
    gate, x = _clamped(gate)
    return gate * _share(x, approximate) * widen(up)


def gated_gradients(
    grad: Tensor, gate: Tensor, up: Tensor, approximate: str, gelu: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    """The gradients of gate and up. `gelu`, if given, stands for GELU(gate)."""
    gate, x = _clamped(gate)
    if approximate == "tanh":
        share = _share(x, approximate)
        slope = share + share * (1 - share) * _tanh_argument(x, 3)
    else:
        # exp(-x^2 / 2) / sqrt(2 pi)
        if x.device.type == "npu":  # TorchAir has no converter for exp2
            density = torch.exp(x * x * -0.5 - 0.9189385332046727)
        else:
            density = torch.exp2(x * x * -0.7213475204444817 - 1.3257480647361592)
        # Once fused, a GPU is bound by instructions here, and the series takes fewer than erf.
        fused = torch.compiler.is_dynamo_compiling() and x.dtype is torch.float32
        share = _share_from_density(x, density) if fused else _share(x, approximate)
        slope = share + x * density
    value = gate * share if gelu is None else widen(gelu)
    return gate_gradient(slope, up, grad), widen(grad) * value


def _infer(gate: Tensor, up: Tensor, approximate: str) -> Tensor:
    check_approximate("gelu_mul", approximate)
    return infer_separate("gelu_mul", gate, up)


def _infer_grad(grad: Tensor, gate: Tensor, up: Tensor, approximate: str) -> tuple[Tensor, Tensor]:
    check_approximate("gelu_mul_grad", approximate)
    return infer_separate_gradients("gelu_mul_grad", grad, gate, up)


GELU_MUL_GRAD = Operator(
    'gelu_mul_grad(Tensor grad, Tensor gate, Tensor up, str approximate="none")'
    " -> (Tensor, Tensor)",
    ELEMENTWISE_GRADIENT,
    infer=_infer_grad,
    formula=gated_gradients,
)
GELU_MUL = Operator(
    'gelu_mul(Tensor gate, Tensor up, str approximate="none") -> Tensor',
    ELEMENTWISE,
    infer=_infer,
    formula=gated,
    derivative=Derivative(
        save=lambda out, gate, up, approximate: (gate, up),
        backward=lambda needed, *args: GELU_MUL_GRAD.in_backward(*args),
    ),
    autocast=promote_pair,
)


@GELU_MUL.public
def gelu_mul(gate: Tensor, up: Tensor, approximate: str = "none") -> Tensor:
    """Returns `gelu(gate) * up`, for two tensors of one shape.

    >>> gelu_mul(torch.tensor([-1.0, 1.0]), torch.tensor([2.0, 2.0]), approximate="tanh")
    tensor([-0.3176,  1.6824])
    """
    check_approximate("gelu_mul", approximate)
    return GELU_MUL(gate, up, approximate)

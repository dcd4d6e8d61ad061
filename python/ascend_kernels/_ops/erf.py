"""The error function and its gradient."""

import torch
from torch import Tensor

from .._tensors.checks import check_like, check_tensor
from .._tensors.layout import allocate_like
from .._tensors.precision import widen
from .._torch.autograd import Derivative
from .._torch.kind import ELEMENTWISE, ELEMENTWISE_GRADIENT
from .._torch.operator import Operator


def _slope_at_zero() -> float:
    """2 / sqrt(pi). A global would become a graph input under torch.compile(dynamic=True)."""
    return 1.1283791670955126


def _infer(x: Tensor) -> Tensor:
    check_tensor("erf", "x", x)
    return allocate_like(x, x.shape)


def _formula(x: Tensor) -> Tensor:
    if x.dtype is torch.float64:
        return torch.erf(x)
    # Inductor's erf, and eager's on some processors, has only absolute accuracy near zero.
    x = x.float()
    small = x.clamp(-0.5, 0.5)
    square = small * small
    series = 1 / 216 - square * (1 / 1320)  # Taylor's, whose next term is below 3e-8 here
    for divisor in (-42, 10, -3, 1):
        series = series * square + 1 / divisor
    return torch.where(x.abs() < 0.5, small * (series * _slope_at_zero()), torch.erf(x))


def _infer_grad(grad: Tensor, x: Tensor) -> Tensor:
    check_tensor("erf_grad", "x", x)
    check_like("erf_grad", "grad", grad, "x", x, x.shape)
    return allocate_like(x, x.shape)


def _formula_grad(grad: Tensor, x: Tensor) -> Tensor:
    # exp would magnify the rounding of x^2, so square a head short enough to be exact.
    x = widen(x).clamp(-40.0, 40.0)
    head = torch.round(x * 256) / 256
    rest = _slope_at_zero() * torch.exp((head - x) * (head + x))
    # In two halves, so that a large grad meets it before it underflows.
    root = torch.exp(-0.5 * head * head)
    # The first factor passes 1, and so can overflow, only where the second is 1.
    return widen(grad) * (rest * root * root.clamp(min=0.25)) * (4 * root).clamp(max=1.0)


ERF_GRAD = Operator(
    "erf_grad(Tensor grad, Tensor x) -> Tensor",
    ELEMENTWISE_GRADIENT,
    infer=_infer_grad,
    formula=_formula_grad,
)
ERF = Operator(
    "erf(Tensor x) -> Tensor",
    ELEMENTWISE,
    infer=_infer,
    formula=_formula,
    derivative=Derivative(
        save=lambda out, x: (x,), backward=lambda needed, grad, x: (ERF_GRAD.in_backward(grad, x),)
    ),
)


@ERF.public
def erf(x: Tensor) -> Tensor:
    """The error function, with full relative accuracy down to the smallest input.

    >>> erf(torch.tensor([1e-20, 1.0]))
    tensor([1.1284e-20, 8.4270e-01])
    """
    return ERF(x)

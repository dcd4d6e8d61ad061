"""erf and its gradient. Their error is purely relative."""

import torch
from torch import Tensor

from ._accuracy import Expected, autograd, wide
from ._arguments import matrices, randn
from ._record import Record
from ._workload import Workload

_SLOPE_AT_ZERO = 1.1283791670955126


def _gradient(grad: Tensor, x: Tensor) -> tuple[Expected]:
    grad, x = wide(grad, x)
    return (Expected(autograd(torch.erf, grad, x)[0]),)


ERF = Record(
    "erf",
    sample=lambda shape, dtype, variant: (randn(shape, dtype, 1.5),),
    reference=lambda x: (Expected(torch.erf(*wide(x))),),
    plain=lambda x: x.erf(),
    kernels=["erf"],
    workloads=[Workload(matrices(1), cpu_target=1.8, vendor_speedups=(None, 1.5))],
    gradients=_gradient,
    backward_kernels=["erf_grad"],
)
ERF_GRAD = Record(
    "erf_grad",
    sample=lambda shape, dtype, variant: (randn(shape, dtype, 1.5), randn(shape, dtype, 1.5)),
    reference=_gradient,
    plain=lambda grad, x: _SLOPE_AT_ZERO * torch.exp(-x.square()) * grad,
    kernels=["erf_grad"],
    workloads=[Workload(matrices(1, 1))],
)

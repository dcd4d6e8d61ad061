"""add_relu, out of place and in place, and its gradient."""

from dataclasses import replace
from random import Random

import torch
from torch import Tensor

from ._accuracy import Expected, autograd, wide
from ._arguments import Arguments, Shape, broadcast_part, matrices, randn
from ._record import Record
from ._workload import LIGHT_FLOOR_RATIOS, Workload


def _pair(shape: Shape, dtype: torch.dtype, variant: int) -> Arguments:
    return randn(shape, dtype, 1.5), randn(shape, dtype, 1.5)


def _either_broadcast(random: Random, shape: Shape, dtype: torch.dtype) -> Arguments:
    return tuple(randn(random.choice((shape, broadcast_part(random, shape))), dtype) for _ in "xy")


def _add_relu(x: Tensor, y: Tensor) -> Tensor:
    return (x + y).relu()


def _gradients(grad: Tensor, x: Tensor, y: Tensor) -> list[Expected]:
    grad, x, y = wide(grad, x, y)
    exact, sums = (autograd(_add_relu, each, x, y) for each in (grad, grad.abs()))
    return [
        Expected(gradient, 0.0 if gradient.shape == grad.shape else scale)
        for gradient, scale in zip(exact, sums, strict=True)
    ]


ADD_RELU = Record(
    "add_relu",
    sample=_pair,
    reference=lambda x, y: (Expected(_add_relu(*wide(x, y))),),
    plain=_add_relu,
    kernels=["add_relu"],
    workloads=[
        Workload(matrices(1, 1), cpu_target=1, floor_ratios=LIGHT_FLOOR_RATIOS),
        Workload(lambda make, m, n: (make(m, n), make(n, m).T), "y transposed", awkward=True),
        Workload(lambda make, m, n: (make(m, n), make(m, 1)), "y one column", awkward=True),
    ],
    unusual=_either_broadcast,
    gradients=_gradients,
    backward_kernels=["add_relu_grad"],
)
ADD_RELU_IN_PLACE = replace(
    ADD_RELU,
    name="add_relu_",
    plain=lambda x, y: x.add_(y).relu_(),
    workloads=[Workload(matrices(1, 1), cpu_target=1, floor_ratios=LIGHT_FLOOR_RATIOS)],
    unusual=lambda random, shape, dtype: (
        randn(shape, dtype),
        randn(broadcast_part(random, shape), dtype),
    ),
    writes=[0],
)
ADD_RELU_GRAD = Record(
    "add_relu_grad",
    sample=_pair,
    reference=lambda grad, result: (Expected(autograd(torch.relu, *wide(grad, result))[0]),),
    plain=lambda grad, result: torch.ops.aten.threshold_backward(grad, result, 0),
    kernels=["add_relu_grad"],
    workloads=[Workload(matrices(1, 1), cpu_target=1)],
)

"""SwiGLU on the halves of one tensor and on two tensors, and their gradients."""

from functools import partial
from random import Random

import torch
from torch import Tensor
from torch.nn import functional as F

from . import _gated
from ._accuracy import Expected
from ._arguments import Arguments, Shape, doubled, matrices, randn
from ._record import Record
from ._workload import Workload, layers


def _sample(shape: Shape, dtype: torch.dtype, variant: int) -> Arguments:
    return randn(doubled(shape), dtype, 3 + 4 * (variant % 2)), -1, variant < 2


def _sample_grad(shape: Shape, dtype: torch.dtype, variant: int) -> Arguments:
    return randn(shape or (1,), dtype), *_sample(shape, dtype, variant)


def _sample_separate(count: int, shape: Shape, dtype: torch.dtype, variant: int) -> Arguments:
    return tuple(randn(shape, dtype, 3 + 4 * (variant % 2)) for _ in range(count))


def _unusual(count: int, random: Random, shape: Shape, dtype: torch.dtype) -> Arguments:
    *tensors, _, left = _sample_grad(shape, dtype, random.randrange(4))
    return *_gated.along_any_axis(random, shape, tuple(tensors[-count:])), left


def _swiglu_grad(grad: Tensor, x: Tensor, dim: int = -1, left: bool = True) -> tuple[Expected]:
    return _gated.joined(*_gated.gradients(F.silu, grad, *_gated.halves(x, dim, left)), dim, left)


def _plain(gate: Tensor, up: Tensor) -> Tensor:
    return F.silu(gate) * up


def _plain_gradients(grad: Tensor, gate: Tensor, up: Tensor) -> tuple[Tensor, Tensor]:
    """As autograd does it, but from the inputs alone, where autograd saves the activation."""
    return torch.ops.aten.silu_backward(grad * up, gate), grad * F.silu(gate)


_LAYERS = layers(1536, 4096, 14336, 18944, bytes_ratio=1.25)

SWIGLU = Record(
    "swiglu",
    sample=_sample,
    reference=lambda x, dim=-1, left=True: _gated.product(F.silu, *_gated.halves(x, dim, left)),
    plain=lambda x, dim=-1, left=True: _plain(*x.chunk(2, dim)[:: 1 if left else -1]),
    kernels=["silu_mul"],
    workloads=[Workload(matrices(2, options=(-1, True)), sweeps=[_LAYERS])],
    token=lambda make, model: (make(1, 2 * model.gated),),
    unusual=partial(_unusual, 1),
    gradients=_swiglu_grad,
    backward_kernels=["silu_mul_grad"],
    vendor=lambda npu, x, dim, left: npu.npu_swiglu(x, dim),
)
SWIGLU_GRAD = Record(
    "swiglu_grad",
    sample=_sample_grad,
    reference=_swiglu_grad,
    plain=lambda grad, x, dim, left: _gated.join(
        *_plain_gradients(grad, *_gated.halves(x, dim, left)), dim, left
    ),
    kernels=["silu_mul_grad"],
    workloads=[Workload(matrices(1, 2, options=(-1, True)))],
    unusual=partial(_unusual, 2),
    vendor=lambda npu, grad, x, dim, left: npu.npu_swiglu_backward(grad, x, dim),
)
SILU_MUL = Record(
    "silu_mul",
    sample=partial(_sample_separate, 2),
    reference=partial(_gated.product, F.silu),
    plain=_plain,
    kernels=["silu_mul"],
    workloads=[Workload(matrices(1, 1), sweeps=[_LAYERS])],
    gradients=partial(_gated.gradients, F.silu),
    backward_kernels=["silu_mul_grad"],
    token=lambda make, model: (make(1, model.gated), make(1, model.gated)),
)
SILU_MUL_GRAD = Record(
    "silu_mul_grad",
    sample=partial(_sample_separate, 3),
    reference=partial(_gated.gradients, F.silu),
    plain=_plain_gradients,
    kernels=["silu_mul_grad"],
    workloads=[Workload(matrices(1, 1, 1))],
)

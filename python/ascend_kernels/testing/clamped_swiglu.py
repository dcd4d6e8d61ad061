"""Clamped SwiGLU on the channels of one tensor and on two tensors, and their gradients."""

import math
from functools import partial
from typing import Any

import torch
from torch import Tensor

from ._accuracy import Expected, autograd, wide
from ._arguments import Arguments, Shape, doubled, matrices, randn
from ._record import Record
from ._workload import Workload, layers

# The limit, alpha and the offset. No 16-bit or 32-bit type holds the third limit or offset.
_GPT_OSS, _DEEPSEEK = (7.0, 1.702, 1.0), (10.0, 1.0, 0.0)
_VARIANTS = (_GPT_OSS, _DEEPSEEK, (2.7, 0.6, -0.3), (math.inf, 1.702, 1.0))
_FLAT = 1000.0  # From here on the sigmoid is 0 or 1, even in float64.


def _sample(shape: Shape, dtype: torch.dtype, variant: int) -> Arguments:
    return randn(doubled(shape), dtype, 5), *_VARIANTS[variant], variant in (0, 3)


def _sample_separate(count: int, shape: Shape, dtype: torch.dtype, variant: int) -> Arguments:
    return *(randn(shape, dtype, 5) for _ in range(count)), *_VARIANTS[variant]


def _factors(
    gate: Tensor, up: Tensor, limit: float, alpha: float = 1.0, offset: float = 0.0
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """The activation, its slope, u + offset and that sum's scale. An infinite gate gives limits."""
    g, u = gate.clamp(max=limit), up.clamp(-limit, limit)
    z = (alpha * g).clamp(-_FLAT, _FLAT)
    (slope,) = autograd(lambda z: z * z.sigmoid(), torch.ones_like(z), z)
    return torch.where(z == -_FLAT, 0, g * z.sigmoid()), slope, u + offset, u.abs() + abs(offset)


def _product(gate: Tensor, up: Tensor, *options: float) -> tuple[Expected]:
    gate, up = wide(gate, up)
    value, _, factor, scale = _factors(gate, up, *options)
    return (Expected(value * factor, scale),)


def _gradients(
    grad: Tensor, gate: Tensor, up: Tensor, limit: float, *options: float
) -> tuple[Expected, Expected]:
    grad, gate, up = wide(grad, gate, up)
    value, slope, factor, scale = _factors(gate, up, limit, *options)
    dgate = torch.where(gate <= limit, slope * factor * grad, 0)
    dup = torch.where(up.abs() <= limit, value * grad, 0)
    # As for SwiGLU, the bound holds where grad * up is subnormal, and where it overflows.
    scale = (grad.abs() * scale).clamp(min=torch.finfo(torch.float32).smallest_normal)
    return (
        Expected(dgate, torch.where(gate <= limit, scale, 0), peak=torch.zeros_like(scale)),
        Expected(dup, torch.where(up.abs() <= limit, grad.abs(), 0), peak=value.abs()),
    )


def _split(x: Tensor, interleaved: bool) -> tuple[Tensor, Tensor]:
    """Slices would be slower, as each one's backward fills a tensor of x's size."""
    half = x.shape[-1] // 2
    pairs = x.reshape(*x.shape[:-1], half, 2)
    gate, up = pairs.unbind(-1) if interleaved else x.split([half, half], -1)
    return gate, up


def _join(gate: Tensor, up: Tensor, interleaved: bool) -> Tensor:
    return torch.stack((gate, up), -1).flatten(-2) if interleaved else torch.cat((gate, up), -1)


def _packed_product(
    x: Tensor, limit: float, alpha: float = 1.0, offset: float = 0.0, interleaved: bool = False
) -> tuple[Expected]:
    return _product(*_split(x, interleaved), limit, alpha, offset)


def _packed_gradient(grad: Tensor, x: Tensor, *options: Any) -> tuple[Expected]:
    *numbers, interleaved = options
    dgate, dup = _gradients(grad, *_split(x, interleaved), *numbers)
    parts: dict[str, Any] = {
        field: _join(getattr(dgate, field), getattr(dup, field), interleaved)
        for field in ("exact", "scale", "peak")
    }
    return (Expected(**parts),)


def _plain(gate: Tensor, up: Tensor, limit: float, alpha: float, offset: float) -> Tensor:
    """As the models write it: DeepSeek's has neither alpha nor an offset."""
    gate, up = gate.clamp(max=limit), up.clamp(-limit, limit)
    value = torch.nn.functional.silu(gate) if alpha == 1 else gate * torch.sigmoid(gate * alpha)
    return value * (up + offset if offset else up)


def _plain_gradients(
    grad: Tensor, gate: Tensor, up: Tensor, limit: float, alpha: float, offset: float
) -> tuple[Tensor, Tensor]:
    """From the inputs alone, where autograd saves what lies between them and the result."""
    g, u = gate.clamp(max=limit), up.clamp(-limit, limit)
    z = g if alpha == 1 else g * alpha
    dgate = torch.ops.aten.silu_backward(grad * (u + offset if offset else u), z)
    return torch.where(g == gate, dgate, 0), torch.where(u == up, grad * g * torch.sigmoid(z), 0)


_BOTH_WAYS = (1.0, 1.5)
_FLOOR_RATIOS = (1.15, 1.3)
_INTERLEAVED, _HALVES = (*_GPT_OSS, True), (*_DEEPSEEK, False)

CLAMPED_SWIGLU = Record(
    "clamped_swiglu",
    sample=_sample,
    reference=_packed_product,
    plain=lambda x, *options: _plain(*_split(x, options[-1]), *options[:-1]),
    kernels=["clamped_silu_mul"],
    workloads=[
        Workload(
            matrices(2, options=_INTERLEAVED),
            cpu_training_target=_BOTH_WAYS,
            floor_ratios=_FLOOR_RATIOS,
            sweeps=[layers(2880, floor_ratio=1.3)],
        ),
        Workload(matrices(2, options=_HALVES), "halves", cpu_training_target=_BOTH_WAYS),
    ],
    token=lambda make, model: (make(1, 2 * model.gated), *_INTERLEAVED),
    gradients=_packed_gradient,
    backward_kernels=["clamped_silu_mul_grad"],
)
CLAMPED_SWIGLU_GRAD = Record(
    "clamped_swiglu_grad",
    sample=lambda shape, dtype, n: (randn(shape or (1,), dtype), *_sample(shape, dtype, n)),
    reference=_packed_gradient,
    plain=lambda grad, x, *options: _join(
        *_plain_gradients(grad, *_split(x, options[-1]), *options[:-1]), options[-1]
    ),
    kernels=["clamped_silu_mul_grad"],
    workloads=[Workload(matrices(1, 2, options=_INTERLEAVED), floor_ratios=_FLOOR_RATIOS)],
)
CLAMPED_SILU_MUL = Record(
    "clamped_silu_mul",
    sample=partial(_sample_separate, 2),
    reference=_product,
    plain=_plain,
    kernels=["clamped_silu_mul"],
    workloads=[Workload(matrices(1, 1, options=_DEEPSEEK), cpu_training_target=_BOTH_WAYS)],
    gradients=_gradients,
    backward_kernels=["clamped_silu_mul_grad"],
)
CLAMPED_SILU_MUL_GRAD = Record(
    "clamped_silu_mul_grad",
    sample=partial(_sample_separate, 3),
    reference=_gradients,
    plain=_plain_gradients,
    kernels=["clamped_silu_mul_grad"],
    workloads=[Workload(matrices(1, 1, 1, options=_DEEPSEEK))],
)

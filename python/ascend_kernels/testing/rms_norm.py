"""RMSNorm, alone and after a residual add, and its gradients."""

from collections.abc import Callable
from functools import partial
from random import Random
from typing import Any

import torch
from torch import Tensor

from ._accuracy import DTYPES, Expected, autograd, wide
from ._arguments import Arguments, Make, Shape, randn
from ._record import Record
from ._workload import LAYER_ELEMENTS, Model, Sweep, Workload, layers


def _sample(count: int, shape: Shape, dtype: torch.dtype, variant: int) -> Arguments:
    """`count` tensors like x, the weight, eps and the offset."""
    shape = shape or (1,)
    weight = randn(shape[-1:], torch.promote_types(dtype, torch.float32) if variant == 2 else dtype)
    options = (1e-5, 1.0) if variant == 1 else (1e-6, 0.0)
    return *(randn(shape, dtype) for _ in range(count)), None if variant == 3 else weight, *options


def _unusual(count: int, random: Random, shape: Shape, dtype: torch.dtype) -> Arguments:
    *rows, weight, _, _ = _sample(count, shape, dtype, random.randrange(4))
    weight = weight if weight is None else weight.to(random.choice(DTYPES))
    return *rows, weight, random.choice((1e-12, 1e-5, 0.5)), random.choice((0.0, 1.0, -0.25))


def _rstd(x: Tensor, eps: float) -> Tensor:
    return (x.pow(2).mean(-1, keepdim=True) + eps) ** -0.5


def _scale(x: Tensor, weight: Tensor | None, offset: float) -> Tensor:
    return torch.ones(x.shape[-1]).double() if weight is None else wide(weight)[0] + offset


def _size(product: Tensor) -> Tensor:
    """A float32 subnormal is no more exact than the smallest normal number."""
    return product.abs().clamp(min=torch.finfo(torch.float32).smallest_normal) * (product != 0)


def _reference(
    x: Tensor, weight: Tensor | None = None, eps: float = 1e-6, offset: float = 0.0
) -> list[Expected]:
    (x,) = wide(x)
    unit, scale = x * _rstd(x, eps), _scale(x, weight, offset)
    squares = x.pow(2).sum(-1, keepdim=True).expand_as(x)
    return [Expected(unit * scale, _size(unit) * scale.abs(), peak=squares)]


def _reference_added(x: Tensor, residual: Tensor, *rest: Any) -> list[Expected]:
    total = torch.add(*wide(x, residual))
    return [*_reference(total.to(x.dtype), *rest), Expected(total)]


def _over_rows(terms: Tensor) -> Tensor:
    return terms.reshape(terms.shape[:-1].numel(), terms.shape[-1]).sum(0)


def _reference_grad(
    grad: Tensor,
    x: Tensor,
    rstd: Tensor,
    weight: Tensor | None,
    grad_sum: Tensor | None = None,
    offset: float = 0.0,
) -> list[Expected]:
    grad, x, rstd, added = wide(grad, x, rstd, torch.zeros(()) if grad_sum is None else grad_sum)
    unit, scaled = x * rstd, grad * _scale(x, weight, offset)
    exact = rstd * (scaled - unit * (scaled * unit).mean(-1, keepdim=True)) + added
    spread = (scaled * unit).abs().mean(-1, keepdim=True)
    terms = _size(scaled) + unit.abs() * spread
    peak = terms * rstd.abs().clamp(min=1) + (scaled * unit).abs().sum(-1, keepdim=True)
    dx = Expected(exact, rstd.abs() * terms, peak=peak)
    if weight is None:
        return [dx]
    return [
        dx,
        Expected(_over_rows(grad * unit), _over_rows(grad.abs() * _size(unit)), weight.dtype),
    ]


def _gradients(
    grad: Tensor, x: Tensor, weight: Tensor | None = None, eps: float = 1e-6, offset: float = 0.0
) -> list[Expected]:
    """The values come from autograd, and the scales from the closed form."""
    bounds = _reference_grad(grad, x, _rstd(wide(x)[0], eps), weight, None, offset)
    exact = autograd(lambda x, w: x * _rstd(x, eps) * w, *wide(grad, x), _scale(x, weight, offset))
    return [bound._replace(exact=value) for bound, value in zip(bounds, exact, strict=False)]


def _gradients_added(
    grad: Tensor, grad_sum: Tensor, x: Tensor, residual: Tensor, *rest: Any
) -> list[Expected]:
    dx, *dweight = _gradients(grad, torch.add(*wide(x, residual)).to(x.dtype), *rest)
    dx = dx._replace(exact=dx.exact + wide(grad_sum)[0])
    return [dx, dx, *dweight]


def _plain(x: Tensor, weight: Tensor | None, eps: float = 1e-6, offset: float = 0.0) -> Tensor:
    """As Llama has it, or with an offset as Gemma does."""
    unit = x.float()
    unit = unit * torch.rsqrt(unit.pow(2).mean(-1, keepdim=True) + eps)
    if weight is None:
        return unit.to(x.dtype)
    if offset:
        return (unit * (weight.float() + offset)).to(x.dtype)
    return (weight * unit.to(x.dtype)).to(x.dtype)


def _plain_added(x: Tensor, residual: Tensor, *rest: Any) -> Arguments:
    total = x + residual
    return _plain(total, *rest), total


def _plain_grad(
    grad: Tensor, x: Tensor, rstd: Tensor, weight: Tensor, grad_sum: Tensor | None, offset: float
) -> Arguments:
    unit, scaled = x * rstd, grad * (weight.float() + offset)
    dx = rstd * (scaled - unit * (scaled * unit).mean(-1, keepdim=True))
    dx = dx if grad_sum is None else dx + grad_sum
    return dx.to(x.dtype), _over_rows(grad * unit).to(weight.dtype)


def _for_gradient(grad: Tensor, x: Tensor, grad_sum: Tensor, *rest: Any) -> Arguments:
    weight, eps, offset = rest
    rstd = _rstd(x.to(torch.promote_types(x.dtype, torch.float32)), eps)
    if weight is None:
        return grad, x, rstd, randn(x.shape[-1:], x.dtype), None, offset
    return grad, x, rstd, weight, grad_sum, offset


def _rows(count: int, width: int | None = None) -> Callable[[Make, int, int], Arguments]:
    """With `width`, the heads of q, which lie among those of k and v."""

    def arguments(make: Make, rows: int, columns: int) -> Arguments:
        if width is None:
            return *(make(rows, columns) for _ in range(count)), make(columns), 1e-6, 0.0
        heads = max(1, columns // width)
        return make(rows, heads + 2, width)[:, :heads], make(width), 1e-6, 0.0

    return arguments


def _gradient_rows(make: Make, rows: int, columns: int) -> Arguments:
    grad, x, weight, _, offset = _rows(2)(make, rows, columns)
    return grad, x, make(rows, 1).float(), weight, None, offset


def _token(count: int, make: Make, model: Model) -> Arguments:
    return *(make(1, model.hidden) for _ in range(count)), make(model.hidden)


_WIDTHS = (128, 256, 576, 896, 1024, 2048, 3584, 4096, 5120, 7168, 8192, 12288, 16384)
_LAYERS = layers(*_WIDTHS, bytes_ratio=1.27)
# These rows are no multiple of 32 bytes.
_RAGGED = Sweep(
    [(LAYER_ELEMENTS // 4 // width, width) for width in (72, 100, 1001)], dtypes=["bf16"]
)

RMS_NORM = Record(
    "rms_norm",
    sample=partial(_sample, 1),
    reference=_reference,
    plain=_plain,
    kernels=["rms_norm"],
    declarations=["_rms_norm_with_rstd"],
    workloads=[
        Workload(_rows(1), sweeps=[_LAYERS, _RAGGED]),
        Workload(_rows(1, 128), "heads of 128"),
    ],
    token=partial(_token, 1),
    unusual=partial(_unusual, 1),
    gradients=_gradients,
    backward_kernels=["rms_norm_grad"],
    any_dtype=[1],
    vendor=lambda npu, x, weight, eps, offset: npu.npu_rms_norm(x, weight, eps)[0],
)
ADD_RMS_NORM = Record(
    "add_rms_norm",
    sample=partial(_sample, 2),
    reference=_reference_added,
    plain=_plain_added,
    kernels=["rms_norm"],
    declarations=["_add_rms_norm_with_rstd"],
    workloads=[Workload(_rows(2), sweeps=[_LAYERS])],
    token=partial(_token, 2),
    unusual=partial(_unusual, 2),
    gradients=_gradients_added,
    backward_kernels=["rms_norm_grad"],
    any_dtype=[2],
    vendor=lambda npu, *args: npu.npu_add_rms_norm(*args[:4])[::2],
)
RMS_NORM_GRAD = Record(
    "rms_norm_grad",
    sample=lambda *args: _for_gradient(*_sample(3, *args)),
    reference=_reference_grad,
    plain=_plain_grad,
    kernels=["rms_norm_grad"],
    declarations=["_rms_norm_input_grad"],
    workloads=[Workload(_gradient_rows, sweeps=[_LAYERS, _RAGGED])],
    unusual=lambda *args: _for_gradient(*_unusual(3, *args)),
    any_dtype=[3],
    summed=[1],
    vendor=lambda npu, grad, x, rstd, weight, *_: npu.npu_rms_norm_backward(grad, x, weight, rstd),
)

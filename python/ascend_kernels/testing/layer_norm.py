"""LayerNorm with modulation."""

from collections.abc import Callable
from functools import partial
from random import Random

import torch
import torch.nn.functional as F
from torch import Tensor

from ._accuracy import DTYPES, Expected, autograd, wide
from ._arguments import Arguments, Make, Shape, randn
from ._record import Record
from ._workload import LAYER_ELEMENTS, Sweep, Workload

_Optional = Tensor | None


def _sample(shape: Shape, dtype: torch.dtype, variant: int) -> Arguments:
    shape = tuple(shape or (1,))
    row, widest = shape[-1:], torch.promote_types(dtype, torch.float32)
    per_sample = (*shape[:-1][:1], *[1] * (len(shape) - 2), *row)
    weight, bias = (randn(row, widest if variant == 1 else dtype) for _ in range(2))
    x = randn(shape, dtype) + variant
    if variant == 0:
        return x, weight, bias, 1e-5, randn(per_sample, dtype), randn(per_sample, dtype)
    if variant == 1:  # The two gradients are then summed to different shapes.
        return x, weight, bias, 1e-6, randn(shape, dtype), randn(row, widest)
    if variant == 2:
        return x, None, None, 1e-6, randn(shape, widest), randn(shape, widest)
    return x, weight, bias, 1e-5, None, None


def _unusual(random: Random, shape: Shape, dtype: torch.dtype) -> Arguments:
    def maybe(sizes: Shape) -> _Optional:
        return randn(sizes, random.choice(DTYPES)) if random.randrange(4) else None

    def part() -> Shape:
        leading = [random.choice((size, 1)) for size in shape[:-1]] if random.randrange(4) else []
        return *leading, shape[-1] if random.randrange(6) else 1

    x = randn(shape, dtype) + random.choice((0, -3, 100))
    eps = random.choice((1e-12, 1e-5, 0.5))
    return x, maybe(shape[-1:]), maybe(shape[-1:]), eps, maybe(part()), maybe(part())


def _exact(
    eps: float, x: Tensor, weight: Tensor, bias: Tensor, scale: Tensor, shift: Tensor
) -> Tensor:
    return (_normalised(x, eps)[0] * weight + bias) * (1 + scale) + shift


def _normalised(x: Tensor, eps: float) -> tuple[Tensor, Tensor]:
    centred = x - x.mean(-1, keepdim=True)
    rstd = (centred.pow(2).mean(-1, keepdim=True) + eps) ** -0.5
    return centred * rstd, rstd


def _filled(x: Tensor, *optional: _Optional) -> list[Tensor]:
    """x, weight, bias, scale and shift in float64. Those that are absent change nothing."""
    neutral = torch.tensor([[1.0], [0.0], [0.0], [0.0]])
    return wide(x, *(n if t is None else t for t, n in zip(optional, neutral, strict=True)))


def _sizes(x: Tensor, eps: float) -> tuple[Tensor, Tensor, Tensor]:
    """The normalised x's magnitude; the same, allowing for the rounding of the mean; and rstd."""
    unit, rstd = _normalised(x, eps)
    # A float32 subnormal is no more exact than the smallest normal number.
    least = torch.finfo(torch.float32).smallest_normal
    level = x.abs().mean(-1, keepdim=True).clamp(min=least)
    return unit.abs(), (unit.abs() + rstd * level).clamp(min=least), rstd


def _reference(
    x: Tensor,
    weight: _Optional = None,
    bias: _Optional = None,
    eps: float = 1e-5,
    scale: _Optional = None,
    shift: _Optional = None,
) -> list[Expected]:
    x, weight, bias, scale, shift = _filled(x, weight, bias, scale, shift)
    size = (_sizes(x, eps)[1] * weight.abs() + bias.abs()) * (1 + scale.abs()) + shift.abs()
    squares = (x - x.mean(-1, keepdim=True)).pow(2)
    sums = torch.maximum(x.abs().sum(-1, keepdim=True), squares.sum(-1, keepdim=True))
    return [Expected(_exact(eps, x, weight, bias, scale, shift), size, peak=size.maximum(sums))]


def _gradients(
    grad: Tensor,
    x: Tensor,
    weight: _Optional = None,
    bias: _Optional = None,
    eps: float = 1e-5,
    scale: _Optional = None,
    shift: _Optional = None,
) -> list[Expected]:
    """The values come from autograd, and the scales from the closed form."""
    given = x, weight, bias, scale, shift
    x, weight, bias, scale, shift = inputs = _filled(*given)
    exact = autograd(partial(_exact, eps), wide(grad)[0], *inputs)

    def mean(terms: Tensor) -> Tensor:
        return terms.mean(-1, keepdim=True)

    (unit, reach, rstd), grad = _sizes(x, eps), wide(grad)[0].abs()
    modulated = grad * (1 + scale.abs())
    scaled = modulated * weight.abs()
    # The square of the mean's error counts as variance, which shows only in a nearly constant row.
    direct = (scaled + mean(scaled)) * (1 + 1e-6 * (rstd * mean(x.abs())) ** 2)
    terms = [
        rstd * (direct + reach * mean(scaled * unit) + unit * mean(scaled * reach)),
        modulated * reach,
        modulated,
        grad * (reach * weight.abs() + bias.abs()),
        grad,
    ]
    return [
        Expected(value, size.sum_to_size(value.shape), leaf.dtype)
        for leaf, value, size in zip(given, exact, terms, strict=True)
        if leaf is not None
    ]


def _plain(
    x: Tensor,
    weight: _Optional = None,
    bias: _Optional = None,
    eps: float = 1e-5,
    scale: _Optional = None,
    shift: _Optional = None,
) -> Tensor:
    """As diffusion transformers have it."""
    y = F.layer_norm(x, x.shape[-1:], weight, bias, eps)
    y = y if scale is None else y * (1 + scale)
    return (y if shift is None else y + shift).to(x.dtype)


def _tokens(
    *, affine: bool = False, modulated: bool = True, per_token: bool = False
) -> Callable[[Make, int, int], Arguments]:
    """Two samples, as under guidance. Their scale and shift are slices of one projection."""

    def arguments(make: Make, rows: int, columns: int) -> Arguments:
        x = make(2, max(1, rows // 2), columns)
        weight, bias = (make(columns) if affine else None for _ in range(2))
        if not modulated:
            return x, weight, bias, 1e-6, None, None
        shift, scale = make(2, x.shape[1] if per_token else 1, 2 * columns).chunk(2, -1)
        return x, weight, bias, 1e-6, scale, shift

    return arguments


def _both_ways(
    *widths: int, forward: float | None = None, backward: float | None = None
) -> list[Sweep]:
    sizes = [(LAYER_ELEMENTS // width, width) for width in widths]
    return [
        Sweep(sizes, floor_ratio=forward, dtypes=["bf16"]),
        Sweep(sizes, floor_ratio=backward, dtypes=["bf16"], backward=True),
    ]


def _without_target(arguments: Callable[[Make, int, int], Arguments], label: str) -> Workload:
    return Workload(arguments, label, floor_ratios=(None, None), sweeps=_both_ways(3072))


LAYER_NORM = Record(
    "layer_norm",
    sample=_sample,
    reference=_reference,
    plain=_plain,
    kernels=["layer_norm"],
    declarations=["_layer_norm_with_statistics"],
    workloads=[
        Workload(
            _tokens(),
            cpu_training_target=(1.0, 1.5),
            sweeps=_both_ways(1152, 1536, 3072, 5120, forward=1.2, backward=1.35),
        ),
        _without_target(_tokens(affine=True), "with weight and bias"),
        _without_target(_tokens(affine=True, modulated=False), "not modulated"),
        _without_target(_tokens(per_token=True), "modulated per token"),
    ],
    unusual=_unusual,
    gradients=_gradients,
    backward_kernels=["layer_norm_grad"],
    backward_declarations=[
        "_layer_norm_input_grad",
        "_layer_norm_affine_grad",
        "_layer_norm_modulation_grad",
        "_layer_norm_grad",
    ],
    any_dtype=[1, 2, 4, 5],
)

"""Drawing indices from each row of weights."""

import math

import torch
from torch import Tensor

from ascend_kernels import PhiloxGenerator

from ._accuracy import Expected, wide
from ._arguments import Arguments, Shape, randn
from ._record import Record
from ._workload import Workload
from .exponential import Gpu, advance, noise, source


def _sample(shape: Shape, dtype: torch.dtype, variant: int) -> Arguments:
    rows = math.prod(shape[:-1]) if math.prod(shape) else 0
    weights = randn((rows, max((1, *shape[-1:]))), dtype).abs() + 0.01
    return weights, min(3, weights.shape[1]) if variant == 2 else 1, variant == 1, *source(variant)


def _reference(
    weights: Tensor, count: int, replacement: bool, generator: PhiloxGenerator, gpu: Gpu
) -> tuple[Expected]:
    """A race, which the least noise / weight wins."""
    clocks, limits = (
        noise(torch.empty_like(weights), 1.0, generator, gpu),
        torch.finfo(weights.dtype),
    )
    (rates,) = wide(weights)
    # In float16 a quotient past the largest value is infinite, and ties with every other such.
    times = (clocks.exact / rates).clamp(min=1 / limits.max)
    bounds = (clocks.allowed(weights.dtype) + limits.eps * clocks.exact) / rates
    least, winner = times.topk(count, largest=False)
    bound = 2 * bounds.gather(-1, winner)
    return (Expected(least, 0, torch.int64, bound, lambda tokens: times.gather(-1, tokens)),)


MULTINOMIAL = Record(
    "multinomial",
    sample=_sample,
    reference=_reference,
    plain=lambda weights, count, *rest: torch.multinomial(weights, count),
    kernels=["exponential"],
    workloads=[
        Workload(lambda make, rows, columns: (make(rows, columns).abs(), 1, False, *source(0)))
    ],
    differentiable=False,
    depends_on_values=True,
    advance=lambda weights, *options: advance(weights, options[-1]),
    traffic=lambda weights, count, *rest: (weights.nbytes, 8 * count * len(weights)),
)

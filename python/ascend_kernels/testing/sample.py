"""The sampler: a stable sort and a race, in float64."""

import math
from random import Random
from typing import Any

import torch
from torch import Tensor

from ascend_kernels import PhiloxGenerator

from ._accuracy import Expected, wide
from ._arguments import Arguments, Shape, randn
from ._record import Record
from ._workload import Workload
from .exponential import Gpu, advance, any_source, cuda_stream, source

NEAR = 1e-5  # A closer race, or a token this close to a threshold, may fall either way.


def race_noise(shape: Shape, generator: Any, gpu: Gpu) -> Tensor:
    """What a PhiloxGenerator, or RowGenerators, would draw next for a batch."""
    state = generator.get_state()
    if isinstance(generator, PhiloxGenerator):
        streams, count = [(state["seed"], state["offset"])], math.prod(shape)
    else:
        streams, count = list(zip(state["seeds"], state["offsets"], strict=True)), shape[1]
    return torch.cat([cuda_stream(count, 1.0, *stream, gpu)[0] for stream in streams]).view(*shape)


def _kept(x: Tensor, scaled: Tensor, top_k: Tensor, top_p: Tensor, min_p: Tensor) -> list[Tensor]:
    """With thresholds that are a little too strict, and then a little too lax."""
    ascending, order = x.sort(stable=True)
    length = x.shape[1]
    k = torch.where(top_k > 0, top_k.clamp(max=length), length).long()
    kept = (x > -math.inf) & (x >= ascending.gather(1, length - k))
    ranked = torch.where(kept, scaled, -math.inf).softmax(1).gather(1, order).flip(1)
    above = torch.empty_like(x).scatter_(1, order.flip(1), ranked.cumsum(1) - ranked)
    first = torch.arange(length) == order[:, -1:]
    return [
        kept
        & ((above < top_p * slack) | first | (top_p == 1))
        & ((scaled.exp() * slack >= min_p) | (scaled == 0))
        for slack in (1 - NEAR, 1 + NEAR)
    ]


def _reference(logits: Tensor, *args: Any) -> list[Expected]:
    *options, generator, gpu, return_logprobs = args
    (x,) = wide(logits)
    temperature, top_k, top_p, min_p = (
        torch.as_tensor(option, dtype=torch.float64).cpu().expand(len(x))[:, None]
        for option in options
    )
    largest = x.amax(1, keepdim=True)
    valid = largest.isfinite() & temperature.isfinite() & (temperature >= 0)
    valid &= (top_p >= 0) & (top_p <= 1) & (min_p >= 0) & (min_p <= 1)
    greedy = (temperature == 0) | ~valid
    scaled = (x - largest) / temperature
    only = torch.arange(x.shape[1]) == x.argmax(1, keepdim=True)
    strict, lax = (
        torch.where(greedy, only.double().log(), torch.where(kept, scaled, -math.inf))
        for kept in _kept(x, scaled, top_k, top_p, min_p)
    )
    luck = -race_noise(x.shape, generator, gpu).log()
    best, winner = (strict + luck).max(1, keepdim=True)
    shortfalls = (best - (lax + luck)).clamp(min=0)

    def shortfall(tokens: Tensor) -> Tensor:
        inside = tokens.clamp(0, x.shape[1] - 1)
        found = torch.where(tokens == inside, shortfalls.gather(1, inside[:, None])[:, 0], math.inf)
        return torch.where(valid[:, 0], found, torch.where(tokens == -1, 0, math.inf))

    zeros = torch.zeros(len(x), dtype=torch.float64)
    tokens = Expected(zeros, 0, torch.int64, zeros + NEAR, shortfall)
    if not return_logprobs:
        return [tokens]
    least, most = strict.logsumexp(1), lax.logsumexp(1)
    exact = torch.where(valid[:, 0], strict.gather(1, winner)[:, 0] - least, math.nan)
    bound = 2e-6 * (1 + exact.abs()) + (most - least)
    bound[(shortfalls <= NEAR).sum(1) > 1] = math.inf  # It may be another token's.
    return [tokens, Expected(exact, 0, torch.float32, bound)]


def _logits(shape: Shape, dtype: torch.dtype, spread: float) -> Tensor:
    rows = math.prod(shape[:-1]) if math.prod(shape) else 0
    length = max((1, *shape[-1:]))
    if rows > 64:  # A short row costs the simulator as much as a long one.
        rows, length = 64, rows * length // 64
    return randn((rows, length), dtype, spread)


def _sample(shape: Shape, dtype: torch.dtype, variant: int) -> Arguments:
    logits = _logits(shape, dtype, 3)
    rows = len(logits)
    options = (
        (1.0, 0, 1.0, 0.0),
        (
            torch.rand(rows) + 0.5,
            torch.randint(40, (rows,)),
            torch.rand(rows),
            torch.rand(rows) / 9,
        ),
        (0.7, 5, 0.9, 0.0),
        (1.5, 0, torch.rand(rows).to(dtype), 0.01),
    )[variant]
    return logits, *options, *source(variant), variant > 0


def _unusual(random: Random, shape: Shape, dtype: torch.dtype) -> Arguments:
    logits = _logits(shape, dtype, random.choice((0, 0.01, 1, 10)))
    logits[torch.rand(logits.shape) < random.choice((0, 0, 0.5, 0.99))] = -math.inf

    def option(kind: torch.dtype, *values: float) -> Any:
        column = torch.tensor(values, dtype=kind)[torch.randint(len(values), logits.shape[:1])]
        return column if random.random() < 0.5 else random.choice(values)

    floating = random.choice((torch.float32, dtype))
    return (
        logits,
        option(floating, 1, 0, 0.01, 0.8, 50),
        option(random.choice((torch.int32, torch.int64)), 0, -1, 1, 2, 50, 3000, 2**31 - 1),
        option(floating, 1, 0, 0.3, 0.95),
        option(floating, 0, 1, 0.05, 1e-4),
        *any_source(random),
        random.random() < 0.5,
    )


def _plain(logits: Tensor, temperature: float, top_k: int, top_p: float, *rest: Any) -> Tensor:
    scores = logits.float() / temperature
    scores = scores.masked_fill(scores < scores.topk(top_k).values[:, -1:], -math.inf)
    ascending, order = scores.sort()
    dropped = ascending.softmax(-1).cumsum(-1) <= 1 - top_p
    scores = scores.masked_fill(dropped.scatter(1, order, dropped), -math.inf)
    return torch.multinomial(scores.softmax(-1), 1)[:, 0]


SAMPLE = Record(
    "sample",
    sample=_sample,
    reference=_reference,
    plain=_plain,
    kernels=["sample"],
    workloads=[Workload(lambda make, m, n: (make(m, n), 0.8, 64, 0.95, 0.0, *source(0), False))],
    unusual=_unusual,
    differentiable=False,
    any_dtype=[1, 3, 4],
    depends_on_values=True,
    advance=lambda logits, *args: advance(logits, args[5]),
    traffic=lambda logits, *args: (logits.nbytes, 8 * len(logits)),
)

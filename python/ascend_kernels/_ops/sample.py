"""Filters and a draw, fused: from a batch of logits to its tokens."""

from functools import partial
from typing import Any

import torch
from torch import Tensor

from .. import _private
from .._backends import choice
from .._random.cuda_grid import Gpu, resident_threads
from .._random.fill import check_state
from .._random.generator import Source
from .._random.operator import RandomOperator, batched_for_noise, on_whole_tensors
from .._random.sources import Generator
from .._tensors.checks import check_storage
from . import sample_kernel
from .exponential import draw
from .sample_formula import pick_tokens
from .sample_options import check_options, join, split


def _infer(state: Tensor | None, logits: Tensor, *rest: Any) -> tuple[Tensor, Tensor]:
    outputs = sample_kernel.infer(logits, *rest)
    if state is not None:
        check_state("sample", "logits", logits, state)
    return outputs


def _run(source: Source, *args: Any) -> Any:
    return sample_kernel.KERNEL(*args, *sample_kernel.streams(source, args[0], args[9]))


def _run_directly(source: Source, *args: Any) -> Any:
    rows, take = sample_kernel.streams(source, args[0], args[9])
    result = sample_kernel.KERNEL.try_call(choice.ready, (*args, rows, take))
    if result is not None and rows is not None:
        torch.autograd.graph.increment_version(rows)
    return result


_SAMPLE = RandomOperator(
    "sample",
    ("_sample", "_sample_in_order", "_sample_from"),
    "Tensor logits, Tensor? temperatures, Tensor? top_ks, Tensor? top_ps, Tensor? min_ps,"
    " float temperature, int top_k, float top_p, float min_p, int resident_threads,"
    " bool with_logprobs, {state}",
    outputs=2,
    infer=_infer,
    run=_run,
    run_directly=_run_directly,
    tags=[torch.Tag.nondeterministic_seeded],
)


def _sample(generator: Any, gpu: Gpu, with_logprobs: bool, logits: Tensor, *parts: Any) -> Any:
    options = resident_threads("sample", gpu), with_logprobs
    if result := _SAMPLE.try_directly(generator, logits, *parts, *options):
        return result
    check_options(logits, *parts)
    args = [x.detach() if isinstance(x, Tensor) else x for x in (logits, *parts)]
    if any(isinstance(x, Tensor) and hasattr(x, "full_tensor") for x in args):
        return on_whole_tensors(partial(_sample, generator, gpu, with_logprobs), *args)
    if not _private.is_transformed():
        return _SAMPLE(generator, *args, *options)
    # Under torch.func the formula runs, since its draw and operators have rules of their own.
    check_storage("sample", args)
    noise = batched_for_noise(torch.zeros(logits.shape, dtype=torch.float32, device=logits.device))
    draw("sample", noise, 1.0, generator, gpu)
    return pick_tokens(args[0], noise, *join(tuple(args[1:])))


def sample(
    logits: Tensor,
    *,
    temperature: float | Tensor = 1.0,
    top_k: int | Tensor = 0,
    top_p: float | Tensor = 1.0,
    min_p: float | Tensor = 0.0,
    generator: Generator = None,
    gpu: Gpu = "H100",
    return_logprobs: bool = False,
) -> Any:
    """Picks a token for each row of `logits`, as Transformers' filters and CUDA's multinomial do.

    Each option is a number, or a tensor with a value for each row. A row with NaN, +inf, no finite
    logit or a bad value in such a tensor gives -1. With `return_logprobs` the result is a pair,
    whose second is each token's log-probability after the filters. `generator` and `gpu` are as in
    `exponential_`.

    >>> logits = torch.tensor([[0.0, 3.0, 1.0, 3.0], [2.0, 0.0, 5.0, 1.0]])
    >>> sample(logits, top_k=torch.tensor([2, 1]), generator=RowGenerators([0, 1]))
    tensor([3, 2])
    """
    parts = split((temperature, top_k, top_p, min_p))
    tokens, logprobs = _sample(generator, gpu, bool(return_logprobs), logits, *parts)
    return (tokens, logprobs) if return_logprobs else tokens

"""Token sampling as a race between exponential clocks, which is how PyTorch draws."""

import math
from functools import partial
from numbers import Integral
from typing import Any

import torch
from torch import Tensor

from .. import _private
from .._backends.assertion import assert_on_device
from .._random.cuda_grid import Gpu, check_resident_threads, resident_threads
from .._random.fill import check_state, fill_from
from .._random.generator import Source
from .._random.operator import RandomOperator, batched_for_noise, on_whole_tensors
from .._random.sources import Generator, unpack
from .._tensors.checks import check_storage, check_tensor
from .._tensors.symbolic import holds, surely
from .._torch.entry import Entry, library
from .exponential import draw, exponential_

_NAME = "multinomial"


def _check(state: Tensor | None, weights: Tensor, num_samples: int) -> None:
    check_tensor(_NAME, "weights", weights)
    if weights.dim() not in (1, 2) or surely(weights.shape[-1] == 0):
        raise ValueError(
            "multinomial: weights must have one or two axes and at least one category, "
            f"got shape {tuple(weights.shape)}"
        )
    if num_samples < 1 or not holds(weights.shape[-1] >= num_samples):
        raise ValueError(
            f"multinomial: num_samples must be from 1 to the {weights.shape[-1]} categories, "
            f"got {num_samples}"
        )
    if state is not None:
        check_state(_NAME, "weights", weights if weights.dim() == 2 else weights[None], state)


def _infer(state: Tensor | None, weights: Tensor, num_samples: int, resident: int) -> Tensor:
    _check(state, weights, num_samples)
    check_resident_threads(_NAME, resident)
    return weights.new_empty((*weights.shape[:-1], num_samples), dtype=torch.int64)


def _check_and_allocate(weights: Tensor) -> Tensor:
    check_storage(_NAME, (weights,))
    largest = weights.amax(-1)
    assert_on_device(
        ((weights.amin(-1) >= 0) & (largest > 0) & (largest < math.inf)).all(),
        "multinomial: weights must be finite and non-negative, with a positive sum in each row",
    )
    return torch.empty_like(weights)


def _winners(race: Tensor, num_samples: int) -> Tensor:
    return race.argmax(-1, keepdim=True) if num_samples == 1 else race.topk(num_samples).indices


def _run(source: Source, weights: Tensor, num_samples: int, resident: int) -> Tensor:
    noise = _check_and_allocate(weights)
    fill_from(source, noise, 1.0, resident)
    return _winners(weights / noise, num_samples).contiguous()


_MULTINOMIAL = RandomOperator(
    _NAME,
    ("_multinomial", "_multinomial_in_order", "_multinomial_from"),
    "Tensor weights, SymInt num_samples, int resident_threads, {state}",
    outputs=1,
    infer=_infer,
    run=_run,
)

# For TorchScript and torch.func, which run the race themselves. It is an operator because it reads
# the weights' values, which a tracer does not have.
_CHECKED = Entry("_multinomial_noise_buffer(Tensor weights) -> Tensor")
_CHECKED.register("CompositeExplicitAutograd", _check_and_allocate)
_CHECKED.register("Fake", torch.empty_like)
torch.library.register_vmap(
    _CHECKED.overload,
    lambda info, dims, weights: (_CHECKED.overload(weights.movedim(dims[0], 0)), 0),
    lib=library,
)


def _under_transform(weights: Tensor, num_samples: int, generator: Any, gpu: Gpu) -> Tensor:
    check_storage(_NAME, (weights,))
    weights = batched_for_noise(weights)
    noise = _CHECKED.overload(weights)
    draw(_NAME, noise, 1.0, generator, gpu)
    if torch.compiler.is_compiling() and weights.itemsize == 2:
        # Inductor would skip the roundings of the weights and of the quotient, and so pick other
        # tokens in a close race. Going through the bits, which sort alike, keeps both.
        rounded = (weights.view(torch.int16) & 0x7FFF).view(weights.dtype)
        return _winners((rounded / noise).view(torch.int16), num_samples)
    return _winners(weights / noise, num_samples)


def _check_samples(num_samples: Any, replacement: Any) -> None:
    if not isinstance(replacement, bool):
        raise TypeError(f"multinomial: replacement must be a bool, got {replacement!r}")
    is_integer = isinstance(num_samples, (Integral, torch.SymInt))
    if isinstance(num_samples, bool) or not is_integer:
        raise TypeError(f"multinomial: num_samples must be an integer, got {num_samples!r}")
    if replacement and num_samples > 1:
        raise ValueError(
            f"multinomial: with replacement, num_samples must be 1, got {num_samples}. "
            "CUDA draws several by another algorithm, whose numbers we do not reproduce."
        )


def _in_torchscript(weights: Tensor, num_samples: int = 1) -> Tensor:
    if weights.dim() not in (1, 2):
        raise ValueError("multinomial: weights must have one or two axes")
    race = weights / exponential_(torch.ops.ascend._multinomial_noise_buffer(weights.detach()))
    return _winners(race, num_samples)


@_private.scripted_as(_in_torchscript)
def multinomial(
    weights: Tensor,
    num_samples: int = 1,
    replacement: bool = False,
    *,
    generator: Generator = None,
    gpu: Gpu = "H100",
) -> Tensor:
    """Picks the indices in each row that `torch.multinomial` picks on a CUDA GPU.

    Several samples with replacement are refused, since CUDA draws those another way. `generator`
    and `gpu` are as in `exponential_`.

    >>> token = multinomial(torch.rand(4, 1000), generator=PhiloxGenerator(1234))
    """
    _check_samples(num_samples, replacement)
    _check(unpack(_NAME, generator)[0], weights, num_samples)
    resident, weights = resident_threads(_NAME, gpu), weights.detach()
    tokens: Tensor
    if hasattr(weights, "full_tensor"):
        whole = partial(multinomial, generator=generator, gpu=gpu)
        tokens = on_whole_tensors(whole, weights, num_samples)
    elif _private.is_transformed():
        tokens = _under_transform(weights, num_samples, generator, gpu)
    else:
        tokens = _MULTINOMIAL(generator, weights, num_samples, resident)
    return tokens

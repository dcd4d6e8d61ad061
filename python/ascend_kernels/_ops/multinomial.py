"""Token sampling as a race between exponential clocks, which is how PyTorch draws."""

import math
from numbers import Integral
from typing import Any

import torch
from torch import Tensor

from .._backends.assertion import assert_on_device
from .._random.cuda_grid import Gpu
from .._random.fill import check_state
from .._random.rows import RowGenerators
from .._random.sources import Generator
from .._tensors.checks import check_storage, check_tensor
from .._tensors.symbolic import holds, surely
from .._torch import private
from .._torch.entry import Entry, library
from .exponential import draw, exponential_

# An operator, since Inductor would move the assertion into a parallel loop, where it aborts.
_CHECKED = Entry("_multinomial_noise_buffer(Tensor weights) -> Tensor")


def _check_and_allocate(weights: Tensor) -> Tensor:
    check_storage("multinomial", (weights,))
    largest = weights.amax(-1)
    assert_on_device(
        ((weights.amin(-1) >= 0) & (largest > 0) & (largest < math.inf)).all(),
        "multinomial: weights must be finite and non-negative, with a positive sum in each row",
    )
    return torch.empty_like(weights)


_CHECKED.register("CompositeExplicitAutograd", _check_and_allocate)
_CHECKED.register("Fake", torch.empty_like)
torch.library.register_vmap(
    _CHECKED.overload,
    lambda info, dims, weights: (_CHECKED.overload(weights.movedim(dims[0], 0)), 0),
    lib=library,
)


def _check_samples(weights: Tensor, num_samples: Any, replacement: Any) -> None:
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
    if num_samples < 1 or not holds(weights.shape[-1] >= num_samples):
        raise ValueError(
            f"multinomial: num_samples must be from 1 to the {weights.shape[-1]} categories, "
            f"got {num_samples}"
        )


def _in_torchscript(weights: Tensor, num_samples: int = 1) -> Tensor:
    if weights.dim() not in (1, 2):
        raise ValueError("multinomial: weights must have one or two axes")
    race = weights / exponential_(torch.ops.ascend._multinomial_noise_buffer(weights.detach()))
    return race.argmax(-1, keepdim=True) if num_samples == 1 else race.topk(num_samples).indices


@private.scripted_as(_in_torchscript)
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
    check_tensor("multinomial", "weights", weights)
    if weights.dim() not in (1, 2) or surely(weights.shape[-1] == 0):
        raise ValueError(
            "multinomial: weights must have one or two axes and at least one category, "
            f"got shape {tuple(weights.shape)}"
        )
    _check_samples(weights, num_samples, replacement)
    if isinstance(generator, RowGenerators):
        check_state("multinomial", "weights", torch.atleast_2d(weights), generator._state)
    weights = weights.detach()
    if hasattr(weights, "full_tensor"):
        return _sample_dtensor(weights, num_samples, generator, gpu)
    if private.is_transformed():
        # An empty draw is batched by every vmap whose samples need noise of their own.
        check_storage("multinomial", (weights,))
        weights = weights + torch.rand(0, dtype=weights.dtype, device=weights.device).sum()
    noise = _CHECKED.overload(weights)
    draw("multinomial", noise, 1.0, generator, gpu)
    race: Tensor = weights / noise
    if torch.compiler.is_compiling() and race.itemsize == 2:
        # Inductor would skip the roundings of the weights and of the quotient, and so pick other
        # tokens in a close race. Going through the bits, which sort alike, keeps both.
        rounded = (weights.view(torch.int16) & 0x7FFF).view(weights.dtype)
        race = (rounded / noise).view(torch.int16)
    return race.argmax(-1, keepdim=True) if num_samples == 1 else race.topk(num_samples).indices


def _sample_dtensor(weights: Any, num_samples: int, generator: Any, gpu: Any) -> Tensor:
    """Every rank has to draw all the noise anyway, so each runs the whole race."""
    from torch.distributed.tensor import DTensor

    tokens = multinomial(weights.full_tensor(), num_samples, generator=generator, gpu=gpu)
    return DTensor.from_local(tokens, weights.device_mesh, run_check=False)

"""Token sampling as a race between exponential clocks, which is how PyTorch draws one sample."""

import math
from typing import Any

import torch
from torch import Tensor

from .._generator import PhiloxGenerator
from .checks import check_tensor
from .dispatch import under_transform
from .exponential import draw


def multinomial(
    weights: Tensor,
    *,
    generator: PhiloxGenerator | torch.Generator | None = None,
    gpu: str | tuple[int, int] = "H100",
) -> Tensor:
    """Picks the index in each row that `torch.multinomial(weights, 1)` picks on a CUDA GPU.

    `generator` and `gpu` are as in `exponential_`.

    >>> token = multinomial(logits.softmax(-1), generator=PhiloxGenerator(1234))
    """
    check_tensor("multinomial", "weights", weights)
    if weights.dim() not in (1, 2) or weights.shape[-1] == 0:
        raise ValueError(
            "multinomial: weights must have one or two axes and at least one category, "
            f"got shape {tuple(weights.shape)}"
        )
    weights = weights.detach()
    if hasattr(weights, "full_tensor"):
        return _sample_dtensor(weights, generator, gpu)
    if weights.device.type != "npu":  # there, reading the answer would wait for the device
        largest = weights.amax(-1)
        valid = (weights.amin(-1) >= 0) & (largest > 0) & (largest < math.inf)
        if not torch.compiler.is_compiling():
            valid = torch.func.debug_unwrap(valid)  # vmap has no rule for the assertion
        torch._assert_async(
            valid.all(),
            "multinomial: weights must be finite and non-negative, with a positive sum in each row",
        )
    if under_transform((weights,)):
        # An empty draw is batched by every vmap whose samples need noise of their own.
        weights = weights + torch.rand(0, dtype=weights.dtype, device=weights.device).sum()
    noise = torch.empty_like(weights)
    draw("multinomial", noise, 1.0, generator, gpu)
    race = weights / noise
    if torch.compiler.is_compiling() and race.itemsize == 2:
        # Inductor would skip the roundings of the weights and of the quotient, and so pick other
        # tokens in a close race. Going through the bits, which sort alike, keeps both.
        rounded = (weights.view(torch.int16) & 0x7FFF).view(weights.dtype)
        race = (rounded / noise).view(torch.int16)
    return race.argmax(-1, keepdim=True)


def _sample_dtensor(weights: Any, generator: Any, gpu: Any) -> Tensor:
    """Every rank has to draw all the noise anyway, so each runs the whole race."""
    from torch.distributed.tensor import DTensor

    tokens = multinomial(weights.full_tensor(), generator=generator, gpu=gpu)
    return DTensor.from_local(tokens, weights.device_mesh, run_check=False)

"""Exponential noise with the numbers that CUDA draws, and token sampling on top of it."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from .._generator import (
    PhiloxGenerator,
    new_state,
    refuse_graph_capture,
    reserve_from_state,
    reserve_from_torch,
)
from .checks import check_tensor, check_writable
from .cuda_grid import check_resident_threads, plan_launches, resident_threads
from .dispatch import Entry, needs_gradient, under_transform
from .launch import Launch, run_kernel
from .philox import fill_exponential

# The write to `state` is what keeps a compiler from merging, dropping or reordering two draws.
# It holds a PhiloxGenerator's seed and offset. With `from_torch` the numbers come from
# `generator`, or from the device's default, and `state` is there only to order the draws.
_ENTRY = Entry(
    "_exponential_(Tensor(a!) x, Tensor(b!) state, float lambd, int resident_threads,"
    " bool from_torch, Generator? generator=None) -> ()",
    tags=[
        getattr(torch.Tag, tag)
        for tag in ("nondeterministic_seeded", "cudagraph_unsafe")
        if hasattr(torch.Tag, tag)  # the second came with torch 2.8
    ],
)
_DRAW_ORDER = new_state(0, 0)


def _check(x: Tensor, state: Tensor, lambd: float, resident: int, *source: Any) -> None:
    check_tensor("exponential_", "x", x)
    if not lambd > 0:
        raise ValueError(f"exponential_ expects lambd > 0.0, got lambd={lambd}")
    check_resident_threads("exponential_", resident)
    if state.dtype is not torch.int64 or state.shape != (2,) or not state.is_cpu:
        raise ValueError(
            "exponential_: state must be two int64 values on the CPU, "
            f"got {state.dtype} of shape {tuple(state.shape)} on {state.device}"
        )


def _launch_in_torch(
    kernel: str, outputs: Sequence[Tensor], inputs: Sequence[Tensor | None], *options: Any
) -> None:
    fill_exponential(outputs[0], *options)


def _run(
    x: Tensor,
    state: Tensor,
    lambd: float,
    resident: int,
    from_torch: bool,
    generator: torch.Generator | None,
) -> None:
    _check(x, state, lambd, resident)
    check_writable("exponential_", x)
    if not x.numel():
        return
    refuse_graph_capture(x.device)
    plan, advance = plan_launches(x, resident)
    if from_torch:
        seed, offset = reserve_from_torch(generator, x.device, advance)
    else:
        seed, offset = reserve_from_state(state, advance)

    def fill(launch: Launch, out: Tensor, _: Tensor) -> None:
        # `out` is a copy of x where that has a private NPU format.
        for view, start, threads in plan if out is x else plan_launches(out, resident)[0]:
            launch("exponential", (view,), (), lambd, seed, (offset + start) % 2**64, threads)

    if lambd == math.inf:
        x.zero_()  # the whole distribution is at 0, and torch draws that too
    elif not run_kernel("exponential_", fill, (x,), (x,)):
        fill(_launch_in_torch, x, x)


def _record(keys: torch.DispatchKeySet, x: Tensor, *args: Any) -> None:
    if needs_gradient((x,)) or under_transform((x,)):
        _check(x, *args)
        x.zero_()  # autograd checks and records this write, and the draw has the same derivative
    _ENTRY.below_autograd(keys, x, *args)


_ENTRY.register("CompositeExplicitAutograd", _run)
_ENTRY.register("Fake", _check)
_ENTRY.register("Autograd", _record, with_keys=True)
_ENTRY.register_write()


def _draw(operator: str, x: Tensor, lambd: float, generator: Any, gpu: Any) -> None:
    resident = resident_threads(operator, gpu)
    if isinstance(generator, PhiloxGenerator):
        _ENTRY.overload(x, generator._state, lambd, resident, False)
    elif generator is None or isinstance(generator, torch.Generator):
        # An exported program cannot write to a tensor that belongs to no module.
        order = _DRAW_ORDER.clone() if torch.compiler.is_exporting() else _DRAW_ORDER
        _ENTRY.overload(x, order, lambd, resident, True, generator)
    else:
        raise TypeError(
            f"{operator}: generator must be a PhiloxGenerator, a torch.Generator or None, "
            f"got {type(generator).__name__}"
        )


def exponential_(
    x: Tensor,
    lambd: float = 1.0,
    *,
    generator: PhiloxGenerator | torch.Generator | None = None,
    gpu: str | tuple[int, int] = "H100",
) -> Tensor:
    """Fills x with the exponential noise that `x.exponential_(lambd)` draws on a CUDA GPU.

    CUDA's numbers depend on the size of the GPU, so `gpu` names one ("A100", "H100", "H200",
    "H20") or gives its (SM count, threads per SM). Returns x.

    >>> exponential_(torch.empty(3), generator=PhiloxGenerator(0))
    tensor([0.9187, 0.6603, 3.6917])
    """
    _draw("exponential_", x, lambd, generator, gpu)
    return x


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
    if weights.device.type != "npu":  # there, reading the answer would wait for the device
        largest = weights.amax(-1)
        torch._assert_async(
            ((weights.amin(-1) >= 0) & (largest > 0) & (largest < math.inf)).all(),
            "multinomial: weights must be finite and non-negative, with a positive sum in each row",
        )
    noise = torch.empty_like(weights)
    _draw("multinomial", noise, 1.0, generator, gpu)
    race = weights / noise
    if torch.compiler.is_compiling() and race.itemsize == 2:
        # Inductor would skip the rounding, and so break ties differently. The bits sort alike.
        race = race.view(torch.int16)
    return race.argmax(-1, keepdim=True)

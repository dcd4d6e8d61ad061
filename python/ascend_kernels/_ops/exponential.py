"""Exponential noise with the numbers that CUDA draws."""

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
from .cuda_grid import check_resident_threads, fits_32_bits, plan_launches, resident_threads
from .dispatch import Entry, is_exporting, is_plain, needs_gradient, under_transform
from .launch import Launch, run_kernel
from .layout import allocate_like
from .philox import fill_exponential

_TAGS = [
    getattr(torch.Tag, tag)
    for tag in ("nondeterministic_seeded", "cudagraph_unsafe")
    if hasattr(torch.Tag, tag)  # the second came with torch 2.8
]
# The write to `state` is what keeps a compiler from merging, dropping or reordering two draws.
# It holds a PhiloxGenerator's seed and offset. With `from_torch` the numbers come from
# `generator`, or from the device's default, and `state` is there only to order the draws.
_ENTRY = Entry(
    "_exponential_(Tensor(a!) x, Tensor(b!) state, float lambd, int resident_threads,"
    " bool from_torch, Generator? generator=None) -> ()",
    _TAGS,
)
# For torch.compile with the default generator. When a compiled checkpoint recomputes a draw, it
# rewinds that generator only for an operator that writes nothing, so here `order` is handed on.
_PURE_ENTRY = Entry(
    "_exponential_like(Tensor x, Tensor order, float lambd, int resident_threads)"
    " -> (Tensor, Tensor)",
    _TAGS,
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


def _infer_pure(x: Tensor, order: Tensor, lambd: float, resident: int) -> tuple[Tensor, Tensor]:
    _check(x, order, lambd, resident)
    return allocate_like(x, x.shape), order.clone()


def _run_pure(x: Tensor, order: Tensor, lambd: float, resident: int) -> tuple[Tensor, Tensor]:
    noise, order = _infer_pure(x, order, lambd, resident)
    if fits_32_bits(x) or noise.stride() == x.stride():
        _run(noise, order, lambd, resident, True, None)
    else:  # where CUDA splits a tensor depends on its gaps too
        spread = x.new_empty_strided(x.shape, x.stride())
        _run(spread, order, lambd, resident, True, None)
        noise.copy_(spread)
    return noise, order


_ENTRY.register("CompositeExplicitAutograd", _run)
_ENTRY.register("Fake", _check)
_ENTRY.register("Autograd", _record, with_keys=True)
_ENTRY.register_write()
_PURE_ENTRY.register("CompositeExplicitAutograd", _run_pure)
_PURE_ENTRY.register("Fake", _infer_pure)


def draw(operator: str, x: Tensor, lambd: float, generator: Any, gpu: Any) -> None:
    resident = resident_threads(operator, gpu)
    if isinstance(generator, PhiloxGenerator):
        _ENTRY.overload(x, generator._state, lambd, resident, False)
    elif generator is not None and not isinstance(generator, torch.Generator):
        raise TypeError(
            f"{operator}: generator must be a PhiloxGenerator, a torch.Generator or None, "
            f"got {type(generator).__name__}"
        )
    elif is_exporting():
        # An exported program cannot write to a global. Two calls of `empty` are never merged.
        order = torch.empty(2, dtype=torch.int64, device="cpu")
        _ENTRY.overload(x, order, lambd, resident, True, generator)
    elif generator is None and _is_compiled_plainly(x):
        noise, order = _PURE_ENTRY.overload(x.detach(), _DRAW_ORDER, lambd, resident)
        _DRAW_ORDER.copy_(order)
        x.copy_(noise)
    else:
        _ENTRY.overload(x, _DRAW_ORDER, lambd, resident, True, generator)


def _is_compiled_plainly(x: Tensor) -> bool:
    return torch.compiler.is_dynamo_compiling() and is_plain(x) and not under_transform((x,))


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
    draw("exponential_", x, lambd, generator, gpu)
    return x

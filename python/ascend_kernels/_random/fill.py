"""Fills a tensor with exponential noise, in as many launches as CUDA would make."""

import math
from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor

from .._backends import choice, npu
from .._backends.assertion import assert_on_device
from .._backends.kernel import Detour, Kernel
from .._tensors.checks import check_no_overlap, check_tensor
from .._tensors.symbolic import holds, surely
from .cuda_grid import MAX_INDEX, fits_32_bits, grid, plan_launches
from .generator import BAD_OFFSETS, Source, is_per_row, reserve
from .philox import fill_exponential, fill_exponential_rows

# Advances a generator, and gives the seed and offset that it had. A kernel calls it last of all.
Reserve = Callable[[], tuple[int, int]]


def check_fill(x: Tensor, lambd: float) -> None:
    check_tensor("exponential_", "x", x)
    if not lambd > 0:
        raise ValueError(f"exponential_ expects lambd > 0.0, got lambd={lambd}")
    check_no_overlap("exponential_", "x", x)


def _infer(x: Tensor, lambd: float, threads: int, reserve: Reserve) -> tuple[()]:
    check_fill(x, lambd)
    return ()


def _formula(x: Tensor, lambd: float, threads: int, reserve: Reserve) -> tuple[()]:
    seed, offset = reserve()
    if lambd == math.inf:
        x.zero_()  # the whole distribution is at 0, and torch draws that too
    else:
        fill_exponential(x, lambd, seed, offset, threads)
    return ()


# One launch of `threads` CUDA threads, in row-major order.
LAUNCH = Kernel(
    "exponential_",
    _infer,
    _formula,
    written=(0,),
    detour=Detour(lambda x, lambd, *_: lambd == math.inf, lambda _, *args: _formula(*args)),
)


def fill(x: Tensor, lambd: float, resident: int, reserve: Callable[[int], tuple[int, int]]) -> None:
    """Fills a non-empty x. `reserve` takes the distance to advance the generator by."""
    launches, advance = plan_launches(x, resident)
    if fits_32_bits(x):
        LAUNCH(launches[0].view, lambd, launches[0].threads, partial(reserve, advance))
        return
    seed, offset = reserve(advance)
    for view, start, threads in launches:
        LAUNCH(view, lambd, threads, partial(tuple, (seed, (offset + start) % 2**64)))


def check_state(operator: str, name: str, x: Tensor, state: Tensor) -> None:
    """Checks that the state of one of our generators can serve x."""
    is_philox = state.is_cpu and state.shape == (2,)
    if state.dtype is not torch.int64 or not (is_philox or state.shape[:-1] == (2,)):
        raise ValueError(
            f"{operator}: state must be two int64 values on the CPU, or two rows of them, "
            f"got {state.dtype} of shape {tuple(state.shape)} on {state.device}"
        )
    if is_philox:
        return
    if state.device != x.device:
        raise ValueError(
            f"{operator}: RowGenerators must be on the device of {name}, {x.device}, "
            f"got {state.device}"
        )
    rows = state.shape[1]
    if not (x.dim() == 1 and surely(rows == 1)) and not (x.dim() and holds(x.shape[0] == rows)):
        raise ValueError(
            f"{operator}: {name} must have a row for each of the {rows} RowGenerators, "
            f"got shape {tuple(x.shape)}"
        )
    if surely(x.numel() * x.itemsize > rows * (MAX_INDEX + 1)):
        raise ValueError(
            f"{operator}: with RowGenerators a row may take 2 GiB, got shape {tuple(x.shape)}"
        )


def _rows_formula(x: Tensor, lambd: float, threads: int, state: Tensor) -> tuple[()]:
    assert_on_device((state[1] & 3 == 0).all(), f"exponential_: {BAD_OFFSETS}")
    fill_exponential_rows(x, lambd, state, threads)
    return ()


# fill_rows is its only caller, and everything is checked before that.
_ROWS = Kernel("exponential_rows_", lambda *args: (), _rows_formula, written=(0,))


def fill_rows(x: Tensor, lambd: float, resident: int, state: Tensor) -> None:
    """Fills each row of a non-empty x from its own one of RowGenerators, and advances them."""
    rows = x if len(x) == state.shape[1] else x[None]
    threads, advance = grid(rows[0], resident)
    if lambd == math.inf:
        x.zero_()
    else:
        _ROWS(rows, lambd, threads, state)
    state[1].add_(advance)


def fill_from(source: Source, x: Tensor, lambd: float, resident: int) -> None:
    """Fills any x that has been checked, from any kind of generator."""
    if not x.numel():
        return
    plain = npu.plain_format(x) if choice.backend_for(x) == "npu" else x
    if is_per_row(source):
        fill_rows(plain, lambd, resident, source)
    else:
        fill(plain, lambd, resident, partial(reserve, source, x.device))
    if plain is not x:
        npu.write_back(x, plain)

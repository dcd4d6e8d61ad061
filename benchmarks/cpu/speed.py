"""Wall-clock time. Contenders take turns within one run, on the same inputs."""

from __future__ import annotations

import statistics
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

import torch

from ascend_kernels._cli import timing

from . import memory
from .cases import Case

_REPEATS = 3


@dataclass(frozen=True)
class Speed:
    """Times are in microseconds."""

    case: Case
    dtype: torch.dtype
    threads: int
    ours: float
    eager: float
    inductor: float
    copy: float

    @property
    def speedup(self) -> float:
        return min(self.eager, self.inductor) / self.ours

    @property
    def target(self) -> float | None:
        return None if self.dtype == torch.float16 else self.case.target


def _microseconds(calls: Mapping[str, timing.Call]) -> dict[str, float]:
    memory.keep_freed_pages()
    with torch.inference_mode():
        runs = [timing.microseconds(calls, "cpu") for _ in range(_REPEATS)]
    return {name: statistics.median(run[name] for run in runs) for name in calls}


def _copy(case: Case, inputs: list[torch.Tensor]) -> timing.Call:
    """A copy that reads and writes as many bytes, in all, as the operator must."""
    touched = {x.data_ptr(): x.nbytes for x in (*inputs, *memory.tensors(case.ours(*inputs)))}
    return torch.ones(sum(touched.values()) // 8, dtype=torch.float32).clone


def compare(case: Case, dtype: torch.dtype, threads: int) -> Speed:
    torch.set_num_threads(threads)
    torch.compiler.reset()  # Inductor's code is specific to the thread count.
    inputs = case.inputs(dtype)
    calls = {
        "ours": partial(case.ours, *inputs),
        "eager": partial(case.plain, *inputs),
        "inductor": partial(torch.compile(case.plain, fullgraph=True, dynamic=False), *inputs),
        "copy": _copy(case, inputs),
    }
    return Speed(case, dtype, threads, **_microseconds(calls))


def beside_eager(case: Case, inputs: list[torch.Tensor]) -> tuple[float, float]:
    """Our time and eager's."""
    calls = {"ours": partial(case.ours, *inputs), "eager": partial(case.plain, *inputs)}
    times = _microseconds(calls)
    return times["ours"], times["eager"]


def growth(case: Case, small: list[torch.Tensor], large: list[torch.Tensor]) -> tuple[float, float]:
    """How many times as long the large inputs take: for us, and for a copy."""
    calls = {
        "small": partial(case.ours, *small),
        "large": partial(case.ours, *large),
        "small copy": _copy(case, small),
        "large copy": _copy(case, large),
    }
    times = _microseconds(calls)
    return times["large"] / times["small"], times["large copy"] / times["small copy"]

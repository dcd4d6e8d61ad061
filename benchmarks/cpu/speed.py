"""Wall-clock time. Contenders take turns within one run, on the same inputs."""

from __future__ import annotations

import statistics
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import torch

from ascend_kernels.testing import Arguments, Record, dtype_name, microseconds, only_tensors

from . import memory, training
from .cases import CASES, Case

_REPEATS = 3
_ROUNDING = 0.02  # Of the norm: more than bfloat16 steps differ by, and less than a mistake.
Call = Callable[[], object]


@dataclass(frozen=True)
class Times:
    """In microseconds."""

    ours: float
    eager: float
    inductor: float
    copy: float

    @property
    def speedup(self) -> float:
        return min(self.eager, self.inductor) / self.ours

    @property
    def over_copy(self) -> float:
        return self.ours / self.copy


@dataclass(frozen=True)
class Speed:
    name: str
    dtype: torch.dtype
    target: float
    times: Times


def _microseconds(
    calls: Mapping[str, Call], repeats: int = 1, trains: bool = False
) -> dict[str, float]:
    memory.keep_freed_pages()
    with torch.inference_mode(not trains):
        runs = [microseconds(calls, "cpu") for _ in range(repeats)]
    return {name: statistics.median(run[name] for run in runs) for name in calls}


def _copy(case: Case, inputs: Arguments) -> Call:
    """A copy that reads and writes as many bytes, in all, as the operator must."""
    moved = sum(case.record.bytes_moved(*inputs))
    if case.training:
        moved += training.backward_bytes(case.record, inputs)
    return torch.ones(moved // 8, dtype=torch.float32).clone


def compare(name: str, dtype: torch.dtype, threads: int) -> Speed:
    (case,) = [case for case in CASES if case.name == name]
    return Speed(name, dtype, case.target(dtype), _times(case, case.inputs(dtype), threads))


def shortfalls(results: Sequence[Speed]) -> list[str]:
    """A line for each result that is slower than its record asks."""
    return [
        f"{each.name}, {dtype_name(each.dtype)}: a speed-up of {each.times.speedup:.2f} "
        f"is below {each.target:g}"
        for each in results
        if each.times.speedup < each.target
    ]


def _times(case: Case, inputs: Arguments, threads: int) -> Times:
    torch.set_num_threads(threads)
    torch.compiler.reset()  # Dynamo limits how often it compiles one function.
    compiled = torch.compile(case.record.plain, fullgraph=True, dynamic=False)
    functions = {"ours": case.record.function, "eager": case.record.plain, "inductor": compiled}
    check_agreement(case.record, functions, inputs)
    if case.training:
        calls = training.steps(case.record, functions, inputs)
        check_gradients(case.record, calls)
    else:
        calls = {name: partial(function, *inputs) for name, function in functions.items()}
    return Times(**_microseconds({**calls, "copy": _copy(case, inputs)}, _REPEATS, case.training))


def _agrees(actual: torch.Tensor, expected: torch.Tensor) -> bool:
    return bool((actual.double() - expected).norm() <= _ROUNDING * expected.double().norm())


def check_gradients(record: Record, steps: Mapping[str, training.Step]) -> None:
    """Each is judged alone, since a weight's could hide beside an input's."""
    expected = steps["eager"]()
    for name, step in steps.items():
        if not all(map(_agrees, step(), expected)):
            raise RuntimeError(f"{record.name}: {name} and eager give different gradients")


@torch.inference_mode()
def check_agreement(
    record: Record, functions: Mapping[str, Callable[..., object]], inputs: Arguments
) -> None:
    """A contender that leaves out work would look fast."""
    if record.random:
        return

    def outputs(name: str) -> torch.Tensor:
        args = record.writable(inputs)
        result = functions[name](*args)
        tensors = only_tensors([args[i] for i in record.writes] if record.writes else result)
        return torch.cat([x.double().flatten() for x in tensors])

    expected = outputs("eager")
    for name in functions:
        if not _agrees(outputs(name), expected):
            raise RuntimeError(f"{record.name}: {name} and eager give different results")


def beside_eager(case: Case, inputs: Arguments) -> tuple[float, float]:
    """Our time and eager's."""
    calls = {
        "ours": partial(case.record.function, *inputs),
        "eager": partial(case.record.plain, *inputs),
    }
    times = _microseconds(calls)
    return times["ours"], times["eager"]


def growth(case: Case, small: Arguments, large: Arguments) -> tuple[float, float]:
    """How many times as long the large inputs take: for us, and for a copy."""
    calls = {
        "small": partial(case.record.function, *small),
        "large": partial(case.record.function, *large),
        "small copy": _copy(case, small),
        "large copy": _copy(case, large),
    }
    times = _microseconds(calls)
    return times["large"] / times["small"], times["large copy"] / times["small copy"]

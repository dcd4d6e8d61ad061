"""Measures what one call costs the host, on the tensors of one token."""

from __future__ import annotations

import argparse
import contextlib
import itertools
import math
import time
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any

import torch
from tabulate import tabulate

import ascend_kernels
from ascend_kernels.testing import Arguments, Model, Record, dtype_name, map_tensors, randn, records

from .cpu.machine import hardware
from .modelled.pages import DOCS, fill

Call = Callable[[], object]
Hold = Callable[[], contextlib.AbstractContextManager[Any]]

_REPEATS = 50  # A batch of every call must fit in torch_npu's queue.
_SMALL = Model(576, 1536, 9, 3, 49152)
_MODELS = {"Llama-3-8B": Model(4096, 14336, 32, 8, 128256), "SmolLM2-135M": _SMALL}
_RECORDS = [record for record in records().values() if record.token]


def _token(record: Record, model: Model, device: str, dtype: torch.dtype) -> Arguments:
    assert record.token
    args = record.token(lambda *sizes: randn(sizes, dtype), model)
    return map_tensors(lambda x: x.to(device), args)


def _call(record: Record, args: Arguments) -> Call:
    """Without the wrapper of `record.function`, which would be timed too."""
    positional, keywords = record.split(args)
    return partial(getattr(ascend_kernels, record.name), *positional, **keywords)


def _microseconds(calls: Mapping[str, Call], batches: int, hold: Hold) -> dict[str, float]:
    """The best batch of each call. They take turns, so that a busy spell slows them alike."""
    best = dict.fromkeys(calls, math.inf)
    for call in calls.values():
        call()
    for _ in range(batches):
        with hold():
            for name, call in calls.items():
                start = time.perf_counter()
                for _ in range(_REPEATS):
                    call()
                best[name] = min(best[name], 1e6 * (time.perf_counter() - start) / _REPEATS)
    return best


@torch.no_grad()
def _cpu_table() -> str:
    rows, columns = [], list(itertools.product(_MODELS, (torch.float32, torch.bfloat16)))
    for record in _RECORDS:
        rows.append([f"`{record.name}`"])
        for model, dtype in columns:
            args = _token(record, _MODELS[model], "cpu", dtype)
            bound = {"ours": _call(record, args), "eager": partial(record.plain, *args)}
            us = _microseconds(bound, 40, contextlib.nullcontext)
            rows[-1].append(f"{us['ours'] / us['eager']:.2f} ({us['ours']:.1f} µs)")
    headers = ["", *(f"{model}, {dtype_name(dtype)}" for model, dtype in columns)]
    return tabulate(rows, headers, "github", disable_numparse=True)


def _new_shapes() -> str:
    tensors = [torch.randn(1, 2 * width) for width in range(1, 2001)]
    stream = itertools.cycle(tensors)  # Longer than the cache.
    calls = {"new": lambda: ascend_kernels.geglu(next(stream))}
    total = sum(_microseconds(calls, 1, contextlib.nullcontext)["new"] for _ in range(200))
    return f"A `geglu` of a shape that it has not seen takes {total / 200:.0f} µs on the CPU."


@contextlib.contextmanager
def _queue_held() -> Iterator[None]:
    from npu import hooks  # tests/npu

    torch.npu.synchronize()
    with hooks.queue_held():
        yield


def _npu_table() -> str:
    from npu import host_operators

    host_operators.install()
    empty = partial(torch.empty, (1, 1536), dtype=torch.bfloat16, device=torch.device("npu", 0))

    def cell(call: Call) -> str:
        us = _microseconds({"ours": call, "empty": empty}, 6, _queue_held)
        return f"{us['ours'] / us['empty']:.1f} ({us['ours']:.0f} µs)"

    rows = []
    for record in _RECORDS:
        first, *rest = _token(record, _SMALL, "npu", torch.bfloat16)
        call = _call(record, (first.requires_grad_(), *rest))
        with torch.no_grad():
            rows.append([f"`{record.name}`", cell(call)])
        rows[-1].append(cell(call))
    generators = {"": None, ", `PhiloxGenerator`": ascend_kernels.PhiloxGenerator(0)}
    for label, generator in generators.items():
        draw = partial(ascend_kernels.exponential_, empty(), generator=generator)
        rows.append([f"`exponential_`{label}", cell(draw), ""])
    headers = ["", "Under `no_grad`", "Recording for backward"]
    return tabulate(rows, headers, "github", disable_numparse=True)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.calls", description=__doc__)
    parser.add_argument("device", choices=["cpu", "npu"], help="npu is torch_npu on the stand-in")
    parser.add_argument("--write-docs", action="store_true", help="update docs/call-cost.md")
    arguments = parser.parse_args()
    if arguments.device == "cpu":
        page = {"hardware": hardware(torch.get_num_threads())}
        page |= {"cpu": _cpu_table(), "new shapes": _new_shapes()}
    else:
        page = {"npu": _npu_table()}
    print(*page.values(), sep="\n\n")
    if arguments.write_docs:
        fill(DOCS / "call-cost.md", page)


if __name__ == "__main__":
    main()

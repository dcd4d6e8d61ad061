"""Runs the measurements and lays them out in Markdown."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import torch
from tabulate import tabulate
from tqdm import tqdm

from . import memory, speed
from .cases import COLUMNS, LAYOUTS, MAIN, ROWS, Case
from .speed import Speed

_MIB = 2**20
_SCALING_ROWS = 4 * ROWS  # Enough to outgrow the caches at the smaller size too.


def dtype_name(dtype: torch.dtype) -> str:
    return str(dtype).removeprefix("torch.")


def _markdown(rows: Sequence[Sequence[object]], *headers: str) -> str:
    return tabulate(rows, headers, tablefmt="github", disable_numparse=True)


def _each(cases: Sequence[Case], what: str) -> Iterable[Case]:
    return tqdm(cases, what, leave=False, disable=None)


def speeds(results: Sequence[Speed]) -> str:
    rows = []
    for each in results:
        times = [f"{time:.0f}" for time in (each.ours, each.eager, each.inductor, each.copy)]
        target = ""
        if each.target:
            target = f"{each.target:g}" + (", **missed**" if each.speedup < each.target else "")
        ratios = [f"{each.speedup:.2f}", target, f"{each.ours / each.copy:.2f}"]
        rows.append([each.case.name, dtype_name(each.dtype), *times, *ratios])
    headers = ("Ours, µs", "Eager", "Inductor", "Copy", "Speed-up", "Target", "Ours / copy")
    return _markdown(rows, "Operator", "Type", *headers)


def layouts() -> str:
    rows = []
    for case in _each(LAYOUTS, "layouts"):
        row = [case.name]
        for dtype in (torch.float32, torch.bfloat16):
            row += [f"{time:.0f}" for time in speed.beside_eager(case, case.inputs(dtype))]
        rows.append(row)
    return _markdown(rows, "Case", "float32: ours, µs", "Eager", "bfloat16: ours", "Eager")


def latency() -> str:
    rows = []
    for case in _each(MAIN, "latency"):
        # The start of a row, or one head: 128 outputs.
        inputs = [x[:, :1] if x.dim() == 4 else x for x in case.inputs(torch.float32, rows=1)]
        inputs = [x[..., : max(128, 128 * x.shape[-1] // COLUMNS)].clone() for x in inputs]
        rows.append([case.name, *(f"{time:.1f}" for time in speed.beside_eager(case, inputs))])
    return _markdown(rows, "Operator", "Ours, µs", "Eager")


def footprint() -> str:
    rows = []
    for case in _each(MAIN, "memory"):
        inputs = case.inputs(torch.float32, _SCALING_ROWS)
        functions = (case.ours, case.plain)
        (output,) = memory.tensors(case.ours(*inputs))
        sizes = [0 if output is inputs[0] else output.nbytes]
        sizes += [memory.peak_bytes(function, inputs) for function in functions]
        if case.differentiable:
            sizes += [memory.saved_bytes(f, inputs, case.differentiable) for f in functions]
        rows.append([case.name, *(f"{size / _MIB:.0f}" for size in sizes)])
    headers = ("Output, MiB", "Peak: ours", "Eager", "Saved for backward: ours", "Eager")
    return _markdown(rows, "Operator", *headers)


def scaling() -> str:
    rows = []
    for case in _each(MAIN, "scaling"):
        small, large = (case.inputs(torch.float32, n * _SCALING_ROWS) for n in (1, 10))
        ratios = [f"{ratio:.1f}" for ratio in speed.growth(case, small, large)]
        peaks = " to ".join(f"{memory.peak_bytes(case.ours, x) / _MIB:.0f}" for x in (small, large))
        rows.append([case.name, *ratios, peaks])
    return _markdown(rows, "Operator", "Our time grows by", "A copy's", "Our peak memory, MiB")

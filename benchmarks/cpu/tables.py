"""Runs the measurements and lays them out in Markdown."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import astuple

import torch
from tqdm import tqdm

from ascend_kernels.testing import dtype_name

from ..modelled.pages import markdown
from . import memory, speed
from .cases import DTYPES, LAYOUTS, MAIN, Case
from .speed import Speed

_HEADLINE = (
    "cross_entropy",
    "layer_norm",
    "rms_norm",
    "swiglu",
    "rotary_qk",
    "geglu",
    "erf",
    "add_relu",
    "exponential_",
)
_MIB = 2**20


def _each(cases: Sequence[Case], what: str) -> Iterable[Case]:
    return tqdm(cases, what, leave=False, disable=None)


def _scaling_rows(case: Case) -> int:
    """Enough to outgrow the caches at the smaller size too."""
    return 4 * case.workload.cpu_size[0]


def speeds(results: Sequence[Speed]) -> str:
    rows = []
    for each in results:
        times = [f"{time:.0f}" for time in astuple(each.one_thread)]
        speedups = [
            f"{ratio:.2f}" if ratio >= each.target else f"**{ratio:.2f}**"
            for ratio in (each.one_thread.speedup, each.all_threads.speedup)
        ]
        rows.append([each.name, dtype_name(each.dtype), *times, *speedups, f"{each.target:g}"])
    headers = ("Ours, µs", "Eager", "Inductor", "Copy", "Speed-up", "On all threads", "Target")
    return markdown(rows, "Operator", "Type", *headers)


def headline(results: Sequence[Speed]) -> str:
    speedups = {(each.name, each.dtype): each.one_thread.speedup for each in results}
    rows = [
        [f"`{name}`", *(f"{speedups[name, dtype]:.1f}\N{MULTIPLICATION SIGN}" for dtype in DTYPES)]
        for name in _HEADLINE
    ]
    return markdown(rows, "Speed-up on one thread", *map(dtype_name, DTYPES))


def layouts() -> str:
    rows = []
    for case in _each(LAYOUTS, "layouts"):
        row = [case.name]
        for dtype in DTYPES:
            row += [f"{time:.0f}" for time in speed.beside_eager(case, case.inputs(dtype))]
        rows.append(row)
    return markdown(rows, "Case", "float32: ours, µs", "Eager", "bfloat16: ours", "Eager")


def latency() -> str:
    rows = []
    for case in _each(MAIN, "latency"):
        inputs = case.inputs(torch.float32, rows=1, columns=128)
        rows.append([case.name, *(f"{time:.1f}" for time in speed.beside_eager(case, inputs))])
    return markdown(rows, "Operator", "Ours, µs", "Eager")


def footprint() -> str:
    rows = []
    for case in _each(MAIN, "memory"):
        record, inputs = case.record, case.inputs(torch.float32, _scaling_rows(case))
        functions = (record.function, record.plain)
        sizes = [0 if record.writes else record.bytes_moved(*inputs)[1]]
        sizes += [memory.peak_bytes(function, inputs) for function in functions]
        if record.gradients:
            leaves = record.trainable(inputs)
            sizes += [memory.saved_bytes(f, record.writable(leaves)) for f in functions]
        rows.append([case.name, *(f"{size / _MIB:.0f}" for size in sizes)])
    headers = ("Output, MiB", "Peak: ours", "Eager", "Saved for backward: ours", "Eager")
    return markdown(rows, "Operator", *headers)


def scaling() -> str:
    rows = []
    for case in _each(MAIN, "scaling"):
        small, large = (case.inputs(torch.float32, n * _scaling_rows(case)) for n in (1, 10))
        ratios = [f"{ratio:.1f}" for ratio in speed.growth(case, small, large)]
        peaks = " to ".join(
            f"{memory.peak_bytes(case.record.function, x) / _MIB:.0f}" for x in (small, large)
        )
        rows.append([case.name, *ratios, peaks])
    return markdown(rows, "Operator", "Our time grows by", "A copy's", "Our peak memory, MiB")

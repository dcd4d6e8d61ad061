"""Runs the measurements and lays them out in Markdown."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence

import torch
from tqdm import tqdm

from ascend_kernels.testing import dtype_name

from ..modelled.pages import markdown
from . import memory, speed
from .cases import DTYPES, LAYOUTS, MAIN, Case
from .speed import Speed, Times

_HEADLINE = (
    "cross_entropy",
    "layer_norm",
    "gated_add",
    "clamped_swiglu",
    "rms_norm",
    "swiglu",
    "rotary_qk",
    "geglu",
    "erf",
    "add_relu",
    "exponential_",
)
_MIB = 2**20
_BOTH = " / ".join(map(dtype_name, DTYPES))
_OVER_COPY = "Time over a plain copy's"


def _each(cases: Sequence[Case], what: str) -> Iterable[Case]:
    return tqdm(cases, what, leave=False, disable=None)


def _scaling_rows(case: Case) -> int:
    """Enough to outgrow the caches at the smaller size too."""
    return 4 * case.workload.cpu_size[0]


def _pairs(results: Sequence[Speed], name: str, *figures: Callable[[Times], str]) -> list[str]:
    """A row whose cells each hold a figure for every dtype."""
    times = {each.dtype: each.times for each in results if each.name == name}
    return [_label(name), *(" / ".join(show(times[d]) for d in DTYPES) for show in figures)]


def _label(name: str) -> str:
    operator, space, rest = name.partition(" ")
    return f"`{operator}`{space}{rest}"


def _factor(ratio: float) -> str:
    return f"{ratio:.1f}\N{MULTIPLICATION SIGN}"


def _over_copy(times: Times) -> str:
    return f"{times.over_copy:.1f}"


def speeds(results: Sequence[Speed]) -> str:
    columns: dict[str, Callable[[Times], str]] = {
        "µs": lambda times: f"{times.ours:.0f}",
        "Speed over eager": lambda times: _factor(times.eager / times.ours),
        "Over Inductor": lambda times: _factor(times.inductor / times.ours),
        _OVER_COPY: _over_copy,
    }
    names = dict.fromkeys(each.name for each in results)
    return markdown([_pairs(results, name, *columns.values()) for name in names], _BOTH, *columns)


def headline(results: Sequence[Speed]) -> str:
    rows = [
        _pairs(results, name, lambda times: _factor(times.speedup), _over_copy)
        for name in _HEADLINE
    ]
    return markdown(rows, _BOTH, "Speed over the faster of eager and Inductor", _OVER_COPY)


def layouts() -> str:
    rows = []
    for case in _each(LAYOUTS, "layouts"):
        times = [speed.beside_eager(case, case.inputs(dtype)) for dtype in DTYPES]
        ours = " / ".join(f"{ours:.0f}" for ours, _ in times)
        speedups = " / ".join(_factor(eager / ours) for ours, eager in times)
        rows.append([_label(case.name), ours, speedups])
    return markdown(rows, _BOTH, "µs", "Speed over eager")


def footprint() -> str:
    rows = []
    for case in _each(MAIN, "memory"):
        record, inputs = case.record, case.inputs(torch.float32, _scaling_rows(case))
        functions = (record.function, record.plain)
        peaks = [memory.peak_bytes(function, inputs) for function in functions]
        saved = []
        if record.gradients:
            leaves = record.trainable(inputs)
            saved = [memory.saved_bytes(f, record.writable(leaves)) for f in functions]
        cells = [" / ".join(f"{size / _MIB:.0f}" for size in sizes) for sizes in (peaks, saved)]
        rows.append([_label(case.name), *cells])
    return markdown(rows, "MiB, ours / eager", "Peak", "Saved for backward")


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

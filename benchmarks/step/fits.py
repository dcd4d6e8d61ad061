"""The costs of PyTorch's and the vendor's operators, fitted to the times measured on one chip."""

from __future__ import annotations

import functools
import math
import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.optimize import least_squares

from ..hardware.measurements import Measurement, measurements

CHIP = "910B4-1"
_NEIGHBOURS = 5
_L2_SPEEDUP = 2.5  # A measured Muls from L2 ran at 3.2 TB/s, and large ones from memory near 1.25.
_SPREAD = 0.1  # Repeats of one shape differ by about this, so a larger miss counts as an outlier.


class Work(NamedTuple):
    bytes: float
    flops: float = 0


def _stream(work: Work, launch_us: float, tb_per_s: float) -> float:
    return launch_us + work.bytes / 1e6 / tb_per_s


def _ramp(work: Work, launch_us: float, tb_per_s: float, cores_us: float, ramp_mb: float) -> float:
    """A larger tensor takes more cores, up to all of them, and more cores take longer to start."""
    return _stream(work, launch_us, tb_per_s) + cores_us * min(1, work.bytes / 1e6 / ramp_mb)


def _ramp_with_l2(
    work: Work, l2_mb: float, launch_us: float, tb_per_s: float, *cores: float
) -> float:
    """The first bytes come sooner, because the previous operator has left them in L2."""
    saved_us = min(work.bytes / 1e6, l2_mb) * (1 - 1 / _L2_SPEEDUP) / tb_per_s
    return _ramp(work, launch_us, tb_per_s, *cores) - saved_us


def _product(work: Work, launch_us: float, tflops: float, tb_per_s: float) -> float:
    return launch_us + max(work.flops / tflops, work.bytes / tb_per_s) / 1e6


def work_of(row: Measurement) -> Work:
    if "MatMul" not in row.operator:
        return Work(row.bytes_moved)
    return Work(row.bytes_moved, 2 * row.inputs[0][-1] * math.prod(row.outputs[0]))


@dataclass(frozen=True)
class Fit:
    """`form(work, *constants)` is a time in µs, and `formula` says the same to a reader.

    The search for the constants begins at `start`.
    """

    name: str
    operators: tuple[str, ...]
    form: Callable[..., float]
    start: tuple[float, ...]
    formula: str

    def rows(self, *, held_out: bool) -> list[Measurement]:
        found = measurements(*self.operators)
        return [row for row in found if row.chip == CHIP and row.is_held_out == held_out]

    @functools.cached_property
    def constants(self) -> tuple[float, ...]:
        rows = [(work_of(row), row.median_us) for row in self.rows(held_out=False)]

        def misses(logs: Sequence[float]) -> list[float]:
            return [math.log(self.form(work, *np.exp(logs)) / us) for work, us in rows]

        found = least_squares(misses, np.log(self.start), loss="soft_l1", f_scale=_SPREAD)
        return tuple(np.exp(found.x).tolist())

    def us(self, work: Work) -> float:
        return self.form(work, *self.constants)

    @functools.cached_property
    def errors(self) -> list[tuple[float, float]]:
        """For each held-out row, the fitted µs and their error as a fraction of the measured."""
        times = [(self.us(work_of(row)), row.median_us) for row in self.rows(held_out=True)]
        return [(fitted, abs(fitted / measured - 1)) for fitted, measured in times]

    @property
    def median_error(self) -> float:
        return statistics.median(error for _, error in self.errors)

    def margin(self, us: float) -> float:
        """The median error on the few held-out rows whose times are nearest to this one."""
        nearest = sorted(self.errors, key=lambda it: abs(math.log(it[0] / us)))
        return statistics.median(error for _, error in nearest[:_NEIGHBOURS])


_POINTWISE = ("Abs", "Add", "Cast", "Equal", "Fill", "GreaterEqual", "Less", "LogicalAnd")
_POINTWISE += ("LogicalNot", "MaskedFill", "Mul", "Muls", "NotEqual", "OnesLike", "SelectV2", "Sub")
_COPIES = ("BroadcastTo", "ConcatD", "TensorMove", "Transpose")

_STREAM = "{:.1f} + bytes at {:.2f} TB/s"
_RAMP = _STREAM + " + {:.1f} · min(1, MB / {:.2f})"

ELEMENTWISE = Fit(
    "Elementwise, copy",
    _POINTWISE + _COPIES,
    _ramp_with_l2,
    (25, 2, 1, 6, 0.25),
    f"With the first {{:.0f}} MB {_L2_SPEEDUP} times as fast: {_RAMP}",
)
PRODUCT = Fit(
    "Matrix product",
    ("MatMulV2", "MatMulV3", "BatchMatMulV2"),
    _product,
    (8, 200, 1),
    "{:.1f} + the longer of flops at {:.0f} TFLOPS and bytes at {:.2f} TB/s",
)
NORM = Fit("torch_npu's RMSNorm", ("RmsNorm", "AddRmsNorm"), _ramp, (4, 1, 6, 3), _RAMP)
SWIGLU = Fit("torch_npu's SwiGLU", ("SwiGlu",), _stream, (5, 1), _STREAM)
FITS = (ELEMENTWISE, PRODUCT, NORM, SWIGLU)

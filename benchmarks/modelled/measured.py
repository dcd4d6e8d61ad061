"""Our modelled time beside the vendor's measured one, on the same chip, type and shapes."""

from __future__ import annotations

import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from tqdm import tqdm

import ascend_kernels
from ascend_kernels.simulator import Run

from ..hardware.measurements import Measurement, measurements
from . import tables
from .cases import DTYPES
from .outcomes import simulating
from .parity import Speedup

_OURS: dict[str, Callable[..., object]] = {
    "RmsNorm": ascend_kernels.rms_norm,
    "AddRmsNorm": ascend_kernels.add_rms_norm,
    "LayerNormV3": ascend_kernels.layer_norm,
    "SwiGlu": ascend_kernels.swiglu,
}

MEASUREMENTS = [each for operator in _OURS for each in measurements(operator)]


@dataclass(frozen=True)
class Comparison:
    vendor: Measurement
    ours: Run

    @property
    def speedup(self) -> Speedup:
        vendor = self.vendor
        return Speedup(vendor.median_us / self.ours.sustained_us, vendor.bytes_moved)


def name(vendor: Measurement) -> str:
    operators = f"{vendor.operator} {_OURS[vendor.operator].__name__}"
    return f"measured {operators} {vendor.dtypes[0]} {vendor.chip} {tables.shape(vendor.inputs[0])}"


def _model(vendor: Measurement) -> Run:
    """The inputs need gradients, so that our norms write their statistics as the vendor's do.

    Their memory is never touched, so even gigabytes of them cost only addresses.
    """
    inputs = [
        torch.empty(shape, dtype=DTYPES[dtype], requires_grad=True)
        for dtype, shape in zip(vendor.dtypes, vendor.inputs, strict=True)
    ]
    with simulating(vendor.chip, timing_only=True) as run:
        _OURS[vendor.operator](*inputs)
    return run


def compare(chosen: Sequence[Measurement]) -> list[Comparison]:
    progress = tqdm(chosen, "measured", leave=False, disable=None)
    return [Comparison(each, _model(each)) for each in progress]


def selection(comparisons: Sequence[Comparison]) -> list[Comparison]:
    """Each operator's smallest and largest shape, and of the rest the one where we fare worst."""
    chosen = []
    for operator in _OURS:
        smallest, *rest, largest = (it for it in comparisons if it.vendor.operator == operator)
        chosen += [smallest, min(rest, key=lambda each: each.speedup.ratio), largest]
    return chosen


def summary(comparisons: Sequence[Comparison]) -> str:
    speedups = [each.speedup for each in comparisons]
    ratios = [each.ratio for each in speedups]
    distinct = [each.ratio for each in speedups if not each.is_parity]
    faster = sum(ratio > 1 for ratio in distinct)
    return (
        f"Of {len(ratios)} shapes on which Huawei measured its own kernel, ours is modelled faster "
        f"on {faster}, at parity on {len(ratios) - len(distinct)} and slower on "
        f"{len(distinct) - faster}. Its speed is {min(ratios):.2f} to {max(ratios):.2f} times the "
        f"vendor's, with a median of {statistics.median(ratios):.2f}."
    )


def report(comparisons: Sequence[Comparison], shown: Sequence[Comparison] | None = None) -> str:
    """A table of those shown, or of all, and a summary of all."""
    rows = [
        {
            "Operator": each.vendor.operator,
            "Type": each.vendor.dtypes[0],
            "Chip": each.vendor.chip,
            "Input": tables.shape(each.vendor.inputs[0]),
            "Vendor, measured µs": tables.time(each.vendor.median_us),
            "Ours, modelled µs": tables.time(each.ours.sustained_us),
            "Speed over the vendor's": str(each.speedup),
        }
        for each in shown or comparisons
    ]
    return tables.with_caveat(rows, (it.vendor.chip for it in comparisons), summary(comparisons))

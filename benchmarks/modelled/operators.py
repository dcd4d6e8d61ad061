"""Models a case, judges it against its target and tabulates the outcomes."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from tabulate import tabulate
from torch.autograd import profiler_legacy  # The newer profiler logs every start and stop.

from ascend_kernels import _backend
from ascend_kernels.simulator._report import bound_by, floor_us
from ascend_kernels.simulator._run import Run
from ascend_kernels.simulator._session import Session

from . import vendor
from .cases import DTYPES, Case
from .jobs import Job


@dataclass(frozen=True)
class Outcome:
    case: Case
    run: Run
    copied: bool  # PyTorch copied a tensor for us, which takes time that is not modelled.
    floor_us: float
    vendor_us: float | None
    tenth_us: float | None  # Our time for a tenth of the elements.

    @property
    def time_us(self) -> float:
        return _total_us(self.run)

    @property
    def speedup(self) -> float | None:
        return None if self.vendor_us is None else self.vendor_us / self.time_us

    @property
    def growth(self) -> float | None:
        return None if self.tenth_us is None else self.time_us / self.tenth_us

    def checks(self) -> dict[str, bool]:
        """Each target that could be judged, and whether it is met."""
        target, checks = self.case.target, {}
        if target.speedup and self.speedup:
            checks[f"{target.speedup:g}x vendor"] = self.speedup >= target.speedup
        if target.floor_ratio:
            limit_us = target.floor_ratio * self.floor_us
            checks[f"{target.floor_ratio:g}x floor"] = self.time_us <= limit_us
        if target.time_us:
            checks[f"{target.time_us:g} µs"] = self.time_us <= target.time_us
        if target.growth and self.growth:
            checks[f"{target.growth:g}x growth"] = self.growth <= target.growth
        if self.copied:
            checks["no copy"] = False
        return checks

    @property
    def missed(self) -> bool:
        return not all(self.checks().values())


def _total_us(run: Run) -> float:
    return sum(launch.time_us for launch in run.launches)


def _run_ours(job: Job) -> tuple[Run, bool]:
    session = Session(job.chip, timing_only=True)
    profile = profiler_legacy.profile(record_shapes=True)  # type: ignore[no-untyped-call]
    with (
        _backend._choose(_backend._Choice("simulator", session)),
        profile,
        warnings.catch_warnings(),
    ):
        warnings.filterwarnings("error", "ascend_kernels: .* torch formula")
        job.ours()
    # The generator's state is two numbers, and may be copied.
    copied = any(
        event.name == "aten::copy_" and torch.Size(event.input_shapes[0]).numel() > 2
        for event in profile.function_events or ()
    )
    return session.run, copied


def model(case: Case) -> Outcome:
    job = case.operator(case.chip, DTYPES[case.dtype], case.shape)
    tenth_us = None
    if case.target.growth:
        tenth = (case.shape[0] // 10, *case.shape[1:])
        tenth_us = _total_us(_run_ours(case.operator(case.chip, DTYPES[case.dtype], tenth))[0])
    vendor_us = job.vendor().time_us if job.vendor and vendor.available() else None
    return Outcome(case, *_run_ours(job), floor_us(case.chip, job.floor_bytes), vendor_us, tenth_us)


def _figure(value: float | None, digits: int) -> str:
    return "" if value is None else f"{value:.{digits}f}"


def _row(outcome: Outcome) -> dict[str, str]:
    case = outcome.case
    longest = max(outcome.run.launches, key=lambda launch: launch.time_us)
    digits = 2 if outcome.time_us < 20 else 0
    verdicts = [
        f"{name}: {'met' if met else '**missed**'}" for name, met in outcome.checks().items()
    ]
    return {
        "Operator": case.label,
        "Type": case.dtype,
        "Chip": case.chip,
        "Shape": case.size,
        "Ours µs": _figure(outcome.time_us, digits),
        "Vendor µs": _figure(outcome.vendor_us, digits),
        "Floor µs": _figure(outcome.floor_us, digits),
        "Vendor / ours": _figure(outcome.speedup, 2),
        "Ours / floor": _figure(outcome.time_us / outcome.floor_us, 2),
        "Growth": _figure(outcome.growth, 1),
        "Vector µs": _figure(sum(each._timing.pipe_us[1] for each in outcome.run.launches), digits),
        "Bound by": bound_by(longest),
        "Targets": "; ".join(verdicts),
    }


def table(outcomes: Sequence[Outcome]) -> str:
    rows = [_row(outcome) for outcome in outcomes]
    filled = [column for column in rows[0] if any(row[column] for row in rows)]
    cells = [[row[column] for column in filled] for row in rows]
    return tabulate(cells, headers=filled, tablefmt="github", disable_numparse=True)


def tally(outcomes: Sequence[Outcome]) -> str:
    judged = [outcome for outcome in outcomes if outcome.checks()]
    if not judged:
        return "All times are modelled."
    met = sum(not outcome.missed for outcome in judged)
    return f"All times are modelled. {met} of {len(judged)} cases with a target meet it."

"""The table that printing a `Run` gives."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from tabulate import tabulate

from ascend_kernels.simulator._floor import copy_us
from ascend_kernels.simulator._launch import Copy, Launch

_COLUMNS = {
    **dict.fromkeys(("kernel", "launches", "cores"), ""),
    "sustained µs": ".2f",
    "bound by": "",
    "floor / time": ".0%",
    "UB KiB": ".1f",
    "µs alone": ".2f",
}
_CALIBRATED = ("910B", "910B3", "910B4-1", "A3")


def format_run(chip: str, launches: Sequence[Launch], copies: Sequence[Copy], total: float) -> str:
    """One row for each distinct launch or copy, with how often it ran."""
    counts: Counter[tuple[object, ...]] = Counter(
        (
            launch.kernel,
            launch.cores,
            launch.sustained_us,
            launch.bound_by,
            copy_us(chip, launch.bytes_read, launch.bytes_written) / launch.sustained_us,
            launch._ub_bytes / 1024,
            launch.time_us,
        )
        for launch in launches
    )
    counts.update(
        (f"torch {copy.operator}", None, copy.sustained_us, "memory", None, None, None)
        for copy in copies
    )
    table = tabulate(
        [(kernel, count, *rest) for (kernel, *rest), count in counts.items()],
        headers=list(_COLUMNS),
        floatfmt=list(_COLUMNS.values()),
    )
    caveat = " A small launch can be off by tens of percent."
    if chip not in _CALIBRATED:
        caveat = " This chip's model is unvalidated."
    return (
        f"Modelled on the Ascend {chip}, not measured: {total:.2f} µs in all, sustained.{caveat}\n"
        f"{table}\n"
        "The floor is a plain copy of the same bytes. "
        "Alone, a launch finds L2 empty and leaves its stores there."
    )

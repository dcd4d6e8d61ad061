"""The table that printing a `Run` gives."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING

from tabulate import tabulate

if TYPE_CHECKING:
    from ascend_kernels.simulator._run import Launch

# What memory sustains. The 310P's is its eight cores at their platform rate of 17 bytes a cycle.
_FLOOR_BYTES_PER_US = {"910B": 1.5e6, "910B3": 1.5e6, "950": 1.5e6, "310P": 0.144e6}


def floor_us(chip: str, bytes_moved: int) -> float:
    """The time in which the chip's memory can move this many bytes."""
    return bytes_moved / _FLOOR_BYTES_PER_US[chip]


def bound_by(launch: Launch) -> str:
    """The resource that was busy for longest."""
    timing = launch._timing
    scalar, vector, load, store = timing.pipe_us
    busy = {"launch": timing.launch_us, "scalar": scalar, "vector": vector}
    # A copy pipe counts its stalls as work, so it is to blame only while memory has time to spare.
    if timing.memory_us >= 0.7 * max(load, store):
        busy["memory"] = timing.memory_us
    else:
        busy |= {"load": load, "store": store}
    return max(busy, key=busy.__getitem__)


def format_launches(chip: str, launches: Sequence[Launch]) -> str:
    """One row for each distinct launch, with how often it ran."""
    counts = Counter(
        (
            launch.kernel,
            launch.cores,
            launch.time_us,
            bound_by(launch),
            floor_us(chip, launch.bytes_read + launch.bytes_written) / launch.time_us,
            launch._ub_bytes / 1024,
        )
        for launch in launches
    )
    table = tabulate(
        [(kernel, count, *rest) for (kernel, *rest), count in counts.items()],
        headers=["kernel", "launches", "cores", "µs each", "bound by", "floor / time", "UB KiB"],
        floatfmt=("", "", "", ".2f", "", ".0%", ".1f"),
    )
    total = sum(launch.time_us for launch in launches)
    return (
        f"Modelled on the Ascend {chip}, not measured: {total:.2f} µs in all.\n{table}\n"
        f"The floor is the bytes moved, at {_FLOOR_BYTES_PER_US[chip] / 1e6:g} TB/s."
    )

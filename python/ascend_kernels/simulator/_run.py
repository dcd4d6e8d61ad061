"""What a simulation recorded: one `Launch` per kernel launch, gathered in a `Run`."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from ascend_kernels.simulator._report import format_launches
from ascend_kernels.simulator._timeline import write_timeline


@dataclass(frozen=True)
class _Timing:
    """The timing model's `Result`, apart from the fields that `Launch` has itself."""

    launch_us: float
    pipe_us: Sequence[float]  # Scalar, vector, load, store.
    memory_us: float
    timeline: Iterable[tuple[int, int, float, float]]  # Core, pipe, start and duration in µs.


@dataclass(frozen=True)
class Launch:
    """One kernel launch. `time_us` is modelled, never measured."""

    kernel: str
    cores: int
    bytes_read: int
    bytes_written: int
    time_us: float
    _ub_bytes: int = field(repr=False)
    _timing: _Timing = field(repr=False)


@dataclass
class Run:
    """The launches of one simulation. Print it for a table of their modelled times."""

    chip: str
    launches: list[Launch] = field(default_factory=list)

    def __str__(self) -> str:
        return format_launches(self.chip, self.launches)

    def save_timeline(self, path: str | os.PathLike[str]) -> None:
        """Write the modelled work of each pipe as a JSON trace that ui.perfetto.dev opens."""
        write_timeline(self.chip, self.launches, path)

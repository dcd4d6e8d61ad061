"""The record of one kernel launch, and of one copy beside it."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple


class PipeTimes(NamedTuple):
    """How long each of a core's pipes was busy, in µs. A copy is busy while it waits for memory."""

    scalar: float
    vector: float
    load: float
    store: float


@dataclass(frozen=True)
class _Timing:
    """The timing model's `Result`, apart from the fields that `Launch` has itself."""

    launch_us: float
    pipe_us: tuple[float, ...]
    memory_us: float
    timeline: Iterable[tuple[int, int, float, float]]  # Core, pipe, start and duration in µs.


@dataclass(frozen=True)
class Launch:
    """One kernel launch. Its times are modelled, never measured.

    `time_us` is the launch alone, on an empty L2. `sustained_us` is what it takes in a stream of
    kernels, such as a model, where its stores must also be written back to memory, but the first
    of its inputs are in L2. So it may be longer or shorter than `time_us`.
    """

    kernel: str
    cores: int
    bytes_read: int
    bytes_written: int
    time_us: float
    _ub_bytes: int = field(repr=False)
    _timing: _Timing = field(repr=False)
    sustained_us: float = math.nan

    @property
    def pipe_us(self) -> PipeTimes:
        """The busy part of `time_us`, averaged over the cores."""
        return PipeTimes(*self._timing.pipe_us)

    @property
    def bound_by(self) -> str:
        """What is busy for longest: "launch", "memory", or the name of a pipe."""
        scalar, vector, load, store = self.pipe_us
        busy = {"launch": self._timing.launch_us, "scalar": scalar, "vector": vector}
        # A copy pipe counts its stalls as work, so it is to blame only while memory has time left.
        if self._timing.memory_us >= 0.7 * max(load, store):
            busy["memory"] = self._timing.memory_us
        else:
            busy |= {"load": load, "store": store}
        return max(busy, key=busy.__getitem__)


@dataclass(frozen=True)
class Copy:
    """A PyTorch operator that one of ours ran. Its time is that of a plain copy of its bytes."""

    operator: str
    bytes_read: int
    bytes_written: int
    sustained_us: float

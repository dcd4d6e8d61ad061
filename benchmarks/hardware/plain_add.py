"""Models a measured Add or Mul by a plain add of the same bytes on the same cores."""

from __future__ import annotations

import functools
import math
from pathlib import Path

import torch

from ascend_kernels.simulator import Kernel, compile_kernels

from .measurements import Measurement

OPERATORS = ("Add", "Mul")
FORMS = ("flags", "queues")
_BLOCK_BYTES = 32


@functools.cache
def _kernels(chip: str) -> dict[str, Kernel]:
    entries = [f"add_with_{form}<{has_y}>" for form in FORMS for has_y in (0, 1)]
    return compile_kernels(Path(__file__).with_name("add.asc"), entries, chip=chip)


def modelled_us(measured: Measurement, form: str) -> float:
    """An operand that is broadcast is left out."""
    has_y = measured.inputs == measured.outputs * 2
    blocks = math.ceil(measured.bytes_written / measured.cores / _BLOCK_BYTES)
    share = blocks * _BLOCK_BYTES // torch.float16.itemsize
    x, y, z = (torch.empty(measured.cores * share, dtype=torch.float16) for _ in range(3))
    kernel = _kernels(measured.chip)[f"add_with_{form}<{has_y:d}>"]
    run = kernel.launch(x, y, z, share, cores=measured.cores, outputs=[z], timing_only=True)
    return run.sustained_us

"""The model's times for the shapes that Huawei measured.

`modelled.csv` has those of the vendor's kernels, which this project does not build.
docs/timing-model.md says how they were run; run them again after any change to the model.
"""

from __future__ import annotations

import csv
import functools
import math
from dataclasses import dataclass
from pathlib import Path

import torch

from ascend_kernels.simulator import Kernel, compile_kernels

from .measurements import Measurement, measurements

_BLOCK_BYTES = 32
_FITTED = ("RmsNorm", "AddRmsNorm", "SwiGlu")
# These were first run when the model was fixed, so none of their shapes played a part in it.
_BLIND = (
    "DynamicQuant",
    "AscendQuantV2",
    "MoeGatingTopK",
    "RotaryPositionEmbedding",
    "InterleaveRope",
)


@dataclass(frozen=True)
class Prediction:
    measured: Measurement
    modelled_us: float

    @property
    def error(self) -> float:
        return self.modelled_us / self.measured.median_us - 1


def of_fitted_kernels() -> list[Prediction]:
    return _recorded(*_FITTED)


def of_blind_kernels() -> list[Prediction]:
    return _recorded(*_BLIND)


@functools.cache
def _recorded(*operators: str) -> list[Prediction]:
    with Path(__file__).with_name("modelled.csv").open(encoding="utf-8", newline="") as file:
        _, *lines = csv.reader(file)
    times = {(chip, operator, shape): float(us) for chip, operator, shape, us in lines}
    return [
        Prediction(each, times[each.chip, each.operator, "x".join(map(str, each.inputs[0]))])
        for each in measurements(*operators)
    ]


def of_plain_add() -> list[Prediction]:
    return [Prediction(each, _add_us(each)) for each in measurements("Add", "Mul")]


@functools.cache
def _adds(chip: str) -> dict[str, Kernel]:
    source = Path(__file__).with_name("add.asc")
    return compile_kernels(source, ["add<true>", "add<false>"], chip=chip)


def _add_us(measured: Measurement) -> float:
    """A float16 add of the same bytes on the same cores. A broadcast operand is left out."""
    kernel = _adds(measured.chip)[
        "add<true>" if measured.inputs == measured.outputs * 2 else "add<false>"
    ]
    blocks = math.ceil(measured.bytes_written / measured.cores / _BLOCK_BYTES)
    share = blocks * _BLOCK_BYTES // torch.float16.itemsize
    x, y, z = (torch.empty(measured.cores * share, dtype=torch.float16) for _ in range(3))
    run = kernel.launch(x, y, z, share, cores=measured.cores, outputs=[z], timing_only=True)
    return run.sustained_us

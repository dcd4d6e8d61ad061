"""Reads `timings.csv`, which has a line for each shape of one of the vendor's operators.

Its figures condense the profiler rows in Huawei's package msopmodeling 1.0.9 (MindStudio,
MulanPSL-2.0). Nearly all were taken inside models. The chip "A3?" is inferred from the clock.
"""

from __future__ import annotations

import csv
import functools
import math
from dataclasses import dataclass
from pathlib import Path

Shape = tuple[int, ...]

ELEMENT_BYTES = {"bool": 1, "i8": 1, "bf16": 2, "f32": 4, "i32": 4, "i64": 8, "dt_undefined": 0}


@dataclass(frozen=True)
class Measurement:
    chip: str
    operator: str
    dtypes: tuple[str, ...]
    inputs: tuple[Shape, ...]
    out_dtypes: tuple[str, ...]
    outputs: tuple[Shape, ...]
    cores: int
    median_us: float
    calls: int

    @property
    def bytes_read(self) -> int:
        return _bytes(self.dtypes, self.inputs)

    @property
    def bytes_written(self) -> int:
        return _bytes(self.out_dtypes, self.outputs)

    @property
    def bytes_moved(self) -> int:
        return self.bytes_read + self.bytes_written

    @property
    def is_held_out(self) -> bool:
        """In order of size, every second shape of an operator is left out of the fits."""
        return measurements(self.operator).index(self) % 2 == 1


def _bytes(dtypes: tuple[str, ...], shapes: tuple[Shape, ...]) -> int:
    pairs = zip(dtypes, shapes, strict=False)  # One row lists a shape twice, with one type.
    return sum(ELEMENT_BYTES[dtype] * math.prod(shape) for dtype, shape in pairs)


def _shapes(text: str) -> tuple[Shape, ...]:
    return tuple(tuple(int(size) for size in each.split("x") if size) for each in text.split(";"))


def _parse(line: dict[str, str]) -> Measurement:
    return Measurement(
        line["chip"].rstrip("?"),
        line["operator"],
        tuple(line["dtypes"].split(";")),
        _shapes(line["inputs"]),
        tuple(line["out_dtypes"].split(";")),
        _shapes(line["outputs"]),
        int(line["cores"]),
        float(line["median_us"]),
        int(line["count"]),
    )


@functools.cache
def measurements(*operators: str) -> tuple[Measurement, ...]:
    """Those of these operators, or of all, from the smallest to the largest."""
    with Path(__file__).with_name("timings.csv").open(encoding="utf-8", newline="") as file:
        every = [_parse(line) for line in csv.DictReader(file)]
    chosen = (each for each in every if not operators or each.operator in operators)
    return tuple(sorted(chosen, key=lambda each: each.bytes_moved))

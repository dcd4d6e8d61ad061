"""What is benchmarked, and the target of each case."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import torch

from . import jobs
from .jobs import Job, Shape

Operator = Callable[[str, torch.dtype, Shape], Job]

DTYPES = {"f32": torch.float32, "f16": torch.float16, "bf16": torch.bfloat16}


@dataclass(frozen=True)
class Target:
    speedup: float | None = None  # Over the vendor's kernel, at least.
    floor_ratio: float | None = None  # The rest are upper limits.
    time_us: float | None = None
    growth: float | None = None  # In time, from a tenth of the first axis.


@dataclass(frozen=True)
class Case:
    section: str
    label: str
    operator: Operator
    chip: str
    dtype: str
    shape: Shape
    target: Target
    listed: bool = True  # If not, the documentation lists it only when it misses its target.

    @property
    def size(self) -> str:
        return "x".join(map(str, self.shape))

    @property
    def name(self) -> str:
        return f"{self.section} {self.label} {self.dtype} {self.chip} {self.size}"


_MATRIX = (16384, 4096)
_HEADS = (4, 32, 4096, 128)
_NO_SLOWER = Target(speedup=1.0)

_GEGLU_GRAD_TANH = partial(jobs.geglu_grad, approximate="tanh")
_ROTARY: dict[str, Operator] = {
    "rotary_mul": jobs.rotary,
    "rotary_mul, transposed": partial(jobs.rotary, transposed=True),
    "rotary_mul, interleave": partial(jobs.rotary, mode="interleave"),
    "rotary_mul, f32 tables": partial(jobs.rotary, table_dtype=torch.float32),
    "rotary_mul dx": partial(jobs.rotary, backward=True),
    "rotary_mul dx, transposed": partial(jobs.rotary, backward=True, transposed=True),
    "rotary_mul dx, interleave": partial(jobs.rotary, backward=True, mode="interleave"),
}
_PLAIN: dict[str, Operator] = {
    "geglu_grad": jobs.geglu_grad,
    "geglu": jobs.geglu,
    "erf": jobs.erf,
    "rotary_mul": jobs.rotary,
    "add_relu": jobs.add_relu,
    "exponential_": jobs.exponential,
}


def _large(dtype: str) -> Iterator[Case]:
    def case(label: str, operator: Operator, target: Target, chip: str = "910B") -> Case:
        shape = _HEADS if label in _ROTARY else _MATRIX
        return Case("large", label, operator, chip, dtype, shape, target)

    wide = dtype == "f32"
    floor = 1.15 if wide else 1.5
    yield case("geglu_grad", jobs.geglu_grad, Target(1.15 if wide else 1.4, floor))
    yield case("geglu_grad, tanh", _GEGLU_GRAD_TANH, Target(None, floor))
    yield case("geglu_grad, gelu given", partial(jobs.geglu_grad, saved=True), Target(1.0, floor))
    for label, forward in (("geglu", jobs.geglu), ("gelu_mul", jobs.gelu_mul)):
        yield case(label, forward, Target(None, floor))
        yield case(f"{label}, tanh", partial(forward, approximate="tanh"), Target(None, floor))
    yield case("erf", jobs.erf, Target(1.0 if wide else 1.5, floor))
    for label, operator in _ROTARY.items():
        if not (wide and label.endswith("tables")):
            yield case(label, operator, Target(None, 1.15))
    yield case("add_relu", jobs.add_relu, Target(None, 1.15))
    yield case("add_relu", jobs.add_relu, Target(1.0, 1.15), "950")
    yield case("add_relu_", partial(jobs.add_relu, in_place=True), Target(1.0, 1.15), "950")
    yield case("exponential_", jobs.exponential, Target(4.0, None, 2500))


def _beside_the_vendor(section: str, dtype: str, shapes: dict[str, list[Shape]]) -> Iterator[Case]:
    for label, sizes in shapes.items():
        chip = "950" if label == "add_relu" else "910B"
        # The vendor's AddRelu has no bfloat16.
        listed = dtype == ("f16" if label == "add_relu" else "bf16")
        for shape in sizes:
            yield Case(section, label, _PLAIN[label], chip, dtype, shape, _NO_SLOWER, listed)


def _decode(dtype: str) -> Iterator[Case]:
    tokens: list[Shape] = [(1, 4096), (1, 14336), (8, 4096), (8, 14336), (64, 14336)]
    shapes = dict.fromkeys(("geglu_grad", "geglu", "erf", "add_relu"), tokens)
    shapes["rotary_mul"] = [(1, 32, 1, 128), (64, 32, 1, 128)]
    shapes["exponential_"] = [(1, 32000), (1, 151936), (32, 151936)]
    return _beside_the_vendor("decode", dtype, shapes)


def _unaligned(dtype: str) -> Iterator[Case]:
    rows: list[Shape] = [(167772, 100), (16760, 1001), (4097, 4095), (1531, 10957)]
    shapes = dict.fromkeys(("geglu_grad", "geglu"), rows)
    shapes |= dict.fromkeys(("erf", "add_relu", "exponential_"), rows[2:3])
    shapes["rotary_mul"] = [(2, 32, 4096, 72), (2, 32, 4096, 20)]
    return _beside_the_vendor("unaligned", dtype, shapes)


def _short_rows(dtype: str) -> Iterator[Case]:
    for width in range(1, 33):
        shape, listed = (2**22 // width, width), width in (1, 3, 8, 17, 32)
        yield Case("short", "geglu_grad", jobs.geglu_grad, "910B", dtype, shape, _NO_SLOWER, listed)


def _scaling(dtype: str) -> Iterator[Case]:
    for label, operator in _PLAIN.items():
        for tens in (1, 10):
            shape = (10 * tens, 16, 512, 128) if label == "rotary_mul" else (2560 * tens, 4096)
            target, listed = Target(growth=10), dtype == "bf16"
            yield Case("scaling", label, operator, "910B", dtype, shape, target, listed)


def _other_chips(dtype: str) -> Iterator[Case]:
    for chip in ("950", "910B3", "310P"):
        for label, operator in _PLAIN.items():
            rotary = label == "rotary_mul"
            if chip != "310P" or (rotary and dtype != "bf16"):
                shape = _HEADS if rotary else _MATRIX
                yield Case("chips", label, operator, chip, dtype, shape, Target(), dtype != "f16")


def _by_operator(section: Callable[[str], Iterator[Case]]) -> list[Case]:
    cases = [case for dtype in DTYPES for case in section(dtype)]
    # Every operator has a float16 case, so those give the order.
    order = [(case.label, case.chip) for case in section("f16")]
    return sorted(cases, key=lambda case: order.index((case.label, case.chip)))


CASES = [
    case
    for section in (_large, _decode, _unaligned, _short_rows, _scaling, _other_chips)
    for case in _by_operator(section)
]

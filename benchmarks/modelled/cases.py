"""What is benchmarked: the workloads of every operator's record, at the sizes of each section."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import torch

from ascend_kernels.testing import Arguments, Record, Workload, randn, records

from .vendor import peers, recorded

DTYPES = {"f32": torch.float32, "f16": torch.float16, "bf16": torch.bfloat16}
# Those that pick tokens have shapes and peers of their own, in benchmarks/sampling.py.
SAMPLERS = [name for name, record in records().items() if record.random and not record.writes]


@dataclass(frozen=True)
class Target:
    """What tests/timing holds a case to. Its bounds do not widen with the model's error."""

    speedup: float = 0.95  # Over the vendor's kernel, at least.
    floor_ratio: float | None = None  # At most.
    bytes_ratio: float | None = None  # Over the time of its bytes at 1.5 TB/s, at most.


@dataclass(frozen=True)
class Case:
    section: str
    record: Record
    workload: Workload
    chip: str
    dtype: str
    size: tuple[int, int]  # Rows and columns, which the workload turns into its own shapes.
    target: Target = Target()
    listed: bool = True  # Whether the manual may show it.
    backward: bool = False

    @property
    def label(self) -> str:
        return self.record.title(self.workload) + (" backward" if self.backward else "")

    @property
    def name(self) -> str:
        return f"{self.section} {self.label} {self.dtype} {self.chip} {self.size[0]}x{self.size[1]}"

    def arguments(self) -> Arguments:
        """Their memory is never touched, unless the operator's time depends on its values."""
        dtype = DTYPES[self.dtype]
        if not self.record.depends_on_values:
            return self.workload.arguments(lambda *n: torch.empty(n, dtype=dtype), *self.size)
        torch.manual_seed(0)
        return self.workload.arguments(lambda *n: randn(n, dtype), *self.size)


LARGE = (16384, 4096)
_MEDIUM = (1024, 4096)  # For awkward layouts, and wherever the simulator has to compute.


def _large_size(record: Record) -> tuple[int, int]:
    return _MEDIUM if record.depends_on_values else LARGE


def _large(record: Record) -> Iterator[Case]:
    for workload in (each for each in record.workloads if not each.awkward):
        for chip in dict.fromkeys(("910B", peers.chip_of(record))):
            for dtype in DTYPES:
                narrow = dtype != "f32"
                speedup = workload.vendor_speedups[narrow] or Target.speedup
                target = Target(speedup, None if record.random else workload.floor_ratios[narrow])
                yield Case("large", record, workload, chip, dtype, _large_size(record), target)


def _sweeps(section: str, record: Record) -> Iterator[Case]:
    chip = peers.chip_of(record)
    for workload in record.workloads:
        for sweep in (each for each in workload.sweeps if each.section == section):
            target = Target(floor_ratio=sweep.floor_ratio, bytes_ratio=sweep.bytes_ratio)
            shown = sweep.sizes if sweep.listed is None else sweep.listed
            for dtype, size in itertools.product(sweep.dtypes, sweep.sizes):
                listed = size in shown
                yield Case(
                    section, record, workload, chip, dtype, size, target, listed, sweep.backward
                )


def narrow_dtype(chip: str) -> str:
    # The vendor's kernel for the 950 has no bfloat16, and neither has the 310P.
    return "f16" if chip in ("950", "310P") else "bf16"


def _at_sizes(section: str, record: Record, sizes: Sequence[tuple[int, int]]) -> Iterator[Case]:
    for dtype in DTYPES if record.name in peers.PEERS else ["bf16"]:
        for size in sizes:
            yield Case(section, record, record.workloads[0], peers.chip_of(record), dtype, size)


def _few_rows(record: Record) -> Iterator[Case]:
    target = Target(speedup=1)
    for dtype, width in recorded.cases(record.name):
        for rows in recorded.FEW_ROWS:
            yield Case("decode", record, record.workloads[0], "910B", dtype, (rows, width), target)


def _decode(record: Record) -> Iterator[Case]:
    sizes = list(itertools.product((1, 8, 64), (4096, 14336)))
    if record.random:
        sizes = [(1, 151936), (1, 32000), (8, 32000), (8, 151936), (32, 151936)]
    if recorded.cases(record.name):
        yield from _few_rows(record)
    elif record.public or record.name in peers.PEERS:
        yield from _at_sizes("decode", record, sizes)


def _unaligned(record: Record) -> Iterator[Case]:
    sizes = [(4097, 4095), (167772, 100), (16760, 1001), (1531, 10957)]
    if record.name in peers.PEERS:
        yield from _at_sizes("unaligned", record, sizes[: 1 if record.random else 4])


def _awkward(record: Record) -> Iterator[Case]:
    for workload in record.workloads:
        if workload.awkward:
            yield Case("awkward", record, workload, "910B", "bf16", _MEDIUM)


def _other_chips(record: Record) -> Iterator[Case]:
    for chip in ("910B3", "910B4-1", "950", "310P"):
        if record.public and (chip != "310P" or record.on_310p):
            dtype, size = narrow_dtype(chip), _large_size(record)
            yield Case("chips", record, record.workloads[0], chip, dtype, size)


def cases_of(chosen: Sequence[Record]) -> list[Case]:
    layers, short = partial(_sweeps, "layers"), partial(_sweeps, "short")
    sections = _large, layers, _decode, _unaligned, short, _awkward, _other_chips
    return [case for section in sections for record in chosen for case in section(record)]


CASES = cases_of([r for r in records().values() if r.workloads and r.name not in SAMPLERS])

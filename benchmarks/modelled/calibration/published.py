"""Huawei's published timings, in µs.

They are from the READMEs of cann/asc-devkit 9.1, under examples/01_simd_cpp_api/05_best_practices;
the empty kernel's are from simd_simt_grid_dim_config, under examples/05_simd_simt_hybrid. The
rows on queues are from cann/cann-samples (vector_function and rms_norm_quant_story), and so are
the axpy and the column sums (simd_vf_story), which come from Huawei's cycle-level simulator.

Some rows differ from their originals. The 950's Add with two buffers has tiles of 21,120, not
21,760, to stay out of the UB that the simulator reserves. Its re-layout is a `Copy` here and a
register loop there. Unrolling is invisible to the model, so those rows repeat their plain twins.
The GELU beside a matmul runs without the matmul, and only its vector time is compared. A lone
GELU on the 910B is left out, since its source is not given. If that is the kernel of 8 calls, its
published vector time of 236.5 µs is 30% above the model's.
"""

from __future__ import annotations

from dataclasses import dataclass

from . import workloads as w
from .workloads_950 import gelu, norm, scope


@dataclass(frozen=True)
class Row:
    chip: str
    cores: int
    kernel: str
    workload: w.Workload
    task: float | None
    vector: float | None = None
    load: float | None = None
    store: float | None = None
    scalar: float | None = None
    fitted: bool = True  # Whether any constant or rule was chosen to suit it.
    aim: float = 0.10  # For the error of its task and vector times.

    @property
    def name(self) -> str:
        return f"{self.chip} x{self.cores}: {self.kernel}"


_LOOSER_AIM = 0.15  # For the 950's kernels with reductions or little data.
_TICK_US = 0.02
# The scalar loop is run on this share of the rows, and its published time divided to match.
_SCALAR_SHARE = 128
_SCALAR_ADD = w.add(4096, 1, entry="scalar_add", rows=w.SIDE // _SCALAR_SHARE)
_CLEAR_OF_CONFLICTS = (0, 65536, 32512, 98048, 131072, 163584)


def _loop(kernel: str, workload: w.Workload, ticks: int, *, fitted: bool) -> Row:
    # These come to whole cycles at 1.8 GHz, which is the 910B3's clock.
    return Row("910B3", 1, f"Add loop, {kernel}", workload, None, ticks * _TICK_US, fitted=fitted)


def _scope(kernel: str, workload: w.Workload, cycles: int) -> Row:
    return Row("950", 1, kernel, workload, None, cycles / 1650, aim=_LOOSER_AIM)


def _gelu(kernel: str, workload: w.Workload, task: float, vector: float) -> Row:
    return Row("950", 1, f"GELU on queues, {kernel}", workload, task, vector, aim=_LOOSER_AIM)


def _norm(cores: int, kernel: str, workload: w.Workload, task: float, *shares: float) -> Row:
    vector, load, scalar = (task * share for share in shares)
    name = f"RMSNorm on queues, {kernel}"
    return Row("950", cores, name, workload, task, vector, load, scalar=scalar, aim=_LOOSER_AIM)


# fmt: off
ROWS = [
    Row("910B", 1, "scalar add, 1/128 of it", _SCALAR_ADD, 1239689.1 / _SCALAR_SHARE),
    Row("910B", 1, "Add, tile 4096", w.add(4096, 1), 6909.6, 761.65, 6208.8, 2613.2, 231.2),
    Row("910B", 48, "Add, tile 4096", w.add(4096, 1), 306.58, 15.885, 215.5, 54.3, 8.219),
    Row("910B", 48, "Add, tile 16384", w.add(16384, 1), 268.5, 12.845, 184.4, 57.4, 2.833),
    Row("910B", 48, "Add, two buffers", w.add(16384, 2), 264.02, 12.846, 250.5, 85.0, 2.796),
    Row("910B", 48, "Add, two buffers, past L2", w.add(16384, 2, bypass=True),
        187.68, 12.846, 176.0, 160.3, 4.479, fitted=False),
    Row("910B", 48, "Add, two buffers, past L2, no bank conflict",
        w.add(16256, 2, bypass=True, addresses=_CLEAR_OF_CONFLICTS),
        184.52, 6.954, 171.6, 121.4, 3.424),
    Row("910B", 48, "GELU in 8 calls, beside a matmul", w.gelu("gelu", 16384, 1),
        None, 174.327, fitted=False),
    Row("910B", 48, "read, 1 burst of 128 B", w.read(1, 64), 564.84, load=548.2),
    Row("910B", 48, "read, 64 bursts of 128 B", w.read(64, 64), 233.54, load=220.8),
    Row("910B", 48, "read, 64 bursts of 2 KiB", w.read(64, 1024), 215.82, load=202.7),
    Row("910B", 48, "read, unaligned rows", w.read(64, 1024, columns=12287), 275.3, load=259.0),
    Row("910B", 48, "read four times", w.read(64, 1024, passes=4), 828.06),
    Row("910B", 48, "read four times by quarters", w.read(64, 1024, bands=4, passes=4), 365.74),
    Row("910B", 48, "all read the same, in step", w.read_shared(staggered=False),
        539.42, load=474.7),
    Row("910B", 48, "all read the same, staggered", w.read_shared(staggered=True),
        328.88, load=307.4),
    Row("910B", 48, "re-layout, stride 144", w.relayout(144), 151.42, 47.79, 113.9, 76.8, 6.586),
    Row("910B", 48, "re-layout, stride 145", w.relayout(145),
        144.0, 7.133, 115.4, 76.5, 7.76, fitted=False),

    _loop("no conflict", w.add_loop(0, 0x10100, 0x20000), 2390, fitted=True),
    _loop("sources in one bank", w.add_loop(0, 0x4000, 0x10000), 4167, fitted=True),
    _loop("sources in one group", w.add_loop(0, 0x10000, 0x14100), 4167, fitted=True),
    _loop("result in a source's bank", w.add_loop(0, 0x10100, 0x4000), 2389, fitted=True),
    _loop("result one block further", w.add_loop(0, 0x10100, 0x4020), 3751, fitted=True),
    _loop("in place", w.add_loop(0, 0x10100, 0x10100), 2390, fitted=True),
    _loop("broadcast, next block", w.add_loop(0, 0x10100, 0x10100, (0, 1)), 3584, fitted=False),
    _loop("broadcast, eighth block", w.add_loop(0, 0x10100, 0x10100, (0, 8)), 2389, fitted=False),

    Row("950", 1, "empty", w.empty(), 1.455),
    Row("950", 32, "empty", w.empty(), 1.589),
    Row("950", 64, "empty", w.empty(), 2.160),
    Row("950", 128, "empty", w.empty(), 3.373),
    Row("950", 1024, "empty", w.empty(), 15.996),
    Row("950", 1, "scalar add, 1/128 of it", _SCALAR_ADD, 1228475.4 / _SCALAR_SHARE),
    Row("950", 1, "Add, tile 4096", w.add(4096, 1), 8924.0, 943.36),
    Row("950", 64, "Add, tile 4096", w.add(4096, 1), 310.49, 15.465),
    Row("950", 64, "Add, tile 21760", w.add(21760, 1), 251.68, 11.121, fitted=False),
    Row("950", 64, "Add, two buffers", w.add(21120, 2), 247.67, 10.976),
    Row("950", 64, "Add, two buffers, past L2", w.add(21120, 2, bypass=True), 182.04, 10.997),
    Row("950", 64, "GELU in 8 calls", w.gelu("gelu"), 351.53, 147.9, 320.3, 303.6, 9.513),
    Row("950", 64, "GELU in one loop", w.gelu(w.REGISTER_GELU), 348.87, 66.277, 320.5, 314.5, 3.03),
    Row("950", 64, "GELU in one loop, unrolled", w.gelu(w.REGISTER_GELU),
        344.44, 63.655, 315.5, 306.1, 4.757, fitted=False),
    Row("950", 64, "13 operations in one loop", w.gelu(w.LONG_LOOP),
        324.86, 125.2, 292.8, 280.0, 3.187),
    Row("950", 64, "13 operations, half the lanes", w.gelu(w.LONG_LOOP_HALF_LANES),
        334.44, 244.3, 275.7, 252.3, 3.108, fitted=False),
    Row("950", 64, "13 operations in two loops", w.gelu(w.TWO_LOOPS),
        324.04, 97.184, 292.7, 279.2, 3.21),
    Row("950", 64, "13 operations in two loops, unrolled", w.gelu(w.TWO_LOOPS),
        324.75, 94.339, 288.1, 279.1, 4.932, fitted=False),
    Row("950", 64, "read, 1 burst of 128 B", w.read(1, 64), 884.06, load=881.1),
    Row("950", 64, "read, 64 bursts of 128 B", w.read(64, 64), 208.64, load=206.0),
    Row("950", 64, "read, 64 bursts of 2 KiB", w.read(64, 1024), 188.52, load=185.7),
    Row("950", 64, "read, unaligned rows", w.read(64, 1024, columns=12287), 192.07, load=189.2),
    Row("950", 64, "read four times", w.read(64, 1024, passes=4), 741.58, fitted=False),
    Row("950", 64, "read four times by quarters", w.read(64, 1024, bands=4, passes=4),
        354.95, fitted=False),
    Row("950", 64, "all read the same, in step", w.read_shared(staggered=False),
        342.29, load=339.4),
    Row("950", 64, "all read the same, staggered", w.read_shared(staggered=True),
        335.64, load=333.1),
    Row("950", 64, "re-layout, stride 144", w.relayout(144), 141.69, 45.25, 134.9, 104.6, 2.638),
    Row("950", 64, "re-layout, stride 145", w.relayout(145), 140.4, 9.14, 135.1, 116.9, 2.765),

    _gelu("8 calls and barriers", gelu(in_registers=False), 69.2, 67.4),
    _gelu("one loop", gelu(in_registers=True), 25.3, 23.7),
    _norm(1, "calls, weights reloaded", norm("kReloadingWeights"), 7693, .672, .299, .143),
    _norm(1, "calls", norm("kCalls"), 6790, .690, .278, .134),
    _norm(64, "calls", norm("kCalls"), 113.6, .658, .290, .147),
    _norm(64, "registers", norm("kRegisters"), 84.1, .545, .415, .124),
    _norm(64, "two buffers", norm("kRegisters", buffers=2), 54.3, .869, .792, .200),
    _norm(64, "four rows a tile", norm("kRegisters", rows_per_tile=4, buffers=2),
        49.0, .829, .738, .094),

    _scope("axpy", scope("axpy", 305), 625),
    _scope("column sums", scope("column_sums", 78, 4), 757),
    _scope("softmax in 7 calls a row", scope("softmax_in_calls"), 44113),
    _scope("softmax, masked", scope("softmax<true, 1>", 2), 3413),
    _scope("softmax, masked, two rows at once", scope("softmax<true, 2>", 2), 2197),
    _scope("softmax", scope("softmax<false, 1>", 2), 3424),
    _scope("softmax, two rows at once", scope("softmax<false, 2>", 2), 1785),
]
# fmt: on

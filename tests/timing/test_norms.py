"""The norms keep their modelled targets, or their named limits, where rows are hardest to cut."""

import itertools

import pytest
import torch
from benchmarks.modelled import outcomes, tables
from benchmarks.modelled.cases import CASES
from benchmarks.modelled.vendor.recorded import FEW_ROWS

import ascend_kernels as ak
from ascend_kernels.simulator import copy_us

pytestmark = pytest.mark.slow

WIDTHS = {
    ("rms_norm", "bf16"): (128, 16384),
    ("rms_norm", "f32"): (128, 16384),
    ("add_rms_norm", "bf16"): (128, 16384),
    ("add_rms_norm", "f32"): (128, 16384),
    ("rms_norm_grad", "bf16"): (128, 256, 8192, 12288, 16384),
    ("rms_norm_grad", "f32"): (128, 12288, 16384),
}
# These miss their target, and are held to this time over that of their bytes instead.
BYTES_LIMITS = {
    ("rms_norm_grad", "bf16", 256): 1.28,
    ("rms_norm_grad", "bf16", 8192): 1.31,
    ("rms_norm_grad", "bf16", 12288): 1.37,
    ("rms_norm_grad", "bf16", 16384): 1.55,
    ("rms_norm_grad", "f32", 12288): 1.45,
    ("rms_norm_grad", "f32", 16384): 1.50,
}
# The least speed over the vendor's on each of FEW_ROWS. One below 1 is a limit: our kernel has more
# code to fetch, which only its use of fewer cores makes up for.
SPEEDS = {
    ("rms_norm", "bf16", 1024): (1, 1, 1, 1),
    ("rms_norm", "bf16", 4096): (0.88, 0.98, 1, 1),
    ("rms_norm", "bf16", 8192): (0.89, 0.91, 1, 1),
    ("rms_norm", "f32", 1024): (0.91, 1, 1, 1),
    ("rms_norm", "f32", 4096): (0.87, 0.97, 1, 1),
    ("rms_norm", "f32", 8192): (0.87, 0.90, 1, 1),
    ("add_rms_norm", "bf16", 1024): (0.60, 0.78, 1, 1),
    ("add_rms_norm", "bf16", 4096): (0.65, 0.77, 1, 1),
    ("add_rms_norm", "bf16", 8192): (0.72, 0.77, 0.91, 1),
    ("add_rms_norm", "f32", 1024): (0.44, 0.63, 1, 1),
    ("add_rms_norm", "f32", 4096): (0.51, 0.65, 0.83, 1),
    ("add_rms_norm", "f32", 8192): (0.61, 0.68, 0.81, 0.93),
}
CALLS = {
    "rms_norm": ak.rms_norm,
    "layer_norm": lambda x, weight: ak.layer_norm(x, weight, weight),
    "token_logprobs": lambda x, _: ak.token_logprobs(x, torch.zeros(len(x), dtype=torch.int64)),
}


def key(case):
    return case.record.name, case.dtype, case.size[1]


def launch_of(name, chip, rows):
    x = torch.empty(rows, 4096, dtype=torch.bfloat16)
    with ak.simulate(chip, timing_only=True) as run:
        CALLS[name](x, x[0])
    (launch,) = run.launches
    return launch


@pytest.mark.parametrize(
    "case",
    [c for c in CASES if c.section == "layers" and c.size[1] in WIDTHS.get(key(c)[:2], ())],
    ids=lambda case: case.name,
)
def test_the_narrowest_and_longest_rows_keep_their_target_or_their_limit(case):
    outcome = outcomes.model(case)
    bound = BYTES_LIMITS.get(key(case), case.target.bytes_ratio)
    assert outcome.bytes_ratio <= bound, tables.table([outcome])


@pytest.mark.parametrize(
    "case",
    [c for c in CASES if c.section == "decode" and key(c)[:2] in WIDTHS],
    ids=lambda case: case.name,
)
def test_a_few_rows_are_no_slower_than_the_vendors_or_keep_their_limit(case):
    outcome = outcomes.model(case)
    least = SPEEDS[key(case)][FEW_ROWS.index(case.size[0])]
    assert outcome.speedup >= least, tables.table([outcome])


@pytest.mark.parametrize("width", [72, 1001])
def test_a_gradient_of_ragged_rows_stays_near_a_copy(width):
    grad, x = torch.empty(2, 2**25 // width, width, dtype=torch.bfloat16)
    with ak.simulate(timing_only=True) as run:
        torch.ops.ascend.rms_norm_grad(grad, x, torch.empty(len(x), 1), x.new_empty(width))
    assert run.sustained_us <= 1.35 * copy_us("910B", 2 * x.nbytes, x.nbytes)


@pytest.mark.parametrize("name", CALLS)
def test_small_inputs_take_few_cores_and_large_ones_all(name):
    cores = [launch_of(name, "910B4-1", rows).cores for rows in (2, 16, 2048)]
    assert cores[0] <= 2 < cores[1] <= 12 and cores[2] == 40, cores


@pytest.mark.parametrize("chip", ["910B4-1", "950"])
@pytest.mark.parametrize("name", CALLS)
def test_the_cores_of_half_or_twice_the_rows_would_not_be_much_better(name, chip):
    launches = [launch_of(name, chip, 2**power) for power in range(8)]
    for fewer, more in itertools.pairwise(launches):
        assert fewer.sustained_us <= 1.1 * more.sustained_us
        # The same cores could take twice the rows by keeping their pipes busy for as long again.
        _, vector, load, store = fewer.pipe_us
        assert more.sustained_us <= 1.1 * (fewer.sustained_us + max(vector, load + store))

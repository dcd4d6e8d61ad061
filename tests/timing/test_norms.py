"""The norms keep their modelled targets where their rows are hardest to cut."""

import pytest
import torch
from benchmarks.modelled import outcomes, tables
from benchmarks.modelled.cases import CASES

from ascend_kernels import simulate
from ascend_kernels.simulator import copy_us

pytestmark = pytest.mark.slow

WIDTHS = {"rms_norm": (128, 16384), "add_rms_norm": (128, 16384), "rms_norm_grad": (128, 256, 8192)}


@pytest.mark.parametrize(
    "case",
    [c for c in CASES if c.section == "layers" and c.size[1] in WIDTHS.get(c.record.name, ())],
    ids=lambda case: case.name,
)
def test_narrow_and_long_rows_take_little_more_than_their_bytes(case):
    outcome = outcomes.model(case)
    assert outcome.bytes_ratio <= case.target.bytes_ratio, tables.table([outcome])


@pytest.mark.parametrize(
    "case",
    [c for c in CASES if c.section == "decode" and c.record.name in WIDTHS and c.dtype == "bf16"],
    ids=lambda case: case.name,
)
def test_a_few_rows_are_no_slower_than_the_vendors(case):
    outcome = outcomes.model(case)
    assert outcome.speedup >= 1, tables.table([outcome])


@pytest.mark.parametrize(
    ("dtype", "width"),
    [(torch.bfloat16, 72), (torch.bfloat16, 1001), (torch.float32, 12288), (torch.float32, 16384)],
    ids=str,
)
def test_a_gradient_of_ragged_or_overlong_rows_stays_near_a_copy(dtype, width):
    grad, x = torch.empty(2, 2**25 // width, width, dtype=dtype)
    with simulate(timing_only=True) as run:
        torch.ops.ascend.rms_norm_grad(grad, x, torch.empty(len(x), 1), x.new_empty(width))
    assert run.sustained_us <= 1.35 * copy_us("910B", 2 * x.nbytes, x.nbytes)

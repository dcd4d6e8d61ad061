"""Our kernels keep their modelled targets on large tensors, and the benchmark notices a miss."""

from dataclasses import replace

import pytest
import torch
from benchmarks.modelled import operators
from benchmarks.modelled.cases import CASES, Target
from benchmarks.modelled.jobs import Job

import ascend_kernels

pytestmark = pytest.mark.slow

# The vendor's exponential takes seconds to model, and its type hardly matters.
LARGE = [
    case
    for case in CASES
    if case.section == "large" and (case.label != "exponential_" or case.dtype == "f32")
]


@pytest.mark.parametrize("case", LARGE, ids=lambda case: case.name)
def test_target_is_met(case):
    outcome = operators.model(case)
    assert outcome.checks()
    assert not outcome.missed, operators.table([outcome])


def test_an_impossible_target_is_reported_as_missed():
    case = replace(LARGE[0], shape=(80, 4096), target=Target(floor_ratio=0.1, time_us=1, growth=1))
    outcome = operators.model(case)
    assert outcome.missed
    assert operators.table([outcome]).count("**missed**") == 3


def test_a_copy_made_for_the_kernel_is_not_passed_off_as_free():
    def scattered(chip, dtype, shape):
        x = torch.empty(shape, dtype=dtype)[(slice(None, None, 2),) * len(shape)]
        return Job(chip, lambda: ascend_kernels.erf(x), 2 * x.nbytes)

    case = replace(LARGE[0], operator=scattered, shape=(3,) * 10, target=Target())
    assert operators.model(case).checks() == {"no copy": False}

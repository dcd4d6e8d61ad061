"""Sustained time is what further work costs once L2 is full, and no kernel beats a plain copy."""

import pytest
import torch
from pytest import approx

import ascend_kernels
from ascend_kernels.simulator import copy_us

pytestmark = pytest.mark.slow

CALLS = {
    "add_relu": lambda x: ascend_kernels.add_relu(x, torch.empty_like(x)),
    "add_relu_": lambda x: ascend_kernels.add_relu_(x, torch.empty_like(x)),
    "geglu": ascend_kernels.geglu,
    "erf": ascend_kernels.erf,
}


def launch(chip, name, dtype, mebibytes):
    with ascend_kernels.simulate(chip, timing_only=True) as run:
        CALLS[name](torch.empty(mebibytes * 128 // dtype.itemsize, 8192, dtype=dtype))
    (only,) = run.launches
    return only


@pytest.mark.parametrize(
    ("chip", "dtype", "name"),
    [
        *[("910B", dtype, name) for dtype in (torch.float32, torch.float16) for name in CALLS],
        # The model knows no operator, so another chip needs only light work and heavy work.
        ("910B4", torch.float32, "add_relu"),
        ("910B4", torch.float16, "erf"),
        ("950", torch.float32, "add_relu_"),
        ("950", torch.float16, "geglu"),
    ],
    ids=str,
)
def test_sustained_time_is_the_cost_of_further_rows(chip, dtype, name):
    once, twice = (launch(chip, name, dtype, size) for size in (320, 640))
    assert once.sustained_us == approx(twice.time_us - once.time_us, rel=0.03)
    assert once.sustained_us >= 0.99 * copy_us(chip, once.bytes_read, once.bytes_written)


def test_a_launch_that_fits_in_l2_pays_for_its_stores_at_the_same_rate():
    small, large = (launch("910B", "add_relu", torch.float32, size) for size in (32, 640))
    assert small.sustained_us == approx(large.sustained_us / 20, rel=0.07)
    assert small.time_us < 0.75 * small.sustained_us


def test_write_back_hides_behind_vector_work():
    with ascend_kernels.simulate(timing_only=True) as run:
        ascend_kernels.exponential_(torch.empty(2**22))
    assert run.sustained_us == approx(run.launches[0].time_us, rel=0.01)


def test_a_plain_copy_takes_its_bytes_at_the_published_rate_and_a_launch():
    assert copy_us("910B", 2**30, 0) == approx(2**30 / 1.49e6, rel=0.04)
    assert copy_us("910B", 2**29, 2**29) > copy_us("910B", 2**30, 0)
    assert 1.1 <= copy_us("910B", 0, 0) < copy_us("910B", 4096, 4096) < 1.7
    with pytest.raises(ValueError, match="negative"):
        copy_us("910B", -1, 0)


def test_the_910b4_has_a_slower_clock_and_half_the_l2():
    b3, b4 = (launch(chip, "erf", torch.float32, 64) for chip in ("910B3", "910B4"))
    assert b4.cores == 40
    assert b4.pipe_us.vector == approx(b3.pipe_us.vector * 1.8 / 1.5)
    b3, b4 = (launch(chip, "add_relu", torch.float32, 140) for chip in ("910B3", "910B4"))
    assert b4.time_us > 1.1 * b3.time_us

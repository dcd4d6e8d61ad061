"""Each path through the tilings gives the right answer, and moves no more data than it should."""

import pytest
import torch

import ascend_kernels
from support import contract
from support.backends import SIM_310P, SIM_910B, SIM_950
from support.inputs import arguments, randn

WIDTHS = [torch.float32, torch.bfloat16]
CHIPS = [SIM_910B, SIM_950]


def launch_of(function, *args):
    with ascend_kernels.simulate() as run:
        function(*args)
    (launch,) = run.launches
    return launch


@pytest.mark.parametrize("dtype", WIDTHS, ids=str)
@pytest.mark.parametrize("cols", [1, 2, 3, 7, 8, 16, 17, 31, 32, 41, 100, 127])
def test_short_rows(dtype, cols):
    shape = (30_011 // cols, cols)
    backend = CHIPS[cols % 2]
    for variant in (0, 3):
        contract.check(backend, "geglu", *arguments("geglu", shape, dtype, variant))
        contract.check(backend, "geglu_grad", *arguments("geglu_grad", shape, dtype, variant))
    grad, x, *_ = arguments("geglu_grad", shape, dtype)
    contract.check(backend, "geglu_grad", grad, x, randn(shape, dtype))
    contract.check(backend, "gelu_mul_grad", grad, *x.chunk(2, -1))


@pytest.mark.parametrize("dtype", WIDTHS, ids=str)
@pytest.mark.parametrize("shape", [(700_001, 1), (6_001, 130), (37, 20_011)], ids=str)
def test_every_buffer_is_reused(dtype, shape):
    """Each core gets at least three tiles: of strips, of many rows, and of pieces of a row."""
    contract.check(SIM_910B, "geglu_grad", *arguments("geglu_grad", shape, dtype))


@pytest.mark.parametrize("cols", [1, 5, 100, 4097])
def test_packed_rows_move_once_on_every_core(cols):
    x = randn((2_000_000 // cols, 2 * cols), torch.float16)
    launch = launch_of(ascend_kernels.geglu, x)
    assert (launch.bytes_read, launch.bytes_written) == (x.nbytes, x.nbytes // 2)
    assert launch.cores > 40


@pytest.mark.parametrize("chip", ["910B", "910B4-1"])
def test_a_small_input_uses_few_cores(chip):
    x, q, k = (torch.empty((64, n, 128), dtype=torch.bfloat16) for n in (1, 4, 1))
    with ascend_kernels.simulate(chip, timing_only=True) as run:
        ascend_kernels.add_relu(x, x)
        ascend_kernels.add_relu(x, x[0])
        ascend_kernels.swiglu(x)
        ascend_kernels.rotary_qk(q[:8], k[:8], x[:8], x[:8])
    assert [launch.cores <= 3 for launch in run.launches] == [True] * 4, run


def test_a_few_megabytes_leave_cores_idle():
    """Each core that does start takes several tiles, since one each would not hold them."""
    x = torch.empty((64, 4096))
    assert 8 <= launch_of(ascend_kernels.add_relu, x, x).cores <= 20


def test_rows_of_one_element_do_not_cost_a_block_each():
    x = randn((2**20,), torch.float16)
    short, long = (launch_of(ascend_kernels.geglu, x.view(-1, n)).time_us for n in (2, 4096))
    assert short < 2 * long


@pytest.mark.parametrize("backend", [*CHIPS, SIM_310P], ids=str)
@pytest.mark.parametrize("mode", ["half", "interleave"])
@pytest.mark.parametrize(("width", "rotated"), [(2048, 2048), (9_024, 9_024), (7_008, 4_128)])
def test_rotary_rows_longer_than_a_tile(backend, mode, width, rotated):
    x, grad = (randn((3, 2, width), torch.float16) for _ in range(2))
    cos, sin = (randn((2, rotated)) for _ in range(2))
    contract.check(backend, "rotary_mul", x, cos, sin, mode)
    contract.check(backend, "rotary_mul_grad", grad, cos, sin, mode)
    contract.check(backend, "rotary_table_grad", grad, x, cos, sin, mode)


@pytest.mark.parametrize("dtype", WIDTHS, ids=str)
@pytest.mark.parametrize("mode", ["half", "interleave"])
@pytest.mark.parametrize(("width", "rotated"), [(128, 128), (72, 72), (80, 20), (6, 2)])
@pytest.mark.parametrize("heads_inner", [False, True])
def test_rotary_over_many_tiles(dtype, mode, width, rotated, heads_inner):
    positions = 30_000 // max(width, 16) + 1
    shape = (2, positions, 11, width) if heads_inner else (2, 11, positions, width)
    x, grad = (randn(shape, dtype) for _ in range(2))
    if heads_inner:
        x, grad = x.transpose(1, 2), grad.transpose(1, 2)
    cos, sin = (randn((positions, rotated), dtype) for _ in range(2))
    contract.check(SIM_910B, "rotary_mul", x, cos, sin, mode)
    contract.check(SIM_910B, "rotary_mul_grad", grad, cos, sin, mode)
    contract.check(SIM_910B, "rotary_table_grad", grad, x, cos, sin, mode)


def test_a_long_table_sum_stays_within_bounds():
    """Equal terms round the same way each time, so a plain running sum would drift."""
    x = torch.full((3_000, 1, 1024), 0.1)
    table = torch.ones(1, 1024)
    contract.check(SIM_910B, "rotary_table_grad", x, x, table, table)

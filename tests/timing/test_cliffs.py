"""An awkward shape takes little more modelled time than a friendly one of the same size."""

import pytest
import torch

import ascend_kernels

pytestmark = [
    pytest.mark.slow,
    pytest.mark.parametrize("chip", ["910B", "950"]),
    pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str),
]

# Where the 910B must gather 16-bit channels one by one, its vector unit is the bound.
GATHER_LIMIT = 1.65


def modelled(chip, function, *args):
    with ascend_kernels.simulate(chip, timing_only=True) as run:
        function(*args)
    return run


def biased(chip, dtype, shape, bias_shape):
    x, bias = torch.empty(shape, dtype=dtype), torch.empty(bias_shape, dtype=dtype)
    run = modelled(chip, ascend_kernels.add_relu, x, bias)
    assert sum(launch.bytes_read for launch in run.launches) < 1.1 * x.nbytes
    return run.sustained_us


def test_a_bias_of_any_width(chip, dtype):
    size = 10 * 2**20
    friendly = biased(chip, dtype, (size // 1024, 1024), (1024,))
    for width in (1, 3, 10, 100, 257, 1001):
        assert biased(chip, dtype, (size // width, width), (width,)) < 1.5 * friendly, width


def test_a_bias_for_each_channel_is_read_in_place(chip, dtype):
    size = 8 * 64 * 56 * 56
    friendly = biased(chip, dtype, (size // 1024, 1024), (1024,))
    for side in (2, 7, 14, 55, 56, 112):
        shape = (size // (64 * side**2), 64, side, side)
        assert biased(chip, dtype, shape, (64, 1, 1)) < 1.5 * friendly, side


@pytest.mark.parametrize("mode", ["half", "interleave"])
def test_rotary_of_any_width(chip, dtype, mode):
    def time(width):
        tokens = 512 * 72 // width
        x = torch.empty((2, tokens, 64, width), dtype=dtype)
        table = torch.empty((tokens, 1, width // 2 * 2), dtype=dtype)
        return modelled(chip, ascend_kernels.rotary_mul, x, table, table, mode).sustained_us

    friendly = time(128)
    for width in (6, 20, 66, 72, 73, 80, 250):
        halves_split_a_word = mode == "half" and width // 2 % 2
        gathers = (chip, dtype) == ("910B", torch.bfloat16) and (width % 2 or halves_split_a_word)
        assert time(width) < (GATHER_LIMIT if gathers else 1.5) * friendly, width


def test_the_gradient_of_a_table_of_one_row(chip, dtype):
    def time(shape, table_shape):
        x, table = torch.empty(shape, dtype=dtype), torch.empty(table_shape, dtype=dtype)
        return modelled(chip, torch.ops.ascend.rotary_table_grad, x, x, table, table).sustained_us

    friendly = time((1, 32, 1024, 128), (1024, 128))
    for width in (6, 66, 72, 128, 1026, 3000):
        assert time((2**17 // width, 32, 1, width), (1, width)) < 2 * friendly, width


def test_keys_share_the_launch_of_the_queries(chip, dtype):
    """Together they take no longer than one tensor of their size, but for a table read twice."""
    for tokens in (1, 2048):
        q, k, both, table = (torch.empty((tokens, n, 128), dtype=dtype) for n in (32, 8, 40, 1))
        pair = modelled(chip, ascend_kernels.rotary_qk, q, k, table, table)
        single = modelled(chip, ascend_kernels.rotary_mul, both, table, table)
        assert len(pair.launches) == 1
        assert pair.sustained_us < 1.1 * single.sustained_us, tokens

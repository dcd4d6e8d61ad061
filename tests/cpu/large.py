"""Each operator on a real tensor of more than 2^31 elements: `make test-large`, with 14 GiB free.

Inputs repeat a few rows, so every part of a result must equal the result on those rows alone.
"""

import pytest
import torch

import ascend_kernels
from support import contract, reference
from support.backends import CPU
from support.bounds import assert_exponential_close, assert_same_bits, assert_within_bounds
from support.inputs import randn

DTYPE = torch.bfloat16
PERIOD = (7, 4102)  # A wrapped index would land on another value.
REPEATS = 2**31 // (PERIOD[0] * PERIOD[1]) + 50


def assert_repeats(result, expected):
    assert len(result) == REPEATS
    for part in result.split(2048):
        assert_same_bits(part, expected.expand_as(part))


def calls(x):
    """One large tensor plays every part, to save memory."""
    cos, sin = torch.linspace(-1, 1, 2 * x.shape[-1]).view(2, -1)
    half = x[..., : x.shape[-1] // 2]
    return {
        "geglu": (x,),
        "geglu_grad": (half, x),
        "gelu_mul": (x, x),
        "gelu_mul_grad": (x, x, x),
        "erf": (x,),
        "erf_grad": (x, x),
        "add_relu": (x, x),
        "add_relu_grad": (x, x),
        "rotary_mul": (x, cos[:4000], sin[:4000]),
        "rotary_mul_grad": (x, cos, sin, "interleave"),
    }


@pytest.fixture
def period():
    return randn((1, *PERIOD), DTYPE)


@pytest.fixture
def large(period):
    x = period.expand(REPEATS, *PERIOD).contiguous()
    assert x.numel() > 2**31
    return x


@pytest.mark.parametrize("operator", calls(torch.empty(PERIOD)))
def test_pure_operator(operator, period, large):
    expected = contract.check(CPU, operator, *calls(period)[operator])
    results = getattr(torch.ops.ascend, operator)(*calls(large)[operator])
    for result, plain in zip(results if len(expected) > 1 else [results], expected, strict=True):
        assert_repeats(result, plain)


def test_add_relu_in_place(period, large):
    assert_repeats(ascend_kernels.add_relu_(large, period), ascend_kernels.add_relu(period, period))


def test_table_gradients(period, large):
    large[:-1].zero_()  # What is left lies beyond 2^31.
    table = torch.empty(PERIOD)
    results = torch.ops.ascend.rotary_table_grad(large, large, table, table)
    expected = reference.rotary_table_grad(period, period, table, table)
    for result, exact in zip(results, expected, strict=True):
        assert_within_bounds(result, exact)


def test_exponential():
    x = torch.zeros(2**31 + 2**20, dtype=DTYPE)
    ascend_kernels.exponential_(x, generator=ascend_kernels.PhiloxGenerator(5))
    assert x.view(torch.int16).min() > 0
    # CUDA draws this as four quarters, after setting aside offsets for the whole.
    _, offset = reference.exponential(len(x), index=[0])
    for quarter in x.chunk(4):
        index = torch.linspace(0, len(quarter) - 1, 10_000, dtype=torch.float64).long()
        exact, advance = reference.exponential(len(quarter), seed=5, offset=offset, index=index)
        assert_exponential_close(quarter[index], exact, 1.0)
        offset += advance

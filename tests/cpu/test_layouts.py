"""Results do not depend on layout or thread count, on any instruction set."""

import math

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import ascend_kernels
from support import contract
from support.backends import CPU
from support.bounds import DTYPES, assert_same_bits, dtype_name
from support.inputs import (
    DISJOINT_LAYOUTS,
    LAYOUTS,
    OPERATORS,
    arguments,
    map_tensors,
    only_tensors,
    randn,
)

pytestmark = [pytest.mark.usefixtures("instruction_set"), pytest.mark.slow]

# Around the vector widths, the transposed squares and the tile sizes.
sizes = st.integers(1, 9) | st.sampled_from([15, 16, 17, 31, 32, 33, 64, 65, 129, 1025, 4099, 8195])
shapes = st.lists(sizes, min_size=1, max_size=4).filter(lambda shape: math.prod(shape) <= 40_000)


def tight(x):
    """x's layout with no memory before or after it, so that a sanitizer sees any overrun."""
    span = 1 + sum((size - 1) * stride for size, stride in zip(x.shape, x.stride(), strict=True))
    return x.as_strided((span,), (1,)).clone().as_strided(x.shape, x.stride())


def assert_same_as_contiguous(operator, args, threads=1):
    torch.set_num_threads(1)
    expected = contract.check(CPU, operator, *map_tensors(torch.Tensor.contiguous, args))
    torch.set_num_threads(threads)
    actual = getattr(torch.ops.ascend, operator)(*args)
    torch.set_num_threads(1)
    for ours, plain in zip(only_tensors(actual), expected, strict=True):
        assert_same_bits(ours, plain)


@pytest.mark.parametrize("operator", OPERATORS)
@settings(max_examples=12)
@given(data=st.data(), shape=shapes, dtype=st.sampled_from(DTYPES), variant=st.integers(0, 3))
def test_any_layout_gives_the_same_bits(operator, data, shape, dtype, variant):
    def lay_out(x):
        name = data.draw(st.sampled_from([None, *LAYOUTS]))
        return tight(LAYOUTS[name](x)) if name else x

    args = map_tensors(lay_out, arguments(operator, shape, dtype, variant))
    assert_same_as_contiguous(operator, args)


@pytest.mark.parametrize("operator", OPERATORS)
def test_any_thread_count_gives_the_same_bits(operator):
    args = arguments(operator, (3, 131, 137), torch.bfloat16, variant=1)
    assert_same_as_contiguous(operator, map_tensors(LAYOUTS["sliced"], args), threads=3)


@pytest.mark.parametrize("dtype", DTYPES, ids=dtype_name)
@pytest.mark.parametrize("operator", ["erf", "gelu_mul", "add_relu"])
def test_a_tail_rounds_like_the_body(operator, dtype):
    function, args = getattr(ascend_kernels, operator), arguments(operator, (3, 192), dtype)
    whole = function(*args)
    for length in (*range(1, 20), 31, 33, 63, 65, 127):
        part = map_tensors(lambda x, length=length: tight(x[:, :length]), args)
        assert_same_bits(function(*part), whole[:, :length])


@pytest.mark.parametrize("layout", DISJOINT_LAYOUTS)
@pytest.mark.parametrize("columns", [3, 37, 8192 + 37])
def test_in_place_adds_to_each_element_once(layout, columns):
    x = DISJOINT_LAYOUTS[layout](randn((3, columns), torch.float16))
    contract.check_add_relu_(CPU, x, randn((columns,), torch.float16))
    contract.check_add_relu_(CPU, x, x)


@pytest.mark.parametrize("layout", DISJOINT_LAYOUTS)
@pytest.mark.parametrize("shape", [(1001, 7, 3), (3, 3, 2111)])
def test_exponential_fills_any_layout_from_several_threads(layout, shape):
    x = DISJOINT_LAYOUTS[layout](torch.zeros(shape))
    expected = contract.check_exponential(CPU, x, gpu=(5, 256)).clone()
    torch.set_num_threads(3)
    generator = ascend_kernels.PhiloxGenerator(0)
    ascend_kernels.exponential_(x.zero_(), generator=generator, gpu=(5, 256))
    torch.set_num_threads(1)
    assert_same_bits(x, expected)

"""The contract on shapes, strides and broadcasts that Hypothesis chooses."""

import math

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from support import contract
from support.bounds import DTYPES
from support.inputs import OPERATORS, arguments, randn, strided_copy

examples = settings(max_examples=20)
pytestmark = pytest.mark.slow

dtypes = st.sampled_from(DTYPES)
sizes = st.integers(1, 9) | st.sampled_from([15, 16, 17, 31, 32, 33, 63, 64, 65, 130, 257, 1000])
shapes = st.lists(sizes, min_size=1, max_size=5).filter(lambda shape: math.prod(shape) <= 20_000)


def per_axis(x, choices):
    return st.lists(st.sampled_from(choices), min_size=x.dim(), max_size=x.dim())


def lay_out(data, x, may_expand=True):
    if not isinstance(x, torch.Tensor) or data.draw(st.booleans(), "contiguous"):
        return x
    order = data.draw(st.permutations(range(x.dim())), "order")
    steps = data.draw(per_axis(x, [1, 1, 1, 2]), "steps")
    margins = data.draw(per_axis(x, [0, 0, 1, 8]), "margins")
    x = strided_copy(x, order, steps, margins, data.draw(st.integers(0, 17), "offset"))
    if may_expand:
        kept = data.draw(per_axis(x, [1, 1, 1, 1, 0]), "axes not expanded")
        x = x.as_strided(x.shape, [stride * k for stride, k in zip(x.stride(), kept, strict=True)])
    return x


def broadcast_part(data, shape):
    """A shape that broadcasts to `shape`."""
    shape = shape[data.draw(st.integers(0, len(shape)), "axes left out") :]
    return [data.draw(st.sampled_from([size, 1]), "size") for size in shape]


def draw_arguments(data, operator, shape, dtype):
    args = list(arguments(operator, shape, dtype, data.draw(st.integers(0, 3), "variant")))
    if operator.startswith("geglu"):
        dim = data.draw(st.integers(-len(shape), len(shape) - 1), "dim")
        if operator == "geglu_grad" and data.draw(st.booleans(), "gelu given"):
            args[2] = randn(shape, dtype)
        args = [x.movedim(-1, dim).contiguous() if torch.is_tensor(x) else x for x in args]
        args[-3] = dim
    elif operator.startswith("rotary"):
        pairs = data.draw(st.just(shape[-1]) | st.integers(1, shape[-1]), "pairs")
        cos_shape = sin_shape = broadcast_part(data, shape[:-1])
        if data.draw(st.integers(0, 3), "tables differ") == 3:
            sin_shape = broadcast_part(data, shape[:-1])
        args[-3:-1] = [randn((*s, 2 * pairs), args[-2].dtype) for s in (cos_shape, sin_shape)]
    elif operator == "add_relu":
        for side in data.draw(st.sets(st.integers(0, 1)), "broadcast sides"):
            args[side] = randn(broadcast_part(data, shape), dtype)
    return [lay_out(data, x) for x in args]


@pytest.mark.parametrize("operator", OPERATORS, ids=lambda name: f"{name}-op")
def test_pure_operator(backend, operator):
    if backend.chip == "310P" and not operator.startswith("rotary"):
        pytest.skip("the 310P has no such kernel")

    @examples
    @given(st.data(), shapes, dtypes)
    def holds(data, shape, dtype):
        contract.check(backend, operator, *draw_arguments(data, operator, shape, dtype))

    holds()


def test_add_relu_in_place(backend):
    @examples
    @given(st.data(), shapes, dtypes)
    def holds(data, shape, dtype):
        y = lay_out(data, randn(broadcast_part(data, shape), dtype))
        contract.check_add_relu_(backend, lay_out(data, randn(shape, dtype), may_expand=False), y)

    holds()


def test_exponential(backend):
    @examples
    @given(
        st.data(),
        shapes,
        dtypes,
        st.floats(0.01, 100),
        st.integers(0, 2**64 - 1),
        st.integers(0, 2**62 - 2**10) | st.integers(2**32 - 8, 2**32),
        st.tuples(st.integers(1, 20), st.sampled_from([256, 1000, 1536, 2048])),
    )
    def holds(data, shape, dtype, lambd, seed, counter, gpu):
        x = lay_out(data, randn(shape, dtype), may_expand=False)
        contract.check_exponential(backend, x, lambd, seed, 4 * counter, gpu)

    holds()

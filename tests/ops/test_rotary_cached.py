import itertools
import random

import pytest
import torch

from ascend_kernels import rotary_cached_
from ascend_kernels._tensors.layout import share_bytes
from support.bounds import assert_same_bits, assert_within_bounds
from support.compilers import each_compiler
from support.inputs import expected, randn

either_mode = pytest.mark.parametrize("mode", ["half", "interleave"])


def turn_slices(backend, qkv, heads, positions, cache, mode):
    """Turns q and k within one buffer, and checks them and all that must not change."""
    placed = backend.place(qkv.clone())
    q, k, _ = placed.split(heads, 1)
    with backend.running("rotary_cached"):
        results = rotary_cached_(q, k, backend.place(positions), backend.place(cache), mode)
    assert results[0] is q and results[1] is k
    exact = expected("rotary_cached_", *qkv.split(heads, 1)[:2], positions, cache, mode)
    for result, each in zip(results, exact, strict=True):
        assert_within_bounds(result.cpu(), each)
    for kept in (lambda x: x[:, -heads[2] :], lambda x: x[..., cache.shape[1] :]):
        assert_same_bits(kept(placed.cpu()), kept(qkv))
    return placed.cpu()


@either_mode
@pytest.mark.parametrize(
    ("tokens", "width", "turning", "dtype", "cache_dtype"),
    [
        (1, 128, 128, torch.bfloat16, torch.bfloat16),
        (700, 128, 128, torch.bfloat16, torch.float32),
        (500, 72, 72, torch.float16, torch.float16),
        (300, 66, 66, torch.float32, torch.float32),
        (200, 80, 20, torch.bfloat16, torch.bfloat16),
        (37, 128, 96, torch.float16, torch.float32),
        (2, 4300, 4102, torch.bfloat16, torch.bfloat16),
        (3, 1500, 1400, torch.float32, torch.float32),
    ],
)
def test_slices_of_one_projection(main_backend, mode, tokens, width, turning, dtype, cache_dtype):
    qkv, cache = randn((tokens, 10, width), dtype), randn((50, turning), cache_dtype)
    turn_slices(main_backend, qkv, (6, 2, 2), torch.randint(50, (tokens,)), cache, mode)


@either_mode
@pytest.mark.parametrize("dtype", [torch.int32, torch.int64], ids=str)
@pytest.mark.parametrize("copies", [1, 700])
def test_a_position_outside_the_cache_spoils_only_its_own_channels(
    main_backend, mode, dtype, copies
):
    limits = torch.iinfo(dtype)
    far = 2**32 + 1 if dtype is torch.int64 else limits.max  # Its low word is a valid position.
    positions = torch.tensor([4, 5, -1, 0, limits.min, far, 2], dtype=dtype).repeat(copies)
    qkv, cache = randn((7 * copies, 5, 48), torch.float16), randn((5, 32), torch.float16)
    result = turn_slices(main_backend, qkv, (3, 1, 1), positions, cache, mode)
    outside = (positions < 0) | (positions > 4)
    assert result[outside, :4, :32].isnan().all()
    assert result.isnan().sum() == outside.sum() * 4 * 32


@pytest.mark.parametrize("dtype", [torch.int32, torch.int64], ids=str)
@pytest.mark.parametrize("tokens", [1, 40, 900])
@pytest.mark.parametrize("step", [1, 3, 17])
def test_positions_may_lie_anywhere_in_their_cache_lines(main_backend, dtype, tokens, step):
    qkv, cache = randn((tokens, 3, 32), torch.float16), randn((50, 32), torch.float16)
    positions = torch.randint(50, (5 + tokens * step,), dtype=dtype)[5::step]
    turn_slices(main_backend, qkv, (1, 1, 1), positions, cache, "half")


def test_every_position_is_outside_an_empty_cache():
    q, _ = rotary_cached_(torch.ones(2, 1, 6), None, torch.tensor([0, 1]), torch.empty(0, 4))
    assert q[..., :4].isnan().all() and (q[..., 4:] == 1).all()


def test_each_heads_query_and_key_may_be_neighbours(main_backend):
    qkv, positions, cache = randn((9, 4, 3 * 16)), torch.arange(9), randn((9, 16))
    exact = expected("rotary_cached_", *qkv.chunk(3, -1)[:2], positions, cache, "half")
    q, k, _ = main_backend.place(qkv).chunk(3, -1)
    with main_backend.running("rotary_cached"):
        rotary_cached_(q, k, main_backend.place(positions), main_backend.place(cache))
    for result, each in zip((q, k), exact, strict=True):
        assert_within_bounds(result.cpu(), each)


def test_arguments_that_share_memory_are_refused_before_anything_is_written(main_backend):
    x, positions, cache = map(
        main_backend.place, (randn((4, 5, 8)), torch.arange(4), randn((4, 8)))
    )
    before = x.clone()
    with main_backend.active():
        for q, k, table, other in ((x[:, :3], x[:, 2:], cache, "k"), (x, None, x[:, 0], "cache")):
            with pytest.raises(ValueError, match=f"q is written in place.*memory with {other}"):
                rotary_cached_(q, k, positions, table)
    assert torch.equal(x, before)


def test_shared_memory_is_found_exactly():
    def view():
        x = storage.view(pick.choice((torch.int16, torch.int32)))
        sizes, strides = ([pick.randint(low, 4 + 9 * (1 - low)) for _ in "abc"] for low in (1, 0))
        return x.as_strided(sizes, strides, pick.randint(0, 9))

    def addresses(x):
        steps = [
            [i * stride for i in range(n)] for n, stride in zip(x.shape, x.stride(), strict=True)
        ]
        starts = {x.data_ptr() + sum(each) * x.itemsize for each in itertools.product(*steps)}
        return {start + byte for start in starts for byte in range(x.itemsize)}

    pick, storage = random.Random(0), torch.zeros(200, dtype=torch.int32)
    pairs = [(view(), view()) for _ in range(300)]
    truth = [bool(addresses(x) & addresses(y)) for x, y in pairs]
    assert [share_bytes(x, y) for x, y in pairs] == truth
    assert 30 < sum(truth) < 270


@each_compiler
def test_compiled_code_turns_slices_of_one_buffer(compiler):
    def layer(qkv, positions):
        q, k, v = (qkv + 1).split((64, 32, 32), -1)
        torch.ops.ascend.rotary_cached_(
            q.view(-1, 4, 16), k.view(-1, 2, 16), positions, cache, mode="interleave"
        )
        return q, k, v

    cache, args = randn((9, 16)), (randn((3, 128)), torch.tensor([8, 0, 3]))
    compiled = torch.compile(layer, backend=compiler, fullgraph=True, dynamic=True)
    torch.testing.assert_close(compiled(*args), layer(*args))


@pytest.mark.parametrize("casts_to", [torch.bfloat16, torch.float16], ids=str)
@pytest.mark.parametrize("kept", [torch.bfloat16, torch.float16], ids=str)
@pytest.mark.parametrize("mode", ["half", "interleave"])
def test_autocast_takes_a_cache_of_either_16_bit_type(main_backend, dtype, kept, casts_to, mode):
    args = randn((2, 3, 12), dtype), randn((2, 1, 12), dtype), torch.tensor([1, 0])
    args = (*args, randn((2, 8), kept), mode)
    exact = expected("rotary_cached_", *args)
    with main_backend.active(), torch.autocast(main_backend.device, casts_to):
        results = rotary_cached_(*map(main_backend.place, args))
    for result, each in zip(results, exact, strict=True):
        assert_within_bounds(result.cpu(), each)


def test_it_has_no_gradient():
    weight = torch.ones(2, 1, 4, requires_grad=True)
    q, k, rest = torch.ones(2, 1, 4), weight.exp(), (torch.tensor([0, 1]), randn((2, 4)))
    with pytest.raises(RuntimeError, match="rotary_cached_ has no gradient"):
        rotary_cached_(q, k, *rest)
    assert (q == 1).all()
    with torch.no_grad():
        rotary_cached_(q, k, *rest)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        k.sum().backward()


@pytest.mark.parametrize(
    ("index", "value", "error", "message"),
    [
        (0, torch.ones(2, 24), ValueError, r"q must have shape \(tokens, heads, channels\)"),
        (1, torch.ones(2, 1, 6), ValueError, r"k must have shape \(2, heads, 8\), got \(2, 1, 6\)"),
        (2, torch.zeros(2), TypeError, "positions must be int32 or int64, got torch.float32"),
        (2, torch.zeros(2, 1).long(), ValueError, r"positions must have shape \(2,\)"),
        (3, torch.ones(5, 10), ValueError, r"at most the 8 channels of q, got \(5, 10\)"),
        (3, torch.ones(5, 7), ValueError, "R even"),
        (3, torch.ones(5, 8).half(), TypeError, "cache must be float32 or have the dtype of q"),
        (4, "neox", ValueError, "mode must be"),
    ],
)
def test_errors(index, value, error, message):
    args = [
        torch.ones(2, 3, 8),
        torch.ones(2, 1, 8),
        torch.tensor([0, 1]),
        torch.ones(5, 8),
        "half",
    ]
    args[index] = value
    with pytest.raises(error, match=f"rotary_cached_: .*{message}"):
        rotary_cached_(*args)

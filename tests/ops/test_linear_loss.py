"""The values of `linear_cross_entropy` and `linear_logprobs`, against float64 and plain PyTorch."""

import contextlib
import math
from functools import partial
from unittest import mock

import pytest
import torch
from torch.testing import assert_close

from ascend_kernels import linear_cross_entropy, linear_logprobs
from ascend_kernels._ops import linear_total
from ascend_kernels._ops.cross_entropy import token_statistics
from ascend_kernels._ops.linear_loss import linear_statistics
from ascend_kernels._ops.token_scores import SCORES, SCORES_GRAD, overwrite_with_gradient
from support.backends import CPU, SIM_910B, SIM_950
from support.bounds import assert_same_bits
from support.heads import (
    assert_as_accurate,
    head,
    narrow_gradients,
    plain_logprobs,
    plain_loss,
    small_pieces,
    train,
)
from support.inputs import DISJOINT_LAYOUTS

LOSS, LOGPROBS = (linear_cross_entropy, plain_loss), (linear_logprobs, plain_logprobs)
CALLS = {
    "mean": (*LOSS, {}),
    "sum": (*LOSS, dict(reduction="sum", label_smoothing=0.1, scale=1 / 3, softcap=2.0)),
    "none": (*LOSS, dict(reduction="none", label_smoothing=0.2, scale=-1.5)),
    "logprobs": (*LOGPROBS, {}),
    "entropy": (*LOGPROBS, dict(return_entropy=True, temperature=0.7, softcap=5.0)),
}
BOTH = pytest.mark.parametrize("name", ["mean", "entropy"])


@pytest.fixture(params=["whole", "cut"])
def pieces(request):
    with small_pieces() if request.param == "cut" else contextlib.nullcontext():
        yield


def check(name, args, factor=1.0):
    ours, plain, options = CALLS[name]
    assert_as_accurate(train(ours, args, factor, **options), plain, args, factor, **options)


@pytest.mark.parametrize("name", CALLS)
def test_results_and_gradients(name, dtype, pieces):
    check(name, head(dtype=dtype), factor=2.7)


@BOTH
def test_on_each_backend(name, backend):
    ours, plain, options = CALLS[name]
    args = head(dtype=torch.float16)
    with small_pieces(), backend.running("token_scores", "token_scores_grad"):
        found = train(ours, args, place=backend.place, **options)
    assert_as_accurate(found, plain, args, **options)


@BOTH
@pytest.mark.parametrize("is_native", [True, False])
def test_with_and_without_the_processors_own_16_bit_products(name, is_native, pieces, monkeypatch):
    monkeypatch.setattr("ascend_kernels._private.cpu_multiplies", lambda dtype: is_native)
    check(name, head(dtype=torch.bfloat16))


@pytest.mark.parametrize("backend", [CPU, SIM_910B, SIM_950], ids=str)
@pytest.mark.parametrize("shape", [(131, 77), (3, 40003)], ids=str)
def test_the_gradient_written_over_the_logits_is_the_same(backend, shape):
    logits, tokens = torch.randn(shape).bfloat16(), torch.randint(shape[1], (shape[0], 1))
    tokens[0], tokens[1] = shape[1] - 1, -100
    options = -100, 1.0, 0.0, 1.0, 0, shape[1]
    with backend.running("token_scores", "token_scores_grad"):
        _, peak, total, entropy = SCORES["_with_entropy"](logits, tokens, *options)
        rest = tokens, peak, total, entropy, peak.sin(), peak.cos(), None, *options
        apart = SCORES_GRAD(logits, *rest)
        overwrite_with_gradient(logits, *rest)
    assert_same_bits(logits, apart)


@pytest.mark.parametrize("name", ["mean", "logprobs"])
def test_the_error_does_not_grow_with_the_number_of_chunks(name):
    with small_pieces(chunk_bytes=1), narrow_gradients():
        check(name, head((150,), vocabulary=40, dtype=torch.bfloat16, bias=False), factor=0.3)


def test_chunks_whose_gradients_nearly_cancel():
    """A preference pair's two answers share their prompt, and pull in opposite ways."""
    hidden, weight, tokens, _ = head((64,), dtype=torch.bfloat16)
    hidden, tokens = torch.cat([hidden, hidden[:63]]), torch.cat([tokens, tokens[:63]])
    tokens[63], signs = 5, torch.tensor([1.0] * 64 + [-1.0] * 63)

    def margin(function):
        return lambda *args: (function(*args) * signs).sum()

    with small_pieces():
        found = train(margin(linear_logprobs), (hidden, weight, tokens))
    assert_as_accurate(found, margin(plain_logprobs), (hidden, weight, tokens))


@pytest.mark.parametrize(
    ("states", "weights", "loss_scale"),
    [(1, 1, 2.0**16), (300, 0.003, 2.0**6), (1e-4, 1e-4, 2.0**20)],
    ids=["usual", "large states", "tiny gradients"],
)
def test_float16_under_loss_scaling(states, weights, loss_scale, pieces):
    hidden, weight, tokens, _ = head((80,), vocabulary=3000)
    tokens[:40] = 7  # The unscaled sum for that row is large.
    args = (hidden.abs() * states).half(), (weight * weights).half(), tokens
    with mock.patch.object(linear_total, "_FEW_LOGITS", 0):
        check("mean", args, loss_scale)


@pytest.mark.parametrize(("name", "size", "factor"), [("mean", 1, 2.0**16), ("sum", 300, 1e3 / 3)])
@pytest.mark.parametrize("cast", [None, torch.bfloat16, torch.float16], ids=str)
def test_gradients_too_large_to_store_wide(dtype, cast, name, size, factor, pieces):
    hidden, weight, tokens, bias = head((120,), depth=64, dtype=dtype)
    with narrow_gradients(), torch.autocast("cpu", cast, enabled=cast is not None):
        check(name, (hidden * size, weight / size, tokens, bias), factor / size)


def test_float16_keeps_the_small_gradients_of_confident_tokens():
    hidden, weight, tokens, bias = head((80,), vocabulary=3000, dtype=torch.float16)
    weight[7], bias[7] = 0, 16  # Each other token then has a probability of about 1e-7.
    with narrow_gradients():
        check("mean", (hidden / 4, weight, tokens.fill_(7), bias), factor=2.0**20)


def test_a_loss_scale_that_is_too_large_shows_as_infinity():
    args = head(dtype=torch.float16)
    assert train(linear_cross_entropy, args, 2.0**30)[1].isinf().any()


@BOTH
@pytest.mark.parametrize("low", [torch.bfloat16, torch.float16], ids=str)
def test_autocast_is_followed_as_linear_follows_it(name, low, pieces):
    with torch.autocast("cpu", low):
        check(name, head(), factor=700.0)


@BOTH
def test_a_frozen_weight_is_cast_a_tile_at_a_time(name, monkeypatch):
    monkeypatch.setattr("ascend_kernels._private.cpu_multiplies", lambda dtype: True)
    (ours, plain, options), (hidden, weight, tokens, bias) = CALLS[name], head()

    def frozen(function):
        return lambda x: function(x, weight.to(x), tokens, bias.to(x), **options)

    with torch.autocast("cpu"), small_pieces():
        assert_as_accurate(train(frozen(ours), [hidden]), frozen(plain), [hidden])


@BOTH
def test_float32_states_widen_a_16_bit_head(name, pieces):
    (ours, plain, options), (hidden, weight, tokens, bias) = CALLS[name], head()
    args = hidden, weight.bfloat16(), tokens, bias.half()

    def widened(x, weight, tokens, bias, **options):
        return plain(x, weight.to(x), tokens, bias.to(x), **options)

    assert_as_accurate(train(ours, args, **options), widened, args, **options)


@pytest.mark.parametrize("name", CALLS)
def test_float64(name):
    (ours, plain, options), args = CALLS[name], head(dtype=torch.float64)
    with small_pieces():
        assert_close(train(ours, args, **options), train(plain, args, **options))


@BOTH
@pytest.mark.parametrize("layout", DISJOINT_LAYOUTS)
@pytest.mark.parametrize("ignores", [True, False])
def test_any_layout(name, layout, ignores):
    (ours, _, options), (hidden, weight, tokens, bias) = CALLS[name], head()
    args = hidden, weight, (tokens if ignores else tokens.abs()).int(), bias
    with small_pieces():
        found = train(ours, args, place=DISJOINT_LAYOUTS[layout], **options)
        assert_close(found, train(ours, args, **options))


@BOTH
@pytest.mark.parametrize(("shape", "depth"), [((), 8), ((2, 3, 4), 8), ((5,), 0)], ids=str)
def test_any_rank(name, shape, depth):
    (ours, plain, options), tokens = CALLS[name], torch.randint(9, shape)
    args = torch.randn(*shape, depth), torch.randn(9, depth), tokens, torch.randn(9)
    assert_close(train(ours, args, **options), train(plain, args, **options))


@pytest.mark.parametrize("count", [0, 5])
def test_no_tokens_give_zero_gradients(count, dtype):
    hidden, weight, tokens, bias = head((2, count), dtype=dtype)
    args = hidden, weight, tokens.fill_(-100), bias
    mean, *gradients = train(linear_cross_entropy, args)
    assert mean.isnan() and not any(x.any() for x in gradients)
    for name in ("sum", "entropy"):
        assert not any(x.any() for x in train(CALLS[name][0], args, **CALLS[name][2]))


@pytest.mark.parametrize("counted", [0, 1])
def test_an_infinite_incoming_gradient_leaves_ignored_tokens_at_zero(counted):
    """Transformers divides the sum by a count that may be zero."""
    hidden, weight, tokens, bias = head((4,))
    tokens[:counted], tokens[counted:] = 5, -100
    args = hidden, weight, tokens, bias
    _, of_hidden, *of_head = train(linear_cross_entropy, args, math.inf, reduction="sum")
    assert not of_hidden[counted:].any()
    assert [bool(x.any()) for x in of_head] == [bool(counted)] * 2


@pytest.mark.parametrize("low", [torch.bfloat16, torch.float16], ids=str)
def test_one_token_is_not_left_to_chance(low):
    for _ in range(20):
        hidden, weight, tokens, _ = head((1,), depth=32)
        check("mean", ((hidden / 4).to(low), (weight + 3).to(low), tokens.abs()), factor=0.37)


@pytest.mark.parametrize("name", ["mean", "logprobs"])
def test_a_batch_of_incoming_gradients(name):
    hidden, weight, tokens, _ = head((4,), depth=3)
    calls = [lambda x, f=function: f(x, weight, tokens) for function in CALLS[name][:2]]
    found = [torch.autograd.functional.jacobian(call, hidden, vectorize=True) for call in calls]
    assert_close(*found)


@BOTH
@pytest.mark.parametrize("is_compiled", [False, True], ids=["skipped", "scored"])
def test_an_ignored_token_may_hold_anything(name, is_compiled):
    (ours, _, options), (hidden, weight, tokens, bias) = CALLS[name], head()
    ours = torch.compile(ours, backend="eager") if is_compiled else ours
    spoilt = hidden.masked_fill(tokens[..., None] == -100, math.nan)
    found = train(ours, (spoilt, weight, tokens, bias), **options)
    assert_close(found, train(ours, (hidden, weight, tokens, bias), **options), rtol=0, atol=0)


def test_an_ignored_index_may_be_in_the_vocabulary():
    hidden, weight, tokens, bias = head(vocabulary=4)
    args = hidden, weight, tokens.clamp(min=0), bias
    assert_close(*[train(function, args, ignore_index=2) for function in LOSS])


@BOTH
def test_a_tied_weight_gets_both_gradients(name):
    (ours, plain, options), (_, weight, tokens, _) = CALLS[name], head()

    def tied(function):
        return lambda weight: function(weight[tokens.abs().flip(0)], weight, tokens, **options)

    assert_close(train(tied(ours), [weight]), train(tied(plain), [weight]))


@BOTH
def test_a_retained_graph_gives_the_same_gradients_again(name, dtype):
    (ours, _, options), (hidden, weight, tokens, _) = CALLS[name], head(dtype=dtype)
    leaves = hidden.requires_grad_(), weight.requires_grad_()
    with narrow_gradients():
        results = ours(*leaves, tokens, **options)
    loss = 3 * (results if name == "mean" else results[0].sum() + results[1].mul_(2).sum())
    first = [x.clone() for x in torch.autograd.grad(loss, leaves, retain_graph=True)]
    assert_close(torch.autograd.grad(loss, leaves), first, rtol=0, atol=0)


@pytest.mark.parametrize("name", ["mean", "logprobs"])
def test_a_second_derivative_raises(name):
    hidden, weight, tokens, _ = head()
    loss = CALLS[name][0](hidden.requires_grad_(), weight, tokens).sum()
    (first,) = torch.autograd.grad(loss, hidden, create_graph=True)
    assert_close(
        first, torch.autograd.grad(CALLS[name][1](hidden, weight, tokens).sum(), hidden)[0]
    )
    with pytest.raises(RuntimeError, match="there is no second derivative"):
        torch.autograd.grad(first.square().sum() + hidden.sum(), hidden)


def test_the_statistics_are_those_of_the_logits(pieces):
    hidden, weight, tokens, bias = head()
    tokens[0] = (logits := hidden @ weight.T + bias)[0].argmax(-1)
    options = dict(scale=2.0, softcap=9.0, temperature=0.5)
    found = linear_statistics(hidden, weight, tokens, bias, **options)
    assert_close(found, token_statistics(logits, tokens, **options), rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("function", [linear_cross_entropy, linear_logprobs])
@pytest.mark.parametrize(
    ("index", "change", "error", "message"),
    [
        (0, lambda x: x[0, 0, 0], ValueError, "hidden must have at least one axis"),
        (0, torch.Tensor.long, TypeError, "hidden must be float32, .*got torch.int64"),
        (0, torch.Tensor.half, TypeError, "weight must have the dtype of hidden, torch.float16"),
        (1, lambda x: x.T, ValueError, r"weight must have shape \(vocabulary, 24\), got \(24, 203"),
        (1, lambda x: x[0], ValueError, r"weight must have shape \(vocabulary, 24\), got \(24,"),
        (1, lambda x: x.to("meta"), ValueError, "weight must be on the device of hidden"),
        (1, lambda x: None, TypeError, "weight must be a tensor, got None"),
        (2, torch.Tensor.float, TypeError, "(target|tokens) must be int32 or int64"),
        (2, torch.Tensor.flatten, ValueError, r"(target|tokens) must have shape \(3, 23\)"),
        (2, partial(torch.full_like, fill_value=203), IndexError, "(target|tokens) .*got 203"),
        (3, lambda x: x[1:], ValueError, r"bias must have shape \(203,\), got \(202,\)"),
        (3, torch.Tensor.double, TypeError, "bias must have the dtype of hidden"),
    ],
)
def test_a_bad_argument_is_named(function, index, change, error, message):
    args = list(head())
    args[index] = change(args[index])
    with pytest.raises(error, match=f"{function.__name__}: {message}"):
        function(*args)

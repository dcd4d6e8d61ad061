"""The products and the memory that `linear_*` ask for. Large cases are counted without values."""

import math

import pytest
import torch
from benchmarks.models.usage import Usage
from torch._subclasses import FakeTensorMode
from torch.utils.checkpoint import checkpoint, create_selective_checkpoint_contexts

from ascend_kernels import linear_cross_entropy, linear_logprobs, use_backend
from support.heads import head, plain_loss, small_pieces

GIB = 2**30


def step(function, hidden, weight, tokens):
    with Usage() as usage:
        result = function(hidden, weight, tokens).sum()
        if result.requires_grad:
            result.backward()
    return usage


@pytest.mark.parametrize(
    ("function", "trains", "products"),
    [
        (linear_cross_entropy, (True, True), 3),
        (linear_cross_entropy, (True, False), 2),
        (linear_cross_entropy, (False, True), 2),
        (linear_cross_entropy, (False, False), 1),
        (linear_logprobs, (True, True), 4),
        (linear_logprobs, (True, False), 3),
    ],
)
def test_the_products_leave_out_ignored_tokens(function, trains, products, dtype):
    hidden, weight, tokens, _ = head(dtype=dtype)
    with small_pieces():
        usage = step(
            function, hidden.requires_grad_(trains[0]), weight.requires_grad_(trains[1]), tokens
        )
    assert usage.multiplications == products * (tokens != -100).sum() * weight.numel()


def excess_bytes(function, count, vocabulary, depth, dtype, trains):
    """The peak, less the gradients."""
    hidden = torch.empty(2, count // 2 + 1, depth, dtype=dtype)[:, 1:].requires_grad_()
    weight = torch.empty(vocabulary, depth, dtype=dtype, requires_grad=trains)
    tokens = torch.empty(hidden.shape[:-1], dtype=torch.int64)
    with Usage() as usage:
        result = function(hidden, weight, tokens).sum()
        gradients = torch.autograd.grad(result, [hidden, weight] if trains else [hidden])
    return usage.peak_bytes - sum(x.nbytes for x in gradients)


@pytest.mark.parametrize("function", [linear_cross_entropy, linear_logprobs])
@pytest.mark.parametrize(
    ("count", "vocabulary", "depth", "dtype", "trains"),
    [
        (16384, 151936, 4096, torch.bfloat16, False),
        (8192, 151936, 1024, torch.bfloat16, True),
        (8192, 65536, 2048, torch.float16, True),
        (131072, 4096, 4096, torch.float32, True),
    ],
    ids=str,
)
def test_memory_is_bounded(function, count, vocabulary, depth, dtype, trains):
    with torch.device("meta"):
        excess = excess_bytes(function, count, vocabulary, depth, dtype, trains)
    assert GIB / 4 < excess <= GIB + 4 * vocabulary * depth * trains


def test_autocast_makes_no_whole_copy_of_a_frozen_weight():
    with FakeTensorMode(), torch.autocast("cpu"):
        excess = excess_bytes(linear_cross_entropy, 2048, 151936, 4096, torch.float32, False)
    assert excess <= GIB


@pytest.mark.parametrize("function", [linear_cross_entropy, linear_logprobs])
@pytest.mark.parametrize("count", [64, 4096])
def test_a_sum_of_the_weights_gradient_is_not_made_where_the_logits_are_smaller(function, count):
    with torch.device("meta"):
        sizes = count, 151936, 4096, torch.bfloat16, True
        assert excess_bytes(function, *sizes) <= 1.15 * count * 151936 * 2


@pytest.mark.parametrize("function", [linear_cross_entropy, linear_logprobs])
@pytest.mark.parametrize(
    ("count", "vocabulary", "dtype", "autocasts"),
    [
        (128, 32000, torch.float32, True),
        (16, 32000, torch.float16, False),
        (8192, 32, torch.float32, False),
    ],
    ids=["autocast", "few tokens", "tiny vocabulary"],
)
def test_no_more_than_the_plain_form_but_for_a_tile(function, count, vocabulary, dtype, autocasts):
    with FakeTensorMode(), torch.autocast("cpu", enabled=autocasts):
        sizes = count, vocabulary, 1024, dtype, True
        assert excess_bytes(function, *sizes) <= excess_bytes(plain_loss, *sizes) + (16 << 20)


def test_no_product_is_given_much_that_cann_might_copy():
    """It copies a long left operand, and a sum that it cannot add to in place."""
    with torch.device("meta"), torch.profiler.profile(record_shapes=True) as run:
        excess_bytes(linear_cross_entropy, 6144, 151936, 1024, torch.bfloat16, True)
    shapes = {
        name: [it.input_shapes for it in run.events() if it.name == f"aten::{name}"]
        for name in ("mm", "addmm")
    }
    copied = [math.prod(a) * 2 for a, *_ in shapes["mm"]]
    copied += [math.prod(total) * 4 + math.prod(a) * 2 for total, a, *_ in shapes["addmm"]]
    assert shapes["addmm"] and max(copied) < GIB / 5


def test_a_summed_loss_passes_over_the_logits_three_times():
    with FakeTensorMode():
        hidden, weight = [torch.empty(n, 1024).bfloat16().requires_grad_() for n in (4096, 151936)]
        usage = step(linear_cross_entropy, hidden, weight, torch.empty(4096, dtype=torch.int64))
    assert 3 < (usage.bytes - 2 * weight.nbytes) / (4096 * 151936 * 2) < 3.1


def test_the_torch_formulas_work_on_a_slab_at_a_time():
    hidden, weight, tokens, _ = head((200,), depth=2, vocabulary=1000)
    args = hidden.requires_grad_(), weight, tokens
    with (
        small_pieces(10**9),
        use_backend("torch"),
        torch.profiler.profile(profile_memory=True) as run,
    ):
        linear_cross_entropy(*args).backward()
    sizes = sorted(event.self_cpu_memory_usage for event in run.events())
    assert sizes[-1] == (tokens != -100).sum() * 1000 * 4 and sizes[-2] <= 2000 * 4


def test_a_checkpoint_that_saves_products_keeps_no_logits():
    hidden, weight, tokens, _ = head((200,), depth=2, vocabulary=1000)
    products = [torch.ops.aten.mm.default, torch.ops.aten.addmm.default]
    options = dict(
        use_reentrant=False, context_fn=lambda: create_selective_checkpoint_contexts(products)
    )
    with Usage() as usage:
        loss = checkpoint(linear_cross_entropy, hidden.requires_grad_(), weight, tokens, **options)
    assert usage.held_bytes < 10000 < usage.peak_bytes
    exact = torch.autograd.grad(plain_loss(hidden, weight, tokens), hidden)
    torch.testing.assert_close(torch.autograd.grad(loss, hidden), exact)

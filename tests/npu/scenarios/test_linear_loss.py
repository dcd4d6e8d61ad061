"""`linear_cross_entropy` and `linear_logprobs` on npu tensors."""

import pytest
import torch
from benchmarks.models.usage import Usage

from ascend_kernels import _private, linear_cross_entropy, linear_logprobs
from npu import hooks
from support import heads

PAIRS = {
    "loss": (linear_cross_entropy, heads.plain_loss, {}),
    "logprobs": (linear_logprobs, heads.plain_logprobs, {"return_entropy": True}),
}


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16], ids=str)
@pytest.mark.parametrize("name", PAIRS)
def test_in_several_chunks(name, dtype):
    (ours, plain, options), args, before = (
        PAIRS[name],
        heads.head(depth=64, dtype=dtype),
        hooks.launches(),
    )
    with heads.small_pieces(), heads.narrow_gradients():
        found = heads.train(ours, args, 512.0, torch.Tensor.npu, **options)
    heads.assert_as_accurate(found, plain, args, 512.0, **options)
    assert hooks.launches() > before + 2


def test_autocast_and_torch_npus_own_float32_sum_of_products():
    assert _private.has_widening_addmm("npu")
    args = heads.head()
    casting = torch.autocast("npu", torch.bfloat16)
    with casting, heads.small_pieces(), heads.narrow_gradients(), Usage() as usage:
        found = heads.train(linear_cross_entropy, args, place=torch.Tensor.npu)
    assert usage.multiplications == 3 * (args[2] != -100).sum() * args[1].numel()
    with torch.autocast("cpu", torch.bfloat16):
        heads.assert_as_accurate(found, heads.plain_loss, args)


def test_a_graph_replays_it_with_other_tokens_ignored():
    hidden, weight, tokens, _ = placed = [x.npu() for x in heads.head()]
    leaves = hidden.requires_grad_(), weight.requires_grad_()
    with torch.npu.graph(graph := torch.npu.NPUGraph()):
        loss = linear_cross_entropy(hidden, weight, tokens)
        found = [loss, *torch.autograd.grad(loss, leaves)]
    args = heads.head()[:3]
    for x, values in zip(placed, args, strict=False):
        x.detach().copy_(values)
    graph.replay()
    heads.assert_as_accurate([x.detach().cpu() for x in found], heads.plain_loss, args)

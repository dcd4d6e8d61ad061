"""Wan and gpt-oss in the estimate of a whole step, against the real models and arithmetic."""

import copy
from collections import Counter
from functools import partial

import pytest
import torch
from benchmarks.hardware.measurements import measurements
from benchmarks.models.denoisers import WAN_1_3B
from benchmarks.step import gpt_oss, operators, prices, wan
from benchmarks.step.fits import NORM, PRODUCT, Work
from benchmarks.step.steps import plain, record
from benchmarks.step.trace import Trace
from diffusers import WanTransformer3DModel
from torch.nn import functional
from transformers import GptOssConfig

TOKENS, DEPTH, INNER, EXPERTS, CHOSEN = 32, 64, 48, 8, 2
TINY = GptOssConfig(
    vocab_size=96,
    hidden_size=DEPTH,
    intermediate_size=INNER,
    num_hidden_layers=1,
    num_local_experts=EXPERTS,
    num_experts_per_tok=CHOSEN,
)


def meta(*shape, dtype=torch.bfloat16):
    return torch.empty(shape, dtype=dtype, device="meta")


def us_of(function, *args):
    with Trace() as trace:
        function(*args)
    return sum(cost.us for _, call in trace.counts for cost in prices.price(call))


@pytest.mark.parametrize("block", [None, wan.with_addcmul, wan.at_best])
def test_the_peers_wan_computes_what_diffusers_does(block, monkeypatch):
    def rotary(x, cos, sin):
        return x * cos + torch.stack([-x[..., 1::2], x[..., ::2]], -1).flatten(-2) * sin

    def add_layer_norm(x, y, *affine):
        return functional.layer_norm(x + y, x.shape[-1:], *affine), x + y

    monkeypatch.setattr(operators, "rotary", rotary)
    monkeypatch.setattr(operators, "add_layer_norm", add_layer_norm)
    monkeypatch.setattr(operators, "rms_norm", lambda x, w: [functional.rms_norm(x, w.shape, w)])
    torch.manual_seed(0)
    sizes = {"attention_head_dim": 12, "text_dim": 8, "ffn_dim": 16, "num_layers": 1}
    model = WanTransformer3DModel(num_attention_heads=2, **sizes)
    for weight in model.parameters():
        weight.data += 0.2 * torch.randn_like(weight)
    for table in model.rope.buffers():  # The peer narrows them.
        table.copy_(table.bfloat16())
    given = torch.randn(1, 16, 2, 4, 6), torch.tensor([500.0]), torch.randn(1, 5, 8)
    theirs = copy.deepcopy(model)
    with torch.no_grad(), wan.fused(theirs, block=block):
        torch.testing.assert_close(theirs(*given)[0], model(*given)[0], rtol=1e-3, atol=1e-3)


def test_a_denoiser_has_the_dtypes_that_loading_gives_it(tmp_path):
    sizes = {"num_attention_heads": 1, "text_dim": 8, "ffn_dim": 16, "num_layers": 1}
    WanTransformer3DModel(**sizes).save_pretrained(tmp_path)
    loaded = WanTransformer3DModel.from_pretrained(tmp_path, torch_dtype=torch.bfloat16)
    ours, theirs = [
        {name: x.dtype for name, x in (*model.named_parameters(), *model.named_buffers())}
        for model in (WAN_1_3B.without_weights(**sizes), loaded)
    ]
    assert ours == theirs
    assert set(ours.values()) == {torch.bfloat16, torch.float32}


@pytest.mark.parametrize("way", [plain, partial(gpt_oss.fused, gating=True)])
def test_with_checkpoints_each_expert_is_in_four_products(way):
    found = Counter()
    for (_, call), n in record(gpt_oss.Training(TINY, TOKENS), way)[0].counts.items():
        if "grouped" in call.name:
            left, right = call.tensors[:2]
            found[call.name] += n * left.shape[0] * left.shape[1] * right.shape[-1]
    name = "_grouped_mm" if way is plain else "grouped_matmul"
    assert found == {name: 4 * TOKENS * CHOSEN * 3 * DEPTH * INNER}


def test_only_pytorchs_grouped_product_is_launched_for_each_expert():
    launch_us, tflops, _ = PRODUCT.constants
    operands = meta(8 * 4096, 2048), meta(8, 2048, 4096), meta(8, dtype=torch.int32)
    flops_us = 2 * 8 * 4096 * 2048 * 4096 / tflops / 1e6
    assert us_of(torch._grouped_mm, *operands) == pytest.approx(8 * launch_us + flops_us)
    assert us_of(operators.grouped_matmul, *operands, None) == pytest.approx(launch_us + flops_us)


def test_a_convolution_over_patches_costs_its_linear_layer():
    convolved = us_of(torch.conv2d, meta(1, 512, 128, 128), meta(4096, 512, 2, 2), None, 2)
    assert convolved == pytest.approx(us_of(torch.mm, meta(64 * 64, 2048), meta(2048, 4096)))


@pytest.mark.parametrize("window", [1024, 4096])
def test_attention_is_charged_for_the_keys_that_it_sees(window):
    seen = sum(min(query + 1, window) for query in range(4096))
    found = us_of(operators.fusion_attention, *[meta(1, 8, 4096, 128)] * 3, meta(8), window)
    assert found == pytest.approx(8 * 4 * 128 * seen / 106e6, rel=1e-3)


def test_no_measured_layer_norm_beats_its_price():
    rows = measurements("LayerNormV3")
    assert len(rows) == 4
    assert all(NORM.us(Work(row.bytes_moved)) < row.median_us for row in rows)
    found = us_of(torch.ops.aten.native_layer_norm, meta(480, 4608), [4608], None, None, 1e-6)
    assert found == pytest.approx(NORM.us(Work(4 * 480 * 4608)), rel=1e-3)

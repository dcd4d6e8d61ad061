"""A patched model of each family computes what it did before, through our operators."""

import copy

import pytest
import torch
from diffusers.models.attention import FeedForward

import ascend_kernels
from integrations.small_models import LAYERS, build, logits_and_gradients, tokens, worst_error

ROTARY = {"rotary_mul": 2 * LAYERS}
GATED = {"gelu_mul": LAYERS}
EXPERTS = dict(num_experts=2, num_experts_per_tok=1, moe_intermediate_size=16)
FAMILIES = {
    "llama": ({}, ROTARY),
    "mistral": ({}, ROTARY),
    "mixtral": ({}, ROTARY),
    "qwen2": ({}, ROTARY),
    "qwen3": ({}, ROTARY),
    "qwen3_moe": (EXPERTS, ROTARY),
    "gemma": ({}, ROTARY | GATED),
    "gemma2": ({}, ROTARY | GATED),
    "gemma3_text": ({}, ROTARY | GATED),
    "t5": ({}, GATED),
    "mt5": ({}, GATED),
    "modernbert": ({}, ROTARY | {"geglu": LAYERS}),
}
FLOAT32_ERROR = 3e-5


@pytest.mark.parametrize("family", FAMILIES)
def test_logits_and_gradients_stay(family, calls):
    settings, expected_calls = FAMILIES[family]
    model = build(family, **settings)
    before = logits_and_gradients(model)
    ascend_kernels.patch(model)
    assert worst_error(logits_and_gradients(model), before) < FLOAT32_ERROR
    assert calls(lambda: model(input_ids=tokens(), labels=tokens())) == expected_calls


@pytest.mark.parametrize(
    ("family", "kernels"),
    [
        ("gemma2", {"gelu_mul", "gelu_mul_grad", "rotary"}),
        ("modernbert", {"gelu_mul", "gelu_mul_grad", "rotary"}),
        ("t5", {"gelu_mul", "gelu_mul_grad"}),
    ],
)
def test_runs_on_the_ascend_c_kernels(family, kernels):
    model = build(family)
    before = logits_and_gradients(model)
    ascend_kernels.patch(model)
    with ascend_kernels.simulate() as run:
        after = logits_and_gradients(model)
    assert worst_error(after, before) < FLOAT32_ERROR
    assert {launch.kernel for launch in run.launches} == kernels


@pytest.mark.parametrize(
    ("activation", "form"),
    [
        ("gelu", "erf"),
        ("gelu_python", "erf"),
        ("gelu_new", "tanh"),
        ("gelu_fast", "tanh"),
        ("gelu_accurate", "tanh"),
        ("gelu_pytorch_tanh", "tanh"),
    ],
)
@pytest.mark.parametrize("family", ["gemma2", "modernbert"])
def test_the_gelu_form_follows_the_model(family, activation, form):
    model = build(family, hidden_activation=activation).double().eval()
    mlp = model.model.layers[0].mlp
    x = torch.randn(5, 32, dtype=torch.float64)
    before = mlp(x)
    report = ascend_kernels.patch(model)
    assert report.changed["model.layers.0.mlp"].endswith(f"{form} form")
    torch.testing.assert_close(mlp(x), before, rtol=1e-8, atol=1e-8)


@pytest.mark.parametrize("family", ["llama", "gemma3_text", "t5"])
def test_greedy_text_stays(family):
    model = build(family).eval()
    options = dict(max_new_tokens=6, min_new_tokens=6, do_sample=False)
    before = model.generate(tokens(), **options)
    ascend_kernels.patch(model)
    assert torch.equal(model.generate(tokens(), **options), before)


@pytest.mark.parametrize("autocast", [False, True])
@pytest.mark.parametrize("family", ["gemma3_text", "qwen3", "modernbert", "t5"])
def test_bfloat16_is_about_as_close_to_float32_as_before(family, autocast):
    model = build(family).eval()
    inputs = dict(input_ids=tokens(), labels=tokens())
    exact = model(**inputs).logits
    model = model if autocast else model.bfloat16()
    with torch.autocast("cpu", torch.bfloat16, enabled=autocast):
        before = model(**inputs).logits
        ascend_kernels.patch(model)
        after = model(**inputs).logits
    assert after.dtype == before.dtype
    assert (after - exact).norm() < 1.5 * (before - exact).norm()


def test_a_half_precision_t5_keeps_its_float32_output_layer():
    mlp = build("t5").eval().encoder.block[0].layer[1].DenseReluDense.half()
    mlp.wo.float()
    x = torch.randn(3, 32).half()
    before = mlp(x)
    assert ascend_kernels.patch(mlp).changed
    torch.testing.assert_close(mlp(x), before, rtol=1e-2, atol=1e-2)


def test_diffusers_geglu(calls):
    torch.manual_seed(0)
    block = FeedForward(16, activation_fn="geglu")
    patched = copy.deepcopy(block)
    assert ascend_kernels.patch(patched).changed == {"net.0": "geglu, erf form"}
    x = (3 * torch.randn(2, 5, 16)).requires_grad_()
    results = [
        dict(enumerate([y, *torch.autograd.grad(y.square().sum(), [x, *model.parameters()])]))
        for model in (patched, block)
        for y in [model(x)]
    ]
    assert worst_error(*results) < 3e-6
    assert calls(lambda: patched(x)) == {"geglu": 1}


def test_diffusers_geglu_is_recognised_where_it_would_call_torch_npu(monkeypatch):
    block = FeedForward(16, activation_fn="geglu")
    x = torch.randn(5, 16)
    before = block(x)
    monkeypatch.setattr("diffusers.models.activations.is_torch_npu_available", lambda: True)
    assert ascend_kernels.patch(block).changed
    torch.testing.assert_close(block(x), before)

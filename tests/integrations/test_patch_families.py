"""A patched model of each family computes what it did before, through our operators."""

import copy

import pytest
import torch
from diffusers.hooks._helpers import AttentionProcessorRegistry
from diffusers.models.attention import FeedForward

import ascend_kernels
from integrations import small_models
from integrations.small_models import LAYERS, build, logits_and_gradients, tokens
from models import pictures, tiny
from models.audit import FLOAT32_ERROR, audit, results, worst_error
from models.watch import Watch

pytestmark = pytest.mark.slow
NORMS = {"rms_norm", "add_rms_norm"}
LLAMA, PACKED = {*NORMS, "rotary_qk", "silu_mul"}, {*NORMS, "rotary_qk", "swiglu"}
COVERED = {
    **dict.fromkeys(["llama", "qwen3", "qwen2_vl"], LLAMA),
    **dict.fromkeys(["qwen3_moe", "mixtral", "phi3", "glm4"], PACKED),
    **dict.fromkeys(["deepseek_v2", "deepseek_v3", "llama4_text"], LLAMA | PACKED),
    "gemma3_text": {*NORMS, "rotary_qk", "gelu_mul"},
    "t5": {"rms_norm", "gelu_mul"},
    "modernbert": {"rotary_qk", "geglu"},
    "cohere": {"rotary_qk", "silu_mul"},
    "olmo2": {"rms_norm", "rotary_qk", "silu_mul"},
    "nanochat": {*NORMS, "rotary_qk"},
    "gpt_neox": {"rotary_qk"},
    "gptj": {"rotary_mul"},
}


def operators(watch):
    return {name for calls in watch.ours.values() for name in calls}


@pytest.mark.parametrize("family", COVERED)
def test_a_family_is_fully_covered(family):
    model = tiny.build(family)
    report, watch = audit(model, tiny.inputs(model))
    assert operators(watch) == COVERED[family]
    assert (report.left, watch.eager) == ({}, {})
    if COVERED[family] >= NORMS:
        assert not watch.operators.keys() & {"rsqrt", "silu", "gelu"}


ROTARY, GATED = {"rotary_qk": LAYERS}, {"gelu_mul": LAYERS}
TWO_NORMS = {"rms_norm": LAYERS + 1, "add_rms_norm": LAYERS}
FOUR_NORMS = {"rms_norm": 3 * LAYERS + 1, "add_rms_norm": LAYERS}
SILU = ROTARY | TWO_NORMS | {"silu_mul": LAYERS}
HEAD_NORMS = {"rms_norm": 3 * LAYERS + 1}
CALLS = {
    "llama": SILU,
    "qwen3": SILU | HEAD_NORMS,
    "gemma": ROTARY | GATED | TWO_NORMS,
    "gemma2": ROTARY | GATED | FOUR_NORMS,
    "gemma3_text": ROTARY | GATED | FOUR_NORMS | {"rms_norm": 5 * LAYERS + 1},
    "t5": GATED | {"rms_norm": 7},
    "modernbert": ROTARY | {"geglu": LAYERS},
}


@pytest.mark.parametrize("family", CALLS)
def test_training_with_dropout_keeps_logits_and_gradients(family, calls):
    model = build(family)
    before = logits_and_gradients(model)
    ascend_kernels.patch(model)
    assert small_models.worst_error(logits_and_gradients(model), before) < FLOAT32_ERROR
    expected = CALLS[family] | {"_token_scores": 1}
    assert calls(lambda: model(input_ids=tokens(), labels=tokens())) == expected


@pytest.mark.parametrize(
    ("family", "kernels"),
    [
        ("gemma2", {"rotary_qk", "rms_norm", "rms_norm_grad"}),
        ("modernbert", {"rotary_qk"}),
        ("t5", {"rms_norm", "rms_norm_grad"}),
    ],
)
def test_trains_on_the_ascend_c_kernels(family, kernels):
    model = build(family)
    before = logits_and_gradients(model)
    ascend_kernels.patch(model)
    with ascend_kernels.simulate() as run:
        after = logits_and_gradients(model)
    assert small_models.worst_error(after, before) < FLOAT32_ERROR
    launched = {launch.kernel for launch in run.launches} - {"sum_parts"}
    assert launched == {"gelu_mul", "gelu_mul_grad", "token_scores", "token_scores_grad", *kernels}


@pytest.mark.parametrize("family", ["gemma3n_text", "recurrent_gemma", "qwen3_next", "bitnet"])
def test_the_report_of_an_unusual_family_is_true(family):
    model = tiny.build(family)
    assert audit(model, tiny.inputs(model))[0].changed


@pytest.mark.parametrize("experts", ["eager", "batched_mm", "grouped_mm"])
@pytest.mark.parametrize(("family", "runs"), [("mixtral", "swiglu"), ("gpt_oss", "clamped_swiglu")])
def test_each_way_of_running_experts(family, runs, experts):
    model = tiny.build(family)
    model.set_experts_implementation(experts)
    report, watch = audit(model, tiny.inputs(model))
    assert watch.ours["model.layers.0.mlp.experts"][runs]
    assert not report.left
    assert not watch.eager


@pytest.mark.parametrize(
    ("family", "settings"),
    [
        ("deepseek_v3", dict(rope_interleave=False)),
        ("phi3", dict(rope_parameters=dict(rope_theta=1e4, partial_rotary_factor=0.5))),
        ("llama", dict(num_key_value_heads=1, mlp_bias=True)),
    ],
)
def test_other_settings(family, settings):
    model = tiny.build(family, **settings)
    assert not audit(model, tiny.inputs(model))[1].eager


@pytest.mark.parametrize("name", pictures.MODELS)
def test_vision_towers_and_diffusion_transformers(name):
    report, watch = audit(*pictures.MODELS[name]())
    assert operators(watch) & {"rotary_mul", "rotary_qk"}
    assert (report.left, watch.eager) == ({}, {})


def test_diffusers_still_finds_a_processor_by_its_class():
    model, _ = pictures.MODELS["flux"]()
    processor = model.transformer_blocks[0].attn.processor
    plain = type(processor)
    ascend_kernels.patch(model)
    assert type(processor) is not plain
    assert AttentionProcessorRegistry.get(type(processor)) == AttentionProcessorRegistry.get(plain)


@pytest.mark.parametrize("chip", ["910B", "950"])
@pytest.mark.parametrize("family", ["qwen3_moe", "gemma3_text", "deepseek_v3"])
def test_runs_on_the_ascend_c_kernels(family, chip):
    model = tiny.build(family)
    inputs = tiny.inputs(model)
    before = results(model, inputs)
    ascend_kernels.patch(model)
    watch = Watch(model)
    with ascend_kernels.simulate(chip) as run:
        assert worst_error(results(model, inputs, watch), before) < FLOAT32_ERROR
    assert operators(watch) == COVERED[family]
    assert len(run.launches) >= 3 * sum(watch.operators[name] for name in operators(watch))


@pytest.mark.parametrize("family", ["llama", "gemma3_text", "deepseek_v3", "t5"])
def test_greedy_text_stays(family):
    model = tiny.build(family)
    options = dict(max_new_tokens=6, min_new_tokens=6, do_sample=False, bos_token_id=1)
    before = model.generate(tokens(), **options)
    ascend_kernels.patch(model)
    assert torch.equal(model.generate(tokens(), **options), before)


def dtypes_and_logits(model):
    """The activations stay unhooked, since a hook there turns the fusion off."""
    seen = {}

    def note(module, args, y):
        seen[module] = getattr(y[0] if isinstance(y, tuple) else y, "dtype", None)

    hooks = [
        m.register_forward_hook(note) for name, m in model.named_modules() if "act" not in name
    ]
    with torch.no_grad():
        logits = model(**tiny.inputs(model)).logits
    for hook in hooks:
        hook.remove()
    return seen, logits


@pytest.mark.parametrize("mode", ["bfloat16", "autocast", "float32 norms"])
@pytest.mark.parametrize("family", ["gemma3_text", "qwen3", "modernbert", "t5", "deepseek_v2"])
def test_in_16_bits_every_dtype_stays_and_the_error_does_not_grow(family, mode):
    model = tiny.build(family)
    _, exact = dtypes_and_logits(model)
    for name, weight in model.named_parameters():
        if mode == "bfloat16" or (mode == "float32 norms" and "norm" not in name):
            weight.data = weight.data.bfloat16()
    if family == "deepseek_v2":
        model.set_experts_implementation("eager")
    with torch.autocast("cpu", torch.bfloat16, enabled=mode != "bfloat16"):
        dtypes, before = dtypes_and_logits(model)
        ascend_kernels.patch(model)
        patched_dtypes, after = dtypes_and_logits(model)
    assert patched_dtypes == dtypes
    assert (after - exact).abs().median() < 1.5 * (before - exact).abs().median()
    assert (after - exact).norm() < 1.5 * (before - exact).norm()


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


def test_a_half_precision_t5_keeps_its_float32_output_layer():
    mlp = build("t5").eval().encoder.block[0].layer[1].DenseReluDense.half()
    mlp.wo.float()
    x = torch.randn(3, 32).half()
    before = mlp(x)
    assert ascend_kernels.patch(mlp).changed
    torch.testing.assert_close(mlp(x), before, rtol=1e-2, atol=1e-2)


@pytest.mark.parametrize(("name", "runs"), [("geglu", "geglu, erf form"), ("swiglu", "swiglu")])
def test_the_gated_layers_of_diffusers(name, runs, calls):
    torch.manual_seed(0)
    block = FeedForward(16, activation_fn=name)
    patched, x = copy.deepcopy(block), (3 * torch.randn(2, 5, 16)).requires_grad_()
    report, _ = audit(patched, dict(hidden_states=x))
    assert report.changed == {"net.0": runs}
    both = [
        dict(enumerate([y, *torch.autograd.grad(y.square().sum(), [x, *model.parameters()])]))
        for model in (patched, block)
        for y in [model(x)]
    ]
    assert small_models.worst_error(*both) < 3e-6
    assert calls(lambda: patched(x)) == {name: 1}

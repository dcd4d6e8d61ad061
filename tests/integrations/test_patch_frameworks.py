"""Beside a framework that puts torch_npu's operators into the model, `patch` takes the rest."""

import types

import pytest
import torch
from diffusers.models.attention import FeedForward
from transformers.models.qwen3 import modeling_qwen3 as qwen3

import ascend_kernels
from integrations.small_models import LAYERS, build, logits_and_gradients, tokens, worst_error
from models.files import imported

pytestmark = pytest.mark.slow
# A stand-in for torch_npu, and a framework's code that calls it.
FRAMEWORK = """
import collections, types
calls = collections.Counter()

def _norm(x, weight, epsilon):
    calls["norm"] += 1
    return F.rms_norm(x, weight.shape, weight, epsilon), None

def _swiglu(x, dim):
    calls["mlp"] += 1
    gate, up = x.chunk(2, dim)
    return F.silu(gate) * up

def _rotary(x, cos, sin):
    calls["rotary"] += 1
    left, right = x.chunk(2, -1)
    return x * cos + torch.cat([-right, left], -1) * sin

torch_npu = types.SimpleNamespace(npu_rms_norm=_norm, npu_swiglu=_swiglu, npu_rotary_mul=_rotary)

def norm(self, x):
    return torch_npu.npu_rms_norm(x, self.weight, epsilon=self.variance_epsilon)[0]

def mlp(self, x):
    both = torch.cat([self.gate_proj(x), self.up_proj(x)], -1)
    return self.down_proj(torch_npu.npu_swiglu(both, dim=-1))

def rotary(q, k, cos, sin):
    return [torch_npu.npu_rotary_mul(x, cos[:, None], sin[:, None]) for x in (q, k)]

class NpuRMSNorm(nn.Module):
    forward = norm
"""
NORMS = 4 * LAYERS + 1
OURS = {
    "norm": {"rms_norm": NORMS - LAYERS, "add_rms_norm": LAYERS},
    "mlp": {"silu_mul": LAYERS},
    "rotary": {"rotary_qk": LAYERS},
}
THEIRS = {"norm": NORMS, "mlp": LAYERS, "rotary": 2 * LAYERS}
WHERE = {
    "norm": ("model.layers.0.post_attention_layernorm", "npu_rms_norm"),
    "mlp": ("model.layers.0.mlp", "npu_swiglu"),
    "rotary": ("model.layers.0.self_attn", "npu_rotary_mul"),
}


def as_verl(model, framework, kind, replace):
    """On the class, and in the module."""
    if kind == "rotary":
        replace(qwen3, "apply_rotary_pos_emb", framework.rotary)
    else:
        cls = qwen3.Qwen3RMSNorm if kind == "norm" else qwen3.Qwen3MLP
        replace(cls, "forward", getattr(framework, kind))


def as_ms_swift(model, framework, kind, replace):
    """With a norm of its own class."""
    for module in model.modules():
        if isinstance(module, qwen3.Qwen3RMSNorm):
            module.__class__ = framework.NpuRMSNorm


def as_llama_factory(model, framework, kind, replace):
    """On each instance."""
    for module in model.modules():
        if isinstance(module, qwen3.Qwen3RMSNorm if kind == "norm" else qwen3.Qwen3MLP):
            module.forward = types.MethodType(getattr(framework, kind), module)


@pytest.mark.parametrize("patch_first", [False, True])
@pytest.mark.parametrize(
    ("install", "kind"),
    [
        *[(as_verl, kind) for kind in OURS],
        (as_ms_swift, "norm"),
        (as_llama_factory, "norm"),
        (as_llama_factory, "mlp"),
    ],
)
def test_their_operator_stays(install, kind, patch_first, tmp_path, monkeypatch, calls):
    model, framework = build("qwen3"), imported(tmp_path, FRAMEWORK)
    before = logits_and_gradients(model)
    if patch_first:
        ascend_kernels.patch(model)
    install(model, framework, kind, monkeypatch.setattr)
    for _ in range(2):
        report = None if patch_first else ascend_kernels.patch(model)
        framework.calls.clear()
        rest = {name: n for other in OURS.keys() - {kind} for name, n in OURS[other].items()}
        assert calls(lambda: model(tokens())) == rest
        assert framework.calls == {kind: THEIRS[kind]}
        assert worst_error(logits_and_gradients(model), before) < 3e-5
        assert calls(lambda: model(tokens(), labels=tokens())) == rest | {"_token_scores": 1}
        patch_first = False
    name, operator = WHERE[kind]
    assert report.left[name] == f"already fused: {framework.__name__} calls {operator}"


def test_diffusers_keeps_its_own_call_of_torch_npu(monkeypatch, calls):
    block, x = FeedForward(16, activation_fn="geglu"), torch.randn(5, 16)
    assert ascend_kernels.patch(block).changed == {"net.0": "geglu, erf form"}
    vendor = types.SimpleNamespace(npu_geglu=lambda x, **options: [x[:, :64]])
    monkeypatch.setattr("diffusers.models.activations.torch_npu", vendor, raising=False)
    monkeypatch.setattr("diffusers.utils.import_utils._torch_npu_available", True)
    assert calls(lambda: block(x)) == {}
    report = ascend_kernels.patch(FeedForward(16, activation_fn="geglu"))
    assert report.changed == {}
    assert report.left == {"net.0": "already fused: diffusers.models.activations calls npu_geglu"}


def test_a_hub_kernel_that_kernelize_has_chosen_stays(calls):
    model = build("qwen3")
    ascend_kernels.patch(model, kinds="rotary")
    for layer in model.model.layers:
        (helper,) = layer.self_attn._kernel_funcs.values()
        helper.forward = types.MethodType(lambda self, q, k, *tables: (q, k), helper)
    assert calls(lambda: model(tokens())) == {}

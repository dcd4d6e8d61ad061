"""What `patch` does not recognise is left alone, and the report says why."""

import functools
import inspect
import re
import types

import pytest
import torch
from transformers import AutoModelForCausalLM
from transformers.integrations import moe
from transformers.models.gemma2 import modeling_gemma2 as gemma2

import ascend_kernels
from integrations.small_models import build, logits_and_gradients, tokens, worst_error
from models.audit import audit
from models.watch import Watch

MLP, ATTENTION = "model.layers.0.mlp", "model.layers.0.self_attn"
pytestmark = pytest.mark.slow


def reason_for_leaving(model, name):
    before = logits_and_gradients(model)
    report, watch = ascend_kernels.patch(model), Watch(model)
    assert name not in report.changed
    with watch:
        assert worst_error(logits_and_gradients(model), before) < 3e-5
    assert name not in watch.ours
    return report.left[name]


def test_the_report_groups_layers():
    lines = str(ascend_kernels.patch(build("llama", hidden_act="relu"))).splitlines()
    assert lines == [
        "Changed 10 modules",
        "  1 x the model: cross_entropy, if labels is not None",
        "  2 x model.layers.*: add_rms_norm",
        "  2 x model.layers.*.self_attn: rotary_qk",
        "  2 x model.layers.*.input_layernorm: rms_norm",
        "  2 x model.layers.*.post_attention_layernorm: rms_norm",
        "  1 x model.norm: rms_norm",
        "Left 2 modules",
        "  2 x model.layers.*.mlp: its activation, ReLU, is not plain SiLU or GELU",
    ]


def test_the_report_does_not_claim_that_nothing_more_could_be_fused():
    text = str(ascend_kernels.patch(build("modernbert")))
    assert "Left 0" not in text
    assert text.endswith(
        "loss was left. Other layers, such as a plain LayerNorm, were not looked at."
    )


def test_the_source_that_runs(monkeypatch):
    report = ascend_kernels.patch(build("gemma2"))
    sources = {name: report.source(name) for name in report.changed}
    for name, source in sources.items():
        assert "_ascend" not in source
        assert f"{report.changed[name].partition(',')[0]}(" in source
        compile(source, name, "exec")
    assert "    cos, sin = position_embeddings\n" in sources[ATTENTION]
    assert "F.linear(" in report.source(f"{MLP}.up_proj")
    monkeypatch.setattr(gemma2, "rotate_half", lambda x: x)
    assert "rotary_qk" not in report.source(ATTENTION)
    monkeypatch.setattr(gemma2.Gemma2MLP, "forward", clamped)
    assert "def clamped(" in report.source(MLP)
    with pytest.raises(KeyError, match="no module named 'mlp'"):
        report.source("mlp")


def test_a_model_with_nothing_to_change():
    report = ascend_kernels.patch(torch.nn.TransformerEncoderLayer(8, 2, 8, activation="gelu"))
    assert (report.changed, report.left) == ({}, {})
    assert "Changed nothing" in str(report)


def test_something_that_is_not_a_module():
    with pytest.raises(TypeError, match=r"patch: model must be a torch\.nn\.Module, got str"):
        ascend_kernels.patch("google/flan-t5-small")


@pytest.mark.parametrize("activation", ["quick_gelu", "gelu_10", "relu"])
def test_another_activation(activation):
    model = build("gemma2", hidden_activation=activation)
    assert "not plain SiLU or GELU" in reason_for_leaving(model, MLP)


def test_a_gelu_that_was_tampered_with():
    model = build("gemma2", hidden_activation="gelu")
    model.get_submodule(MLP).act_fn.act = torch.relu
    assert "not plain SiLU or GELU" in reason_for_leaving(model, MLP)


def test_a_hook_on_the_activation():
    model = build("gemma2")
    model.get_submodule(MLP).act_fn.register_forward_hook(lambda module, args, out: 2 * out)
    assert "hook on its activation" in reason_for_leaving(model, MLP)


@pytest.mark.parametrize("name", [MLP, ATTENTION])
def test_a_subclass(name):
    model = build("gemma2")
    module = model.get_submodule(name)

    class Mine(type(module)):
        def forward(self, *args, **kwargs):
            return super().forward(*args, **kwargs)

    module.__class__ = Mine
    assert "Mine is not a class of Transformers" in reason_for_leaving(model, name)


@pytest.mark.parametrize("name", [MLP, ATTENTION])
def test_a_forward_replaced_on_the_instance(name):
    model = build("gemma2")
    module = model.get_submodule(name)
    module.forward = functools.partial(type(module).forward, module)
    assert "replaced its forward" in reason_for_leaving(model, name)


def clamped(self, x):
    return self.down_proj(self.act_fn(self.gate_proj(x)).clamp(max=1) * self.up_proj(x))


def test_an_mlp_class_that_computes_something_else(monkeypatch):
    monkeypatch.setattr(gemma2.Gemma2MLP, "forward", clamped)
    assert "its gating is not" in reason_for_leaving(build("gemma2"), MLP)


def swapped(self, x):
    return self.down_proj(self.act_fn(self.up_proj(x)) * self.gate_proj(x))


def clamped_gate(self, x):
    return self.down_proj(self.act_fn(self.gate_proj(x).clamp(max=1)) * self.up_proj(x))


def differs_in_training(self, x):
    return self.down_proj(self.act_fn(self.gate_proj(x)) * self.up_proj(x) * (1 + self.training))


def reads_a_setting(self, x):
    return self.down_proj(self.act_fn(self.gate_proj(x)) * self.up_proj(x) / self.hidden_size)


@pytest.mark.parametrize("forward", [swapped, clamped_gate, differs_in_training, reads_a_setting])
def test_the_code_around_the_gating_stays(forward, monkeypatch):
    monkeypatch.setattr(gemma2.Gemma2MLP, "forward", forward)
    assert MLP in audit(build("gemma2"), dict(input_ids=tokens()))[0].changed


def test_experts_that_another_library_runs():
    model = build("mixtral")
    model.config._experts_implementation = "sonicmoe"
    assert ascend_kernels.patch(model).left[f"{MLP}.experts"] == "sonicmoe runs its experts"


def first_expert(layer, x, experts, weights):
    return layer._apply_gate(x @ layer.gate_up_proj[0]) @ layer.down_proj[0]


def test_another_librarys_experts_that_call_the_layers_gating(monkeypatch):
    monkeypatch.setitem(moe.ALL_EXPERTS_FUNCTIONS._local_mapping, "theirs", first_expert)
    model = build("gpt_oss")
    model.config._experts_implementation = "theirs"
    report, _ = audit(model, dict(input_ids=tokens()))
    assert report.changed[f"{MLP}.experts"] == "clamped_swiglu"


def test_a_changed_rotation(monkeypatch):
    monkeypatch.setattr(gemma2, "rotate_half", lambda x: x.flip(-1))
    assert "not one that we know" in reason_for_leaving(build("gemma2"), ATTENTION)


def test_a_decorator_that_is_not_a_closure(monkeypatch):
    class Decorator:
        def __init__(self, function):
            functools.update_wrapper(self, function)

        def __get__(self, module, cls):
            return self if module is None else types.MethodType(self.__wrapped__, module)

        def __call__(self, *args, **kwargs):
            return self.__wrapped__(*args, **kwargs)

    attention = gemma2.Gemma2Attention
    monkeypatch.setattr(attention, "forward", Decorator(attention.forward))
    assert "decorator" in reason_for_leaving(build("gemma2"), ATTENTION)


def test_a_model_that_brings_its_own_code(tmp_path, monkeypatch):
    """Its file is a copy of the installed Gemma 2, under another module's name."""
    source = inspect.getsource(gemma2).replace("from ... ", "from transformers ")
    source = source.replace("from ...", "from transformers.")
    source = source.replace("from .configuration", "from transformers.models.gemma2.configuration")
    model = build("gemma2")
    model.config.auto_map = {"AutoModelForCausalLM": "remote.Gemma2ForCausalLM"}
    model.save_pretrained(tmp_path / "model")
    (tmp_path / "model" / "remote.py").write_text(re.sub(r"\n *@auto_docstring\b.*", "", source))
    monkeypatch.setattr("transformers.dynamic_module_utils.HF_MODULES_CACHE", str(tmp_path))
    monkeypatch.syspath_prepend(tmp_path)
    model = AutoModelForCausalLM.from_pretrained(tmp_path / "model", trust_remote_code=True)
    refused = ascend_kernels.patch(model)
    assert (refused.changed, "`include`" in refused.left[MLP]) == ({}, True)
    report, watch = audit(model, dict(input_ids=tokens()), include=True)
    assert (report.left, watch.eager) == ({}, {})
    assert report.changed.keys() >= refused.left.keys()

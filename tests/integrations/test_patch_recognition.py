"""What `patch` does not recognise is left alone, and the report says why."""

import functools
import types

import pytest
import torch
from transformers.models.gemma2 import modeling_gemma2 as gemma2

import ascend_kernels
from integrations.small_models import build, logits_and_gradients, worst_error

MLP, ATTENTION = "model.layers.0.mlp", "model.layers.0.self_attn"


def reason_for_leaving(model, name):
    cls, before = type(model.get_submodule(name)), logits_and_gradients(model)
    report = ascend_kernels.patch(model)
    assert type(model.get_submodule(name)) is cls
    assert name not in report.changed
    assert worst_error(logits_and_gradients(model), before) < 3e-5
    return report.left[name]


def test_the_report_groups_layers():
    lines = str(ascend_kernels.patch(build("llama"))).splitlines()
    assert lines[:3] == [
        "Changed 2 modules",
        "  2 x model.layers.*.self_attn: rotary_mul",
        "Left 2 modules",
    ]
    assert lines[3].startswith("  2 x model.layers.*.mlp: its activation is SiLU")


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
    assert "not a GELU that we know" in reason_for_leaving(model, MLP)


def test_a_gelu_that_was_tampered_with():
    model = build("gemma2", hidden_activation="gelu")
    model.get_submodule(MLP).act_fn.act = torch.relu
    assert "compute something else" in reason_for_leaving(model, MLP)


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


@pytest.mark.parametrize(
    "hidden",
    [
        lambda mlp, x: mlp.act_fn(mlp.up_proj(x)) * mlp.gate_proj(x),
        lambda mlp, x: mlp.act_fn(mlp.gate_proj(x).clamp(max=100)) * mlp.up_proj(x),
        lambda mlp, x: mlp.act_fn(mlp.gate_proj(x)) * mlp.up_proj(x) * (1 + mlp.training),
        lambda mlp, x: mlp.act_fn(mlp.gate_proj(x)) * mlp.up_proj(x) / mlp.hidden_size,
    ],
    ids=["halves swapped", "clamped", "differs in training", "reads a setting"],
)
def test_an_mlp_class_that_computes_something_else(hidden, monkeypatch):
    monkeypatch.setattr(gemma2.Gemma2MLP, "forward", lambda mlp, x: mlp.down_proj(hidden(mlp, x)))
    assert "not a plain gated GELU" in reason_for_leaving(build("gemma2"), MLP)


def test_a_changed_rotation(monkeypatch):
    monkeypatch.setattr(gemma2, "rotate_half", lambda x: x.flip(-1))
    assert "not the plain rotation" in reason_for_leaving(build("gemma2"), ATTENTION)


def test_a_family_that_interleaves_under_the_same_name():
    assert "not the plain rotation" in reason_for_leaving(build("cohere"), ATTENTION)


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

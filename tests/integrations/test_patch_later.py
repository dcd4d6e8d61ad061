"""Code that is replaced after `patch` acts as it does in a plain model."""

import copy
import inspect

import accelerate
import peft
import pytest
import torch
from transformers.models.llama import modeling_llama as llama

import ascend_kernels
from integrations.small_models import build, logits_and_gradients, tokens, worst_error
from models import pictures

pytestmark = pytest.mark.slow
CLASSES = [llama.LlamaRMSNorm, llama.LlamaMLP, llama.LlamaAttention, llama.LlamaDecoderLayer]


@pytest.fixture
def pair():
    plain = build("llama", use_cache=False)
    patched = copy.deepcopy(plain)
    ascend_kernels.patch(patched)
    return plain, patched


def doubling(old):
    def forward(self, *args, **kwargs):
        y = old(self, *args, **kwargs)
        return (2 * y[0], *y[1:]) if isinstance(y, tuple) else 2 * y

    return forward


def assert_same(model, expected):
    assert worst_error(logits_and_gradients(model), expected) < 3e-5


@pytest.mark.parametrize("name", [*CLASSES, "rotate_half", "apply_rotary_pos_emb"])
def test_a_forward_or_a_helper(name, pair, monkeypatch, calls):
    plain, patched = pair
    before, fused = logits_and_gradients(plain), calls(lambda: patched(tokens()))
    with monkeypatch.context() as later:
        if name in CLASSES:
            later.setattr(name, "forward", doubling(name.forward))
        else:
            later.setattr(llama, name, doubling(getattr(llama, name)))
        expected = logits_and_gradients(plain)
        assert worst_error(expected, before) > 1e-2
        assert_same(patched, expected)
    assert calls(lambda: patched(tokens())) == fused


def test_a_forward_that_is_replaced_through_a_layers_type(pair, monkeypatch):
    plain, patched = pair
    with monkeypatch.context() as later:
        later.setattr(llama.LlamaRMSNorm, "forward", doubling(llama.LlamaRMSNorm.forward))
        expected = logits_and_gradients(plain)
    cls = type(patched.model.norm)
    monkeypatch.setattr(cls, "forward", doubling(cls.forward))
    assert_same(patched, expected)
    assert_same(copy.deepcopy(patched), expected)
    ascend_kernels.patch(patched).undo()
    assert_same(patched, expected)


def test_a_replacement_that_would_call_itself_for_ever_says_why(pair, monkeypatch):
    norm = pair[1].model.norm
    monkeypatch.setattr(llama.LlamaRMSNorm, "forward", doubling(type(norm).forward))
    with pytest.raises(RecursionError, match="take the old one from transformers"):
        norm(torch.ones(32))


def test_a_forward_that_calls_itself_on_pieces(pair, monkeypatch):
    def forward(self, x):
        return torch.cat([self(row) for row in x.split(1)]) if len(x) > 1 else x.tanh()

    monkeypatch.setattr(llama.LlamaMLP, "forward", forward)
    assert_same(pair[1], logits_and_gradients(pair[0]))


@pytest.mark.parametrize(
    "order",
    [
        "offload patch replace patch",
        "patch offload replace undo",
        "patch replace offload restore",
        "replace offload patch restore undo",
        "patch wrap replace",
        "patch replace wrap replace undo",
    ],
)
def test_a_hook_keeps_the_forward_that_it_took(order, monkeypatch):
    models, cls = [build("llama"), build("llama")], llama.LlamaRMSNorm

    def wrap(norm):
        norm.forward = lambda x, old=norm.forward: old(x)

    steps = {
        "offload": lambda: [accelerate.cpu_offload(it, torch.device("cpu")) for it in models],
        "wrap": lambda: [wrap(it.model.norm) for it in models],
        "patch": lambda: ascend_kernels.patch(models[0]),
        "undo": lambda: ascend_kernels.patch(models[0], kinds=[]).undo(),
        "replace": lambda: monkeypatch.setattr(cls, "forward", doubling(cls.forward)),
        "restore": monkeypatch.undo,
    }
    for step in order.split():
        steps[step]()
        ours, theirs = (model(tokens())[0] for model in models)
        assert (ours - theirs).norm() < 1e-4 * theirs.norm(), step


def test_a_norm_that_is_wrapped(pair):
    config = peft.LoraConfig(
        target_modules=["q_proj"], modules_to_save=["post_attention_layernorm"]
    )
    plain, patched = (peft.get_peft_model(model, config) for model in pair)
    torch.testing.assert_close(patched(tokens())[0], plain(tokens())[0], rtol=1e-4, atol=1e-4)


def test_diffusers_sees_the_signature_of_a_processors_new_call(monkeypatch):
    model, _ = pictures.MODELS["flux"]()
    processor = model.transformer_blocks[0].attn.processor
    cls = type(processor)
    ascend_kernels.patch(model)
    monkeypatch.setattr(cls, "__call__", lambda self, attn, group=None: group)
    assert list(inspect.signature(processor.__call__).parameters) == ["attn", "group"]
    assert processor(None, group=3) == 3


def test_like_layers_share_their_compiled_code(pair):
    x, tables, graphs = torch.randn(2, 7, 32), tuple(torch.randn(2, 1, 7, 8)), []
    run = torch.compile(lambda it: it(x, position_embeddings=tables), backend=graphs_into(graphs))
    for layer in pair[1].model.layers:
        run(layer)
    assert len(graphs) == 1


def graphs_into(graphs):
    return lambda graph, _: graphs.append(graph) or graph


def test_a_compiled_layer_follows(pair, monkeypatch):
    plain, patched = (model.model.layers[0] for model in pair)
    x, tables = torch.randn(2, 7, 32), tuple(torch.randn(2, 1, 7, 8))
    patched.compile(backend="eager", fullgraph=True)
    changes = [
        [],
        [(layer.mlp.act_fn, "forward", torch.tanh) for layer in (plain, patched)],
        [(llama, "rotate_half", doubling(llama.rotate_half))],
        [(llama.LlamaRMSNorm, "forward", doubling(llama.LlamaRMSNorm.forward))],
    ]
    for change in changes:
        for arguments in change:
            monkeypatch.setattr(*arguments)
        ours, theirs = (layer(x, position_embeddings=tables) for layer in (patched, plain))
        assert (ours - theirs).norm() < 1e-5 * theirs.norm()

"""A patched model is still an ordinary model."""

import copy
import io
import pickle

import accelerate
import pytest
import torch
from transformers.models.gemma2 import modeling_gemma2 as gemma2

import ascend_kernels
from integrations.small_models import LAYERS, build, logits_and_gradients, tokens, worst_error

FUSED = {
    "rms_norm": 3 * LAYERS + 1,
    "add_rms_norm": LAYERS,
    "rotary_qk": LAYERS,
    "gelu_mul": LAYERS,
}
pytestmark = pytest.mark.slow


@pytest.fixture
def model():
    return build("gemma2")


def assert_same(model, expected):
    assert worst_error(logits_and_gradients(model), expected) < 3e-5


def test_only_that_instance_changes(model, calls):
    sibling, library = build("gemma2"), dict(vars(gemma2))
    ascend_kernels.patch(model)
    assert calls(lambda: sibling(tokens())) == {}
    assert calls(lambda: build("gemma2")(tokens())) == {}
    public = [name for name in library if not name.startswith("_")]
    assert all(vars(gemma2)[name] is library[name] for name in public)


def test_parameters_keys_and_random_state_stay(model):
    parameters, keys, state = list(model.parameters()), [*model.state_dict()], torch.get_rng_state()
    ascend_kernels.patch(model)
    assert all(a is b for a, b in zip(model.parameters(), parameters, strict=True))
    assert [*model.state_dict()] == keys
    assert torch.equal(torch.get_rng_state(), state)


def test_patching_twice_then_undoing(model, calls):
    classes, before = [type(m) for m in model.modules()], logits_and_gradients(model)
    first, second = ascend_kernels.patch(model), ascend_kernels.patch(model)
    assert second.changed == {}
    assert second.left == dict.fromkeys(first.changed, "already patched")
    assert calls(lambda: model(tokens())) == FUSED
    second.undo()
    first.undo()
    assert [type(m) for m in model.modules()] == classes
    assert worst_error(logits_and_gradients(model), before) == 0


@pytest.mark.parametrize("patch_first", [False, True])
@pytest.mark.parametrize(
    "name", ["mlp", "mlp.up_proj", "mlp.act_fn", "self_attn.q_proj", "pre_feedforward_layernorm"]
)
def test_hooks_take_effect(model, name, patch_first):
    reference = copy.deepcopy(model)
    if patch_first:
        ascend_kernels.patch(model)
    for each in (model, reference):
        each.model.layers[0].get_submodule(name).register_forward_hook(lambda m, x, y: y + 1)
    ascend_kernels.patch(model)
    assert_same(model, logits_and_gradients(reference))


def test_a_hook_for_every_module_sees_the_same_calls(model):
    def seen():
        calls = []
        with torch.nn.modules.module.register_module_forward_hook(
            lambda module, args, y: calls.append((module, [type(x) for x in args]))
        ):
            model(tokens())
        return [call for call in calls if call[0] in set(model.modules())]

    before = seen()
    ascend_kernels.patch(model)
    assert seen() == before


@pytest.mark.parametrize(
    ("kinds", "expected"),
    [
        ("norm", {"rms_norm": 4 * LAYERS + 1}),
        (["mlp", "rotary"], {"gelu_mul": LAYERS, "rotary_qk": LAYERS}),
        ([], {}),
    ],
)
def test_some_kinds_and_then_the_rest(model, kinds, expected, calls):
    assert ascend_kernels.patch(model, kinds=kinds).left == {}
    assert calls(lambda: model(tokens())) == expected
    ascend_kernels.patch(model)
    assert calls(lambda: model(tokens())) == FUSED


def test_undo_keeps_the_classes_that_fsdp_has_made_since(model, calls):
    before, report = logits_and_gradients(model), ascend_kernels.patch(model)
    wrapped = [*model.model.layers, model.model.layers[1].mlp]
    for layer in wrapped:
        layer.__class__ = type("Sharded", (type(layer),), {})
    assert calls(lambda: model(tokens())) == FUSED
    report.undo()
    assert {type(layer).__name__ for layer in wrapped} == {"Sharded"}
    assert calls(lambda: model(tokens())) == {}
    assert worst_error(logits_and_gradients(model), before) == 0


def test_attention_weights_are_still_collected():
    model = build("gemma2", attn_implementation="eager")
    before = copy.deepcopy(model)(tokens(), output_attentions=True).attentions
    ascend_kernels.patch(model)
    assert len(before) == LAYERS
    torch.testing.assert_close(model(tokens(), output_attentions=True).attentions, before)


def saved_and_loaded(model):
    file = io.BytesIO()
    torch.save(model, file)
    return torch.load(io.BytesIO(file.getvalue()), weights_only=False)


@pytest.mark.parametrize("duplicate", [copy.deepcopy, saved_and_loaded])
def test_a_copy_is_patched_and_independent(model, duplicate, calls):
    before = logits_and_gradients(model)
    ascend_kernels.patch(model)
    twin = duplicate(model)
    for parameter in model.parameters():
        parameter.detach().zero_()
    assert_same(twin, before)
    assert calls(lambda: twin(tokens())) == FUSED
    assert [type(m) for m in twin.modules()] == [type(m) for m in model.modules()]
    ascend_kernels.patch(twin).undo()
    assert calls(lambda: twin(tokens())) == {}
    assert calls(lambda: model(tokens())) == FUSED


def test_a_pickle_of_a_later_format_is_refused(model, monkeypatch):
    ascend_kernels.patch(model)
    with monkeypatch.context() as later:
        later.setattr("ascend_kernels._patching.subclass.PICKLE_VERSION", 3)
        stored = pickle.dumps(model)
    with pytest.raises(ValueError, match="patched in format 3"):
        pickle.loads(stored)


def test_a_pickle_runs_the_library_that_loads_it(model, monkeypatch):
    ascend_kernels.patch(model)
    stored = pickle.dumps(model.model.layers[0].mlp)
    monkeypatch.setattr(gemma2.Gemma2MLP, "forward", lambda mlp, x: x)
    assert pickle.loads(stored)("as it is") == "as it is"


def test_save_pretrained_gives_a_plain_checkpoint(model, tmp_path, calls):
    before = logits_and_gradients(model.eval())
    ascend_kernels.patch(model)
    model.save_pretrained(tmp_path)
    loaded = type(model).from_pretrained(tmp_path)
    assert worst_error(logits_and_gradients(loaded), before) == 0
    assert calls(lambda: loaded(tokens())) == {}


@pytest.mark.parametrize("reentrant", [False, True])
def test_gradient_checkpointing(model, reentrant, calls):
    before = logits_and_gradients(model)
    ascend_kernels.patch(model)
    model.activation_checkpointing_enable({"use_reentrant": reentrant})
    assert_same(model, before)
    assert calls(lambda: logits_and_gradients(model))["gelu_mul"] == 2 * LAYERS


def test_weights_offloaded_by_accelerate(model, calls):
    before = model(tokens()).logits
    accelerate.cpu_offload(model, torch.device("cpu"))
    report = ascend_kernels.patch(model)
    # A norm's hook brings its weight, so the sum before it stays apart.
    apart = dict(FUSED)
    apart["rms_norm"] += apart.pop("add_rms_norm")
    assert calls(lambda: model(tokens())) == apart
    torch.testing.assert_close(model(tokens()).logits, before, rtol=1e-4, atol=1e-4)
    report.undo()
    assert calls(lambda: model(tokens())) == {}


def test_compiles_to_one_graph_that_follows_patch_and_undo():
    model = build("gemma2", num_hidden_layers=1, use_cache=False)
    graphs = []

    def backend(graph, inputs):
        graphs.append(graph.code)
        return graph

    compiled = torch.compile(model, backend=backend, fullgraph=True)
    before = logits_and_gradients(compiled)
    report = ascend_kernels.patch(compiled)
    assert_same(compiled, before)
    report.undo()
    assert worst_error(logits_and_gradients(compiled), before) == 0
    counts = [[code.count(f"ops.ascend.{name}") for name in FUSED] for code in graphs]
    assert counts == [[0, 0, 0, 0], [4, 1, 1, 1]]

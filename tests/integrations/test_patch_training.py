"""Whatever trains plain trains patched, in a trainer or by hand."""

import contextlib
import copy
import functools
import gc
import weakref

import accelerate
import diffusers
import peft
import pytest
import torch
import transformers
from torch.nn.modules.module import register_module_forward_hook
from torch.utils.checkpoint import checkpoint, create_selective_checkpoint_contexts
from torch.utils.flop_counter import FlopCounterMode

import ascend_kernels
from integrations.small_models import build, tokens
from models import pictures, tiny

pytestmark = pytest.mark.slow


def gradients(model):
    return torch.cat([p.grad.flatten().float() for p in model.parameters() if p.grad is not None])


def assert_near(ours, theirs, bound=1e-4):
    assert (ours - theirs).norm() < bound * theirs.norm()


@pytest.mark.parametrize(("dtype", "bound"), [(torch.float32, 1e-4), (torch.bfloat16, 0.1)])
def test_on_inference_tensors(dtype, bound):
    plain = build("llama").to(dtype)
    patched = copy.deepcopy(plain)
    ascend_kernels.patch(patched)
    with torch.inference_mode():
        features = plain.model(tokens()).last_hidden_state
    for model in (plain, patched):
        model(inputs_embeds=features, labels=tokens()).loss.backward()
    assert_near(gradients(patched), gradients(plain), bound)


def activation_of(model):
    mlp = model.model.layers[0].mlp
    return next(child for name, child in mlp.named_children() if name.startswith("act"))


def keeping(model):
    """Attribution does this: it keeps the activation, to read its gradient."""

    def keep(module, args, y):
        y.retain_grad()
        vars(model).setdefault("kept", y)

    return activation_of(model).register_forward_hook(keep)


def hooking_a_norm(model):
    return model.model.layers[0].post_attention_layernorm.register_forward_hook(lambda *_: None)


WATCHERS = {
    "a norm's hook": hooking_a_norm,
    "an activation's hook": keeping,
    "FlopCounterMode": lambda model: FlopCounterMode(display=False),
}


@pytest.mark.parametrize(
    ("family", "watcher", "during"),
    [
        *[("llama", name, "forward") for name in WATCHERS],
        ("llama", "FlopCounterMode", "backward"),
        ("llama", "FlopCounterMode", "both"),
        ("phi3", "an activation's hook", "forward"),
    ],
)
def test_a_checkpoint_that_is_watched(family, watcher, during):
    plain = build(family, use_cache=False).train()
    plain.activation_checkpointing_enable()
    patched = copy.deepcopy(plain)
    ascend_kernels.patch(patched)
    for model in (plain, patched):
        with contextlib.ExitStack() as watching:
            if during != "backward":
                watching.enter_context(WATCHERS[watcher](model))
            loss = model(tokens(), labels=tokens()).loss
            if during == "forward":
                watching.close()
            elif during == "backward":
                watching.enter_context(WATCHERS[watcher](model))
            loss.backward()
    assert_near(gradients(patched), gradients(plain))
    if WATCHERS[watcher] is keeping:
        assert_near(patched.kept.grad, plain.kept.grad)


@pytest.mark.parametrize("during", ["forward", "backward"])
def test_a_selective_checkpoint_that_is_watched(during):
    plain = build("llama").model.layers[0]
    patched, x, tables = copy.deepcopy(plain), torch.randn(2, 7, 32), tuple(torch.randn(2, 1, 7, 8))
    ascend_kernels.patch(patched)
    saving = functools.partial(create_selective_checkpoint_contexts, [torch.ops.aten.mm.default])
    for layer in (plain, patched):
        with contextlib.ExitStack() as watching:
            hook = functools.partial(register_module_forward_hook, lambda *_: None)
            if during == "forward":
                watching.enter_context(hook())
            y = checkpoint(
                layer, x, position_embeddings=tables, use_reentrant=False, context_fn=saving
            )
            watching.close() if during == "forward" else watching.enter_context(hook())
            y.square().sum().backward()
    assert_near(gradients(patched), gradients(plain))


def test_adapters_on_a_clamped_mlp(calls):
    plain, x = tiny.build("deepseek_v4").model.layers[0].mlp.shared_experts, torch.randn(5, 64)
    patched = copy.deepcopy(plain)
    ascend_kernels.patch(patched)
    config = peft.LoraConfig(target_modules=["gate_proj", "up_proj"], init_lora_weights=False)
    for mlp in (plain, patched):
        torch.manual_seed(0)
        peft.inject_adapter_in_model(config, mlp)
        checkpoint(mlp, x, use_reentrant=False).sum().backward()
    assert_near(gradients(patched), gradients(plain))
    assert calls(lambda: patched(x)) == {"clamped_silu_mul": 1}


def test_what_is_frozen_stays_frozen():
    model = build("llama").requires_grad_(False)
    layer = model.model.layers[0]
    layer.self_attn.q_proj.requires_grad_()
    ascend_kernels.patch(model)
    assert not model(tokens(), use_cache=True).cache.layers[0].keys.requires_grad


@pytest.mark.parametrize("change", [lambda y: y.mul_(3), lambda y: (y.data.mul_(3), y)[1]])
def test_a_hook_that_changes_the_activation_in_a_checkpoint(change):
    plain = build("llama", use_cache=False).train()
    plain.activation_checkpointing_enable()
    patched = copy.deepcopy(plain)
    ascend_kernels.patch(patched)
    for model in (plain, patched):
        activation_of(model).register_forward_hook(lambda module, args, y: change(y))
        model(tokens(), labels=tokens()).loss.backward()
    assert_near(gradients(patched), gradients(plain))


def test_a_watched_checkpoint_still_frees_its_activations():
    mlp, storages = build("llama").model.layers[0].mlp, []
    ascend_kernels.patch(mlp)
    for child in (mlp.gate_proj, mlp.act_fn, mlp.up_proj):
        child.register_forward_hook(
            lambda m, x, y: storages.append(weakref.ref(y.untyped_storage()))
        )
    y = checkpoint(mlp, torch.randn(3, 32), use_reentrant=False)
    gc.collect()
    assert y.requires_grad
    assert [storage() for storage in storages] == [None] * 3


@pytest.mark.parametrize("checkpoints", [False, True])
def test_overwriting_what_backward_needs_raises(checkpoints):
    norm = build("llama").model.norm.bfloat16()
    ascend_kernels.patch(norm)

    def block(x):
        hidden = 2 * x
        hidden += norm(hidden)
        return hidden.sin()

    x = torch.randn(3, 32, dtype=torch.bfloat16, requires_grad=True)
    y = checkpoint(block, x, use_reentrant=False) if checkpoints else block(x)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        y.sum().backward()


def test_overwriting_is_allowed_where_a_hook_keeps_a_copy():
    plain = build("llama").model.norm
    patched, x = copy.deepcopy(plain), torch.randn(3, 32, requires_grad=True)
    ascend_kernels.patch(patched)
    for norm in (plain, patched):
        with torch.autograd.graph.saved_tensors_hooks(torch.clone, lambda copy: copy):
            hidden = 2 * x
            hidden += norm(hidden)
        hidden.sin().sum().backward()
    assert_near(gradients(patched), gradients(plain))


def test_checkpointing_goes_on_where_one_layers_forward_is_wrapped():
    model, runs = build("llama", use_cache=False).train(), []
    model.activation_checkpointing_enable()
    layer = model.model.layers[0]
    layer.forward = lambda *args, old=layer.forward, **kwargs: old(*args, **kwargs)
    ascend_kernels.patch(model)
    layer.self_attn.register_forward_hook(lambda *_: runs.append(1))
    model(tokens(), labels=tokens()).loss.backward()
    assert len(runs) == 2


def test_the_fsdp_policy_picks_the_same_layers():
    config = peft.LoraConfig(
        target_modules=["q_proj"], modules_to_save=["layers.1.post_attention_layernorm"]
    )
    model = peft.get_peft_model(build("llama"), config)
    ascend_kernels.patch(model)
    layers = model.base_model.model.model.layers
    layers.append(copy.deepcopy(layers[0]))
    plugin = accelerate.FullyShardedDataParallelPlugin(
        fsdp_version=2, auto_wrap_policy="transformer_based_wrap"
    )
    plugin.set_auto_wrap_policy(model)
    assert all(plugin.auto_wrap_policy(layer, False, 0) for layer in layers)


# The libraries remark on running without an accelerator.
@pytest.mark.filterwarnings("ignore")
def test_a_trainer_that_will_make_a_new_model_is_remarked_on(tmp_path):
    options = transformers.TrainingArguments(tmp_path, use_cpu=True, report_to=[])
    trainer = transformers.Trainer(args=options, model_init=lambda: build("llama"))
    assert "call patch inside it" in ascend_kernels.patch(trainer).left["model_init"]


def test_every_model_of_a_pipeline():
    transformer, _ = pictures.MODELS["wan"]()
    pipeline = diffusers.WanPipeline(
        tokenizer=None,
        text_encoder=build("t5").encoder,
        vae=None,
        scheduler=diffusers.FlowMatchEulerDiscreteScheduler(),
        transformer=transformer,
    )
    names = ascend_kernels.patch(pipeline).changed
    assert {name.partition(".")[0] for name in names} == {"text_encoder", "transformer"}

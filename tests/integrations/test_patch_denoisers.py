"""Diffusers' features act as they did, before or after `patch`, and our operators still run."""

import functools
import runpy
from pathlib import Path

import accelerate
import peft
import pytest
import torch
from diffusers import hooks

import ascend_kernels
from models.audit import FLOAT32_ERROR, results, worst_error
from models.denoisers import build

pytestmark = pytest.mark.slow
OURS = {"rms_norm", "layer_norm", "gated_add"}
LACKS = {"CogVideoX": {"rms_norm", "layer_norm"}, "NucleusMoEImage": {"gated_add", "layer_norm"}}
STEPS = 4
CPU = torch.device("cpu")


@pytest.fixture(scope="module")
def patched():
    """While a patched model lives, the next one shares its plans, which saves most of the time."""

    @functools.cache
    def model_and_report(name):
        model, _ = build(name)
        return model, ascend_kernels.patch(model)

    yield model_and_report
    model_and_report.cache_clear()


def denoised(model, inputs):
    """A few steps, so that a cache has something to skip."""
    x, outputs = inputs["hidden_states"], {}
    for step in range(STEPS):
        model.timestep = 900 - 200 * step
        place = dict(step_index=step, num_inference_steps=STEPS, sigma=1 - step / STEPS)
        with torch.no_grad(), model.cache_context("cond", **place):
            outputs[step] = model(**inputs | dict(hidden_states=x * (1 + step**2 / 8)))[0]
    return outputs


def trained(model, inputs):
    return results(model.train(), inputs)


def offloaded(level):
    def offload(model, folder):
        options = dict(offload_type=level, num_blocks_per_group=1, offload_to_disk_path=str(folder))
        model.enable_group_offload(CPU, **options)

    return offload


def offloaded_by_accelerate(model, _):
    accelerate.cpu_offload(model, CPU)


def in_8_bits(model, _):
    model.enable_layerwise_casting(torch.float8_e4m3fn, torch.float32)


def lora(model, _):
    """On every linear layer, so on those that make the scales, shifts and gates too."""
    torch.manual_seed(0)
    names = [name for name, it in model.named_modules() if isinstance(it, torch.nn.Linear)]
    model.add_adapter(peft.LoraConfig(r=2, target_modules=names, init_lora_weights=False))


def checkpointed(model, _):
    model.enable_gradient_checkpointing()


def cached(config, **options):
    return lambda model, _: model.enable_cache(config(**options))


def every_other_attention(config, **options):
    def enable(model, _):
        clock = dict(current_timestep_callback=lambda: model.timestep)
        model.enable_cache(config(spatial_attention_block_skip_range=2, **clock, **options))

    return enable


def skipped(blocks, **options):
    config = hooks.LayerSkipConfig([1], blocks, **options)
    return lambda model, _: hooks.apply_layer_skip(model, config)


_FASTER = dict(is_guidance_distilled=True, attention_weight_callback=lambda _: 0.5)
_SCORES = dict(skip_attention=False, skip_attention_scores=True, skip_ff=False)
_MAG = dict(threshold=9.0, num_inference_steps=STEPS, mag_ratios=[1.0] * STEPS)
# These keep the results, and those below change them.
EXACT = {
    "blocks": offloaded("block_level"),
    "leaves": offloaded("leaf_level"),
    "sequential": offloaded_by_accelerate,
    "checkpoints": checkpointed,
    "text cache": cached(hooks.TextKVCacheConfig),
}
FEATURES = EXACT | {
    "float8": in_8_bits,
    "lora": lora,
    "first block": cached(hooks.FirstBlockCacheConfig, threshold=9.0),
    "pyramid": every_other_attention(hooks.PyramidAttentionBroadcastConfig),
    "faster": every_other_attention(hooks.FasterCacheConfig, **_FASTER),
    "mag": cached(hooks.MagCacheConfig, **_MAG),
    "sea": cached(hooks.SeaCacheConfig, threshold=9.0),
    "taylor": cached(hooks.TaylorSeerCacheConfig, disable_cache_before_step=2),
    "skip block": skipped("blocks"),
    "skip mlp": skipped("transformer_blocks", skip_attention=False),
    "skip scores": skipped("transformer_blocks", **_SCORES),
}


@pytest.fixture(autouse=True)
def poisoned(monkeypatch):
    """Diffusers leaves an empty tensor for a weight that is on disk. Reading that must show."""
    empty_like = torch.empty_like

    def like(tensor, **options):
        is_weight = options.keys() == {"device"} and tensor.is_floating_point()
        return torch.full_like(tensor, torch.nan) if is_weight else empty_like(tensor, **options)

    monkeypatch.setattr(torch, "empty_like", like)


@pytest.mark.parametrize(
    ("name", "features", "run"),
    [
        ("Wan", ["blocks"], denoised),
        ("QwenImage", ["leaves"], denoised),
        ("CogVideoX", ["leaves"], denoised),  # Its modulated norms have weights.
        ("CogVideoX", ["sequential"], denoised),
        ("Wan", ["float8", "leaves"], denoised),
        ("Flux", ["float8"], denoised),
        ("Flux", ["lora"], trained),
        ("Wan", ["lora", "checkpoints"], trained),
        ("QwenImage", ["checkpoints"], trained),
        ("Flux", ["first block"], denoised),
        ("QwenImage", ["blocks", "first block"], denoised),
        ("Wan", ["first block", "sequential"], denoised),
        ("Wan", ["sequential", "pyramid"], denoised),
        ("Flux", ["faster"], denoised),
        ("Wan", ["mag"], denoised),
        ("Wan", ["sea"], denoised),
        ("QwenImage", ["taylor"], denoised),
        ("Wan", ["skip block"], denoised),
        ("Flux", ["skip mlp"], denoised),
        ("QwenImage", ["skip scores"], denoised),
        ("NucleusMoEImage", ["text cache"], denoised),
    ],
    ids=lambda it: "+".join(it) if isinstance(it, list) else getattr(it, "__name__", it),
)
def test_a_feature_before_or_after_patch(name, features, run, patched, calls, tmp_path):
    patched(name)

    def outcome(*steps):
        model, inputs = build(name)
        for step in steps:
            step(model, tmp_path / "-".join(str(id(each)) for each in steps))
        with torch.no_grad(), model.cache_context("count"):
            model.timestep = 900
            counts = calls(lambda: model(**inputs)) if patch in steps else None
        model._reset_stateful_cache()
        return run(model, inputs), counts

    def patch(model, _):
        ascend_kernels.patch(model)

    steps = [FEATURES[feature] for feature in features]
    expected, _ = outcome(*steps)
    if run is denoised and not EXACT.keys() >= set(features):
        assert worst_error(outcome()[0], expected) > 100 * FLOAT32_ERROR, "it has no effect"
    (first, ran_first), (last, ran_last) = outcome(patch, *steps), outcome(*steps, patch)
    # TaylorSeer keeps its history in bfloat16, where a last bit of float32 can tip a rounding.
    bound = 1e-3 if "taylor" in features else FLOAT32_ERROR
    assert max(worst_error(first, expected), worst_error(last, expected)) < bound
    assert ran_first == ran_last
    assert ran_last.keys() >= OURS - LACKS.get(name, set())


def test_hooks_come_and_go_around_patch_and_undo(patched, calls):
    model, inputs = build("Wan")
    plain = denoised(model, inputs)
    FEATURES["first block"](model, None)
    report = ascend_kernels.patch(model)
    assert (report.changed, report.left) == (patched("Wan")[1].changed, {})
    assert "gated_add(" in report.source("blocks.0")
    model.disable_cache()
    assert worst_error(denoised(model, inputs), plain) < FLOAT32_ERROR
    assert calls(lambda: model(**inputs)) == calls(lambda: patched("Wan")[0](**inputs))
    FEATURES["pyramid"](model, None)
    report.undo()
    assert calls(lambda: denoised(model, inputs)) == {}
    model.disable_cache()
    assert worst_error(denoised(model, inputs), plain) == 0


def test_a_cache_that_was_removed_from_under_accelerates_hook(calls):
    model, inputs = build("Wan")
    FEATURES["first block"](model, None)
    for block in model.blocks:
        accelerate.hooks.add_hook_to_module(block, accelerate.hooks.AlignDevicesHook(CPU))
    model.disable_cache()
    assert "gated_add" in ascend_kernels.patch(model).changed["blocks.0"]
    assert calls(lambda: model(**inputs))["gated_add"] == 2 * len(model.blocks)


@pytest.mark.parametrize("is_under_the_hook", [False, True])
def test_somebody_elses_forward_beside_a_hook_stays(is_under_the_hook, patched):
    patched("Wan")
    model, inputs = build("Wan")

    def replace(model, _):
        model.blocks[1].forward = lambda hidden_states, *_: 2 * hidden_states

    for step in [FEATURES["first block"], replace][:: -1 if is_under_the_hook else 1]:
        step(model, None)
    with torch.no_grad(), model.cache_context("plain"):
        expected = model(**inputs)[0]
    report = ascend_kernels.patch(model)
    assert "blocks.0" in report.changed and "blocks.1" not in report.changed
    with torch.no_grad(), model.cache_context("patched"):
        torch.testing.assert_close(model(**inputs)[0], expected)


@pytest.mark.parametrize("name", ["Wan", "Flux"])
def test_a_loras_scale_and_fusing_it(name, patched, calls):
    patched(name)
    keyword = "joint_attention_kwargs" if name == "Flux" else "attention_kwargs"

    @torch.no_grad()
    def outputs(model, inputs):
        lora(model, None)
        seen = {"scaled": model(**inputs, **{keyword: dict(scale=0.5)})[0]}
        model.fuse_lora(lora_scale=0.25)
        seen["fused"] = model(**inputs)[0]
        model.unfuse_lora()
        model.disable_adapters()
        return seen | {"off": model(**inputs)[0]}

    expected = outputs(*build(name))
    assert not torch.allclose(expected["scaled"], expected["fused"], atol=1e-2)
    model, inputs = build(name)
    ascend_kernels.patch(model)
    assert worst_error(outputs(model, inputs), expected) < FLOAT32_ERROR
    assert calls(lambda: model(**inputs)).keys() >= OURS


def test_repeated_blocks_share_one_compiled_graph(patched):
    patched("Wan")
    model, inputs = build("Wan")
    expected, graphs = denoised(model, inputs), []
    ascend_kernels.patch(model)
    torch.compiler.reset()
    model.compile_repeated_blocks(
        backend=lambda graph, _: graphs.append(graph.code) or graph, fullgraph=True
    )
    assert worst_error(denoised(model, inputs), expected) < FLOAT32_ERROR
    assert graphs and all(operator in graph for operator in OURS for graph in graphs)
    assert len(graphs) == 1


def test_a_saved_model_loads_plain(patched, tmp_path, calls):
    plain, inputs = build("Flux")
    patched("Flux")[0].save_pretrained(tmp_path)
    loaded = type(plain).from_pretrained(tmp_path)
    assert loaded.config["_class_name"] == type(plain).__name__
    assert calls(lambda: loaded(**inputs)) == {}
    assert torch.equal(loaded(**inputs)[0], plain(**inputs)[0])


def test_the_example(patched, capsys):
    patched("Wan")
    example = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "patch_pipeline.py"))
    example["main"]([])
    printed = capsys.readouterr().out
    assert all(operator in printed for operator in OURS)
    assert 0 < float(printed.split()[-1]) < 1e-4

"""The head that TRL gives a model: its values, what wraps it, and releases that change it."""

import copy
import functools
import importlib.util
import inspect

import accelerate
import pytest
import torch
from accelerate.hooks import ModelHook, add_hook_to_module
from torch._subclasses import FakeTensorMode
from torch.utils.flop_counter import FlopCounterMode
from trl.kernels import ChunkedLogProbFunction
from trl.trainer import utils

import ascend_kernels
from ascend_kernels.integrations._trl import chunked_logprobs
from integrations.small_models import build, tokens, worst_error

pytestmark = pytest.mark.slow
EVERYTHING = ("log_probs", "entropy", "log_sum_sq_probs", "mean_logits", "is_top1")
LABELS = tokens().masked_fill(torch.arange(7) < 3, -100)


def with_head(family="llama", trl=utils, outputs=EVERYTHING, **settings):
    model = build(family, num_hidden_layers=1, **settings)
    trl.add_fused_lm_head(model, temperature=0.8, outputs=outputs)
    return model


def patch(model):
    return ascend_kernels.patch(model, kinds="loss")


def score(model, labels=LABELS, **inputs):
    return model(tokens(), labels=labels, fused_lm_head=True, **inputs)


def results(model, **inputs):
    model.zero_grad()
    output = score(model, **inputs)
    (output.loss + output.entropy.mean()).backward()
    found = {**output, **{name: p.grad for name, p in model.named_parameters()}}
    return {name: x.detach().double() for name, x in found.items()}


@pytest.fixture
def is_ours(calls):
    return lambda model, **inputs: bool(calls(lambda: score(model, **inputs)))


@pytest.mark.parametrize(
    ("family", "settings"),
    [
        ("gemma2", dict(final_logit_softcapping=2.0)),
        ("cohere", dict(logit_scale=0.3)),
        ("phi", dict(unpadded_vocab_size=64, vocab_size=72)),  # Its head has a bias.
    ],
)
def test_caps_scales_and_padded_vocabularies(family, settings, is_ours):
    model = with_head(family, **settings)
    expected = results(model)
    patch(model)
    found = results(model)
    for each in (found, expected):  # Softmax makes this gradient zero, so only noise is left.
        each.pop("model.layers.0.self_attn.k_proj.bias", None)
    assert is_ours(model)
    assert worst_error(found, expected) < 1e-4


@pytest.mark.parametrize("outputs", [(), ("entropy",), ("is_top1",), EVERYTHING])
@pytest.mark.parametrize(
    ("hidden_dtype", "weight_dtype", "autocast"),
    [
        (torch.float32, torch.bfloat16, False),
        (torch.bfloat16, torch.float32, False),
        (torch.float16, torch.bfloat16, False),
        (torch.float32, torch.float32, True),
        (torch.float64, torch.float64, False),
    ],
)
def test_dtypes_are_trls(hidden_dtype, weight_dtype, autocast, outputs):
    # A product in another dtype than TRL's would round the logits otherwise.
    hidden, weight = torch.randn(9, 16).to(hidden_dtype), torch.randn(40, 16).to(weight_dtype)
    inputs, targets = (hidden.requires_grad_(), weight.requires_grad_()), torch.arange(9)
    found = []
    for head in (ChunkedLogProbFunction.apply, chunked_logprobs):
        with torch.autocast("cpu", enabled=autocast):
            values = head(*inputs, None, targets, 0.7, 16, None, 1.0, outputs, None, None, None)
        found.append((values, torch.autograd.grad(values[0].sum(), inputs)))
    torch.testing.assert_close(found[1][0], found[0][0], rtol=1e-4, atol=1e-4)
    torch.testing.assert_close(found[1][1], found[0][1], rtol=0.02, atol=0.05)


def test_the_cheaper_operator_serves_where_it_can(calls):
    for outputs, is_cheap in [(EVERYTHING[:1], True), (EVERYTHING[:2], True), (EVERYTHING, False)]:
        model = with_head(outputs=outputs)
        patch(model)
        used = calls(functools.partial(score, model))
        assert used and any("in_full" in name for name in used) != is_cheap


def test_masked_tokens_take_no_product():
    model = with_head()
    patch(model)
    flops = []
    for labels in (tokens(), LABELS):
        with FlopCounterMode(display=False) as counter:
            score(model, labels)
        flops.append(counter.get_total_flops())
    skipped = (LABELS[:, 1:] == -100).sum()
    assert flops[0] - flops[1] == 2 * skipped * model.lm_head.weight.numel()


def test_fake_tensors_have_no_mask_to_skip_by():
    model = with_head()
    patch(model)
    with FakeTensorMode(allow_non_fake_inputs=True):
        assert score(model).log_probs.shape == (2, 6)


def test_a_batch_with_every_token_masked():
    model = with_head()
    patch(model)
    assert not any(x.any() for x in results(model, labels=torch.full_like(LABELS, -100)).values())


@pytest.mark.parametrize("name", ["score_ids", "support_ids"])
def test_calls_with_ids_stay_trls(name, is_ours):
    model, ids = with_head(), {name: torch.stack([tokens(), tokens() - 1], -1)}
    expected = results(model, **ids)
    patch(model)
    assert not is_ours(model, **ids)
    assert worst_error(results(model, **ids), expected) < 1e-5


def test_a_weight_of_zero_3_stays_trls(is_ours):
    early, late = with_head(), with_head()
    patch(late)
    early.lm_head.weight.ds_status = late.lm_head.weight.ds_status = "AVAILABLE"
    assert "ZeRO-3" in patch(early).left[""]
    assert not is_ours(early) and not is_ours(late)


def in_mixed_precision(model):
    accelerate.state.AcceleratorState._reset_state(True)
    accelerate.Accelerator(cpu=True, mixed_precision="bf16").prepare_model(model)
    accelerate.state.AcceleratorState._reset_state(True)


def hooked(model):
    add_hook_to_module(model, ModelHook())


@pytest.mark.parametrize("patch_first", [False, True])
@pytest.mark.parametrize(
    "wrappers",
    [[], [in_mixed_precision], [in_mixed_precision] * 2, [hooked], [hooked, in_mixed_precision]],
)
def test_accelerates_wrappers_and_undo(wrappers, patch_first, is_ours):
    model, plain, theirs = with_head(), with_head(), dict(vars(utils))
    if patch_first:
        patch(model)
    for wrap in wrappers:
        wrap(model), wrap(plain)
    report = patch(model)
    assert ("TRL's head" in report.changed.get("", "")) != patch_first
    assert report.left == {}
    assert is_ours(model) and not is_ours(plain) and vars(utils) == theirs
    torch.testing.assert_close(score(model).log_probs, score(plain).log_probs)
    assert inspect.signature(model.forward) == inspect.signature(plain.forward)
    assert torch.equal(model(tokens()).logits, plain(tokens()).logits)
    report.undo()
    assert not is_ours(model)


def test_a_model_that_was_patched_before_trl_met_it(is_ours):
    model = build("llama", num_hidden_layers=1)
    expected = model(tokens(), labels=LABELS).loss
    ascend_kernels.patch(model, kinds="loss", keep_logits=False)
    utils.add_fused_lm_head(model)
    report = patch(model)
    assert is_ours(model)
    torch.testing.assert_close(score(model).loss, expected)
    report.undo()
    assert not is_ours(model) and model(tokens(), labels=LABELS).logits is not None


def test_other_kinds_leave_trls_head():
    model = with_head()
    forward = model.forward
    ascend_kernels.patch(model, kinds=["norm", "mlp"])
    assert model.forward is forward


def test_a_deep_copy_goes_its_own_way(is_ours):
    model = with_head()
    in_mixed_precision(model)
    before = copy.deepcopy(model)
    report = patch(model)
    after = copy.deepcopy(model)
    assert not is_ours(before)
    report.undo()
    torch.nn.init.zeros_(after.lm_head.weight)
    assert is_ours(after)
    assert score(after).loss.item() == pytest.approx(torch.tensor(64).log().item())


def test_somebody_elses_wrapper(is_ours):
    def wrap(model):
        inner = model.forward
        model.forward = lambda *args, **kwargs: inner(*args, **kwargs)

    early, late = with_head(), with_head()
    report = patch(late)
    wrap(early), wrap(late)
    assert "patch before wrapping it" in patch(early).left[""]
    assert is_ours(late) and not is_ours(early)
    report.undo()
    assert not is_ours(late)
    assert "TRL's head" in patch(late).changed[""] and is_ours(late)


def test_trls_other_globals_stay_live(monkeypatch):
    model = with_head()
    patch(model)
    monkeypatch.setattr(utils, "FusedCausalLMOutput", dict)
    assert type(score(model)) is dict


def test_compiled_whole():
    model, graphs = with_head(), []
    expected = results(model)
    patch(model)
    model.compile(backend=lambda graph, _: graphs.append(graph.code) or graph, fullgraph=True)
    assert worst_error(results(model), expected) < 1e-4
    assert len(graphs) == 1 and "ascend" in graphs[0]


def test_patch_draws_no_random_number_and_minds_no_mode(is_ours):
    model = with_head()
    state = torch.get_rng_state()
    with torch.inference_mode(), torch.autocast("cpu"), torch.device("meta"):
        patch(model)
    assert torch.equal(torch.get_rng_state(), state) and is_ours(model)


def test_a_patch_that_raises_leaves_trls_head(monkeypatch, is_ours):
    model = with_head()
    monkeypatch.setattr("ascend_kernels._patching.subclass.move", None)
    with pytest.raises(TypeError):
        ascend_kernels.patch(model)
    assert not is_ours(model)


def release(folder, old, new):
    """TRL's module, with one change to its source."""
    path, source = folder / "utils.py", inspect.getsource(utils)
    assert old in source
    path.write_text(source.replace(old, new))
    spec = importlib.util.spec_from_file_location(utils.__name__, path)
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    return module


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        ("_fused_forward", "_head_forward", "has no _fused_forward"),
        ("_ChunkedLogProbFunction", "_Head", "has no _fused_forward"),
        ("compact = _use_triton(", "compact = not _use_triton(", "in a new way"),
        ("   vocab_size,\n                )", "   )", "in a new way"),
    ],
)
def test_a_release_with_another_forward_is_left(old, new, reason, tmp_path, is_ours):
    model = with_head(trl=release(tmp_path, old, new))
    assert reason in patch(model).left[""]
    assert not is_ours(model)


def test_source_that_has_changed_on_disk_is_not_used(tmp_path):
    model = with_head(trl=release(tmp_path, "labels != -100", "labels != -99"))
    (tmp_path / "utils.py").write_text(inspect.getsource(utils))
    assert "is not what runs" in patch(model).left[""]


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (None, "takes other arguments"),
        (lambda found: (-found[0], *found[1:]), "gives other results"),
        (lambda found: (*found[:2], found[3], found[2], *found[4:]), "gives other results"),
        (lambda found: (found[0].detach(), *found[1:]), "gives other results"),
        (lambda found: (*found, None), "gives other results"),
        (lambda found: found[9], "fails on a small call"),
    ],
)
def test_a_release_with_another_function_is_left(change, reason, monkeypatch):
    class Changed:
        forward = ChunkedLogProbFunction.forward if change else lambda ctx, hidden, weight: None

        def apply(*args):
            return change(ChunkedLogProbFunction.apply(*args))

    monkeypatch.setattr(utils, "_ChunkedLogProbFunction", Changed)
    model = with_head()
    forward = model.forward
    assert reason in patch(model).left[""]
    assert model.forward is forward

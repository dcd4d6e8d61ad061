"""The real verl, with our functions and with its own. `make test-verl` installs it."""

import importlib
import os
import subprocess
import sys
import types
import warnings
from pathlib import Path

import pytest
import torch

from integrations.small_models import build, worst_error
from integrations.test_distributed import LOOPBACK

with warnings.catch_warnings():
    warnings.simplefilter("ignore")  # verl lists the engines that are not installed.
    from tensordict import TensorDict
    from verl.models.transformers import dense_common
    from verl.utils import tensordict_utils
    from verl.utils import torch_functional as unfused
    from verl.utils.experimental import torch_functional as fused
    from verl.utils.kernel import linear_cross_entropy as triton
    from verl.workers.engine.fsdp.transformer_impl import FSDPEngineWithLMHead

OURS = "ascend_kernels.integrations.verl"
LENGTHS = (7, 4)
# verl uses what torch and Transformers deprecate.
WITH_DEPRECATIONS = pytest.mark.filterwarnings(
    "ignore:::torch", "ignore:`past_key_values`", "ignore:::verl"
)


@pytest.fixture
def install():
    """Imports our module afresh when called, and afterwards gives verl its own functions back."""
    spaces = [vars(module) for name, module in sys.modules.items() if name.startswith("verl.")]
    saved, forward = [dict(space) for space in spaces], fused.FusedLinearForPPO.forward
    yield lambda: importlib.import_module(OURS)
    sys.modules.pop(OURS, None)
    for space, old in zip(spaces, saved, strict=True):
        space.update(old)
    fused.FusedLinearForPPO.forward = forward
    if "apply" in vars(fused.FusedLinearForPPOFunction):
        del fused.FusedLinearForPPOFunction.apply


def actor_step(*, packed, backend=None, temperature=0.7, compiled=False, **settings):
    """verl's FSDP engine prepares a batch, runs a model and scores it. Only FSDP is left out."""
    model = build("qwen3")
    if backend:
        name = "triton" if backend == "triton" else "torch"
        forward = getattr(dense_common, f"forward_with_{name}_backend")
        model.forward, model._verl_fused_kernels_backend = types.MethodType(forward, model), backend
    engine = object.__new__(FSDPEngineWithLMHead)
    defaults = dict(entropy_checkpointing=False, entropy_from_logits_with_chunking=False)
    config = types.SimpleNamespace(**defaults | settings, entropy_from_logits_chunk_size=4)
    chunked = config.entropy_from_logits_with_chunking
    entropy = unfused.entropy_from_logits_with_chunking if chunked else unfused.entropy_from_logits
    vars(engine).update(
        engine_config=config,
        module=model,
        use_ulysses_sp=False,
        pad_to_length=False,
        compute_entropy_from_logits=(
            torch.compile(entropy, dynamic=True, fullgraph=True) if compiled else entropy
        ),
    )
    rows = dict(
        input_ids=[torch.arange(length) * 5 + 3 for length in LENGTHS],
        position_ids=[torch.arange(length) for length in LENGTHS],
        loss_mask=[torch.ones(length) for length in LENGTHS],
    )
    batch = TensorDict(
        {name: torch.nested.nested_tensor(x, layout=torch.jagged) for name, x in rows.items()},
        batch_size=[len(LENGTHS)],
    )
    options = dict(use_remove_padding=packed, use_fused_kernels=bool(backend))
    tensordict_utils.assign_non_tensor(
        batch, temperature=temperature, calculate_entropy=True, **options
    )
    inputs, arguments = engine.prepare_model_inputs(batch)
    found = engine.prepare_model_outputs(model(**inputs, use_cache=False), arguments, batch, None)
    found = {name: x.values() for name, x in found.items()}
    (found["log_probs"] @ torch.linspace(-1, 2, sum(LENGTHS)) - found["entropy"].sum()).backward()
    return found | {name: p.grad for name, p in model.named_parameters()}


@WITH_DEPRECATIONS
@pytest.mark.parametrize("packed", [True, False])
@pytest.mark.parametrize(
    "settings",
    [
        {},
        dict(temperature=1.0),
        dict(entropy_checkpointing=True),
        dict(entropy_from_logits_with_chunking=True),
        dict(backend="torch"),
        dict(backend="liger"),
    ],
    ids=str,
)
def test_the_actor(settings, packed, install, calls):
    expected = actor_step(packed=packed, **settings)
    assert not calls(lambda: actor_step(packed=packed, **settings))
    install()
    assert worst_error(actor_step(packed=packed, **settings), expected) < 1e-4
    used = calls(lambda: actor_step(packed=packed, **settings))
    assert "_token_scores_with_entropy" in used
    assert ("_token_scores" in used) == ("backend" not in settings)


@WITH_DEPRECATIONS
@pytest.mark.parametrize("settings", [dict(backend="triton"), dict(compiled=True)], ids=str)
def test_the_actor_with_tritons_head_or_a_compiled_entropy(settings, install):
    expected = actor_step(packed=True)
    install()
    assert worst_error(actor_step(packed=True, **settings), expected) < 1e-4


def exact(logits, labels):
    logprobs = logits.double().log_softmax(-1)
    return logprobs.gather(-1, labels[..., None])[..., 0], -(logprobs.exp() * logprobs).sum(-1)


@pytest.mark.parametrize("on_npu", [False, True])
def test_bfloat16_logits_that_were_divided_in_place(on_npu, install, monkeypatch):
    install()
    monkeypatch.setattr(unfused, "NPU_CROSS_ENTROPY_LOSS_AVAILABLE", on_npu)
    leaf, labels = torch.randn(2, 6, 50).bfloat16().requires_grad_(), torch.randint(50, (2, 5))
    logits = leaf.clone()[:, :-1].div_(0.5)
    found = unfused.logprobs_from_logits(logits, labels), unfused.entropy_from_logits(logits)
    expected = exact(logits, labels)
    torch.testing.assert_close(found, [x.float() for x in expected])
    gradients = [
        torch.autograd.grad(sum(x).sum(), leaf, retain_graph=True) for x in (found, expected)
    ]
    torch.testing.assert_close(*gradients, rtol=0.02, atol=0.02)
    assert torch.equal(logits, leaf[:, :-1] * 2)


@pytest.mark.parametrize("shape", [(10,), (2, 5)])
def test_the_fused_function_under_autocast(shape, install):
    hidden, weight, labels = torch.randn(*shape, 8), torch.randn(50, 8), torch.randint(50, shape)
    install()
    with torch.autocast("cpu"):
        found = fused.FusedLinearForPPOFunction.apply(hidden, weight, labels.int(), 2, 4)
        logits = hidden @ weight.T
    torch.testing.assert_close(found, [x.float() for x in exact(logits.double() / 2, labels)])


@pytest.mark.parametrize(("name", "reduce"), [("sum", torch.sum), ("Mean", torch.mean)])
def test_tritons_reductions(name, reduce, install):
    hidden, weight, labels = torch.randn(2, 5, 8), torch.randn(50, 8), torch.randint(50, (2, 5))
    install()
    logprobs, entropy = exact(hidden @ weight.T, labels)
    found = triton.linear_cross_entropy(hidden, weight, labels, 1.0, name)
    torch.testing.assert_close(found, (reduce(logprobs).float(), entropy.flatten().float()))
    with pytest.raises(ValueError, match="reduction must be 'none', 'sum' or 'mean', got 'max'"):
        triton.linear_cross_entropy(hidden, weight, labels, 1.0, "max")


@pytest.mark.parametrize(
    ("module", "name", "value", "message"),
    [
        (triton, "linear_cross_entropy", None, "linear_cross_entropy is not there"),
        (unfused, "entropy_from_logits", lambda logits, mask: 0, "takes other parameters"),
        (unfused, "logprobs_from_logits", lambda logits, labels: 0, "no longer calls"),
    ],
)
def test_a_verl_that_has_changed_is_refused(module, name, value, message, install):
    setattr(module, name, value) if value else delattr(module, name)
    with pytest.raises(RuntimeError, match=message):
        install()


def test_a_verl_that_has_moved_a_module_is_refused(install, monkeypatch, tmp_path):
    monkeypatch.setattr("verl.__path__", [str(tmp_path)])
    with pytest.raises(RuntimeError, match="torch_functional is not there"):
        install()


@pytest.mark.parametrize(
    ("imports", "variable", "home"),
    [
        ("ascend_kernels, verl", "", "verl"),
        ("verl", OURS, "ascend_kernels"),
        (f"{OURS}, verl", OURS, "ascend_kernels"),
    ],
)
def test_only_asking_for_it_changes_verl(imports, variable, home):
    program = (
        f"import sys, {imports}; assert 'megatron' not in sys.modules; "
        "from verl.utils.experimental.torch_functional import FusedLinearForPPO as Fused; "
        "found = verl.utils.torch_functional.entropy_from_logits, Fused.forward; "
        f"assert all(it.__module__.startswith({home!r}) for it in found)"
    )
    environment = os.environ | {"VERL_USE_EXTERNAL_MODULES": variable}
    subprocess.run([sys.executable, "-c", program], env=environment, check=True, timeout=300)


def test_megatron_on_two_ranks(tmp_path):
    program = Path(__file__).with_name("verl_ranks.py")
    environment = os.environ | LOOPBACK | {"VERL_USE_EXTERNAL_MODULES": OURS}
    ranks = [
        subprocess.Popen([sys.executable, program, str(rank), tmp_path], env=environment)
        for rank in range(2)
    ]
    try:
        assert [rank.wait(timeout=300) for rank in ranks] == [0, 0]
    finally:
        for rank in ranks:
            rank.kill()

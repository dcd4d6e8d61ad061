"""Patched against plain, for each of Diffusers' transformers: `make test-denoisers`."""

import statistics

import diffusers
import pytest
import torch
from torch.nn.attention import flex_attention
from torch.utils._pytree import tree_map_only

import ascend_kernels
from models.audit import FLOAT32_ERROR, audit, results
from models.denoisers import CLASSES, DENOISERS, in_bfloat16
from models.unfused import Unfused

# These are the library's remarks on deprecated arguments and on missing optional packages.
pytestmark = pytest.mark.filterwarnings("ignore")
diffusers.logging.set_verbosity_error()
FEWEST_CLASSES = 85
NOT_RUN = {"CosmosControlNet": "its forward needs torchvision"}
NOT_IN_BFLOAT16 = {"SanaWM/camera": "it refuses a bfloat16 camera on a CPU"}
# Changing the last bit of SanaWM's input moves the plain model's own gradients by 4e-4. Kandinsky 5
# rounds its rotation to bfloat16 even in float32, where such a bit can tip the rounding.
BOUNDS = {"SanaWM": 2e-3, "SanaWM/camera": 2e-3, "Kandinsky5": 2e-3}
# The watch takes Rodrigues' formula for a rotary embedding, and a ratio of two RMS for a norm.
FALSE_ALARMS = {"SanaWM/camera": ("", "blocks.0.attn.cam_attn", "blocks.1.attn.cam_attn")}
# For each model, how many lines look like a modulation or a gated residual and stay in PyTorch.
UNFUSED = {
    "BriaFibo2": 1,  # The last norm's factor is made in branches, where its 1 is out of sight.
    "ZImage": 1,  # Likewise.
    "HiDreamImage": 1,  # Another child runs between a product and its sum.
    "LuminaNextDiT": 1,  # The gate has one value for each head.
    "Mochi": 4,  # The product is inside a child, and the sum in its parent.
    "NucleusMoEImage": 1,  # Its router reads the norm's result too.
    "RFD4Proteina": 4,  # These are a factor without a 1, an outer product and masks.
    "SanaWM": 2,  # A reshape and a mask stand between each product and its sum.
}
FULLY_FUSED = ("Wan", "Flux", "QwenImage")
_error_ratios = []


def each_denoiser(skipped):
    marks = {name: pytest.mark.skip(reason) for name, reason in skipped.items()}
    cases = [pytest.param(name, marks=marks.get(name, ())) for name in DENOISERS]
    return pytest.mark.parametrize("name", cases)


@pytest.fixture(autouse=True)
def dense_attention(monkeypatch):
    """Two models insist on FlexAttention, which has no backward on a CPU."""

    def attend(query, key, value, **_):
        return torch.nn.functional.scaled_dot_product_attention(query, key, value)

    monkeypatch.setattr(flex_attention, "flex_attention", attend)


def unfused(model, inputs):
    with Unfused() as watch:
        model(**inputs)
    return watch.found


def assert_fused(name, model, inputs):
    lines = unfused(model, inputs)
    assert len(lines) <= UNFUSED.get(name.partition("/")[0], 0), sorted(lines)


def test_the_classes_were_found():
    assert len(CLASSES) >= FEWEST_CLASSES


@each_denoiser(NOT_RUN)
def test_outputs_gradients_and_report(name):
    model, inputs = DENOISERS[name]()
    is_covered = name.partition("/")[0] in FULLY_FUSED
    if is_covered:
        assert {kind for kind, _ in unfused(model, inputs)} == {"modulation", "gate"}
    bound, excused = BOUNDS.get(name, FLOAT32_ERROR), FALSE_ALARMS.get(name, ())
    report, _ = audit(model, inputs, bound=bound, excused=excused)
    assert_fused(name, model, inputs)
    assert not is_covered or not report.left


def dtypes(model, inputs):
    """What each module returns. Leaves stay unhooked, since a hook there turns a fusion off."""
    seen = []

    def note(module, args, output):
        output = output if type(output) in (tuple, list, torch.Tensor) else None
        seen.append((module, tree_map_only(torch.Tensor, lambda x: x.dtype, output)))

    hooks = [it.register_forward_hook(note) for it in model.modules() if list(it.children())]
    with torch.no_grad():
        model(**inputs)
    for hook in hooks:
        hook.remove()
    return seen


def errors(actual, exact):
    """Of the output, of the output without gradients, and of all gradients together."""
    assert actual.keys() == exact.keys()
    squares = [(actual[name].double() - exact[name]).square().sum() for name in exact]
    return torch.stack([*squares[:2], sum(squares[2:])]).sqrt()


@each_denoiser(NOT_RUN | NOT_IN_BFLOAT16)
def test_in_bfloat16_every_dtype_stays_and_the_error_does_not_grow(name):
    exact = results(*DENOISERS[name]())
    model, inputs = in_bfloat16(*DENOISERS[name]())
    plain_dtypes, plain = dtypes(model, inputs), results(model, inputs)
    ascend_kernels.patch(model)
    assert dtypes(model, inputs) == plain_dtypes
    patched = results(model, inputs)
    assert [x.dtype for x in patched.values()] == [x.dtype for x in plain.values()]
    assert_fused(name, model, inputs)
    ratios = errors(patched, exact) / errors(plain, exact)
    _error_ratios.extend(ratios.tolist())
    assert ratios.max() < 1.5


def test_in_bfloat16_the_error_is_no_larger_on_average(capsys):
    """One tiny model's error is mostly chance, so the bound above is loose."""
    mean = statistics.geometric_mean(_error_ratios)
    with capsys.disabled():
        print(f"\nIn bfloat16, the patched models' error is {mean:.2f} of the plain ones'")
    assert mean <= 1

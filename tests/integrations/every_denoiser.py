"""Patched against plain, for each of Diffusers' transformers: `make test-denoisers`."""

import statistics
from collections import defaultdict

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
# Changing the last bit of its input moves the plain model's own gradients by 4e-4.
BOUNDS = {"SanaWM": 2e-3, "SanaWM/camera": 2e-3}
MOST_UNFUSED = 0  # lines
FULLY_FUSED = ("Wan", "Flux", "QwenImage")
_error_ratios = []
_unfused = defaultdict(set)  # The models that run each such line with PyTorch's operators.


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


def unfused(model, inputs, name=None):
    with Unfused() as watch:
        model(**inputs)
    for site in watch.found if name else ():
        _unfused[site].add(name)
    return watch.found


def test_the_classes_were_found():
    assert len(CLASSES) >= FEWEST_CLASSES


@each_denoiser(NOT_RUN)
def test_outputs_gradients_and_report(name):
    model, inputs = DENOISERS[name]()
    is_covered = name.partition("/")[0] in FULLY_FUSED
    if is_covered:
        assert {kind for kind, _ in unfused(model, inputs)} == {"modulation", "gate"}
    report, _ = audit(model, inputs, bound=BOUNDS.get(name, FLOAT32_ERROR))
    left = unfused(model, inputs, name)
    assert not is_covered or (left, report.left) == (set(), {})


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
    assert not unfused(model, inputs, name) or name.partition("/")[0] not in FULLY_FUSED
    ratios = errors(patched, exact) / errors(plain, exact)
    _error_ratios.extend(ratios.tolist())
    assert ratios.max() < 1.5


def test_in_bfloat16_the_error_is_no_larger_on_average(capsys):
    """One tiny model's error is mostly chance, so the bound above is loose."""
    mean = statistics.geometric_mean(_error_ratios)
    with capsys.disabled():
        print(f"\nIn bfloat16, the patched models' error is {mean:.2f} of the plain ones'")
    assert mean <= 1


def test_few_lines_are_left_unfused(capsys):
    with capsys.disabled():
        for (kind, line), names in sorted(_unfused.items()):
            print(f"\n{kind} at {line}:", *sorted(names), end="")
    assert len(_unfused) <= MOST_UNFUSED

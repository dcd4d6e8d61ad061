"""Files that a release wrote open whole, run our kernels and give the results that it gave."""

from pathlib import Path

import pytest
import torch

import ascend_kernels

DATA = Path(__file__).parents[1] / "data"
KERNELS = {
    "f56abf9/geglu": {"gelu_mul"},
    "f56abf9/gemma": {"gelu_mul", "rotary_qk"},
    "f56abf9/t5": {"gelu_mul"},
    "f56abf9/modernbert": {"gelu_mul", "rotary_qk"},
    "f56abf9/diffusers": {"gelu_mul"},
    "dbc60dd/layers": {"rms_norm", "silu_mul", "gelu_mul"},
    "dbc60dd/gemma": {"rms_norm", "gelu_mul", "rotary_qk"},
    "dbc60dd/mixtral": {"rms_norm", "silu_mul", "rotary_qk"},
    "dbc60dd/t5": {"rms_norm", "gelu_mul"},
    "dbc60dd/modernbert": {"gelu_mul", "rotary_qk"},
    "dbc60dd/diffusers": {"gelu_mul"},
    "0.6.0/wan": {"rms_norm", "layer_norm", "gated_add"},
}
# The oldest torch has neither the model libraries nor this version of the export format.
pytestmark = pytest.mark.slow


@pytest.mark.parametrize("name", KERNELS)
def test_a_pickled_module(name):
    path = DATA / f"{name}.pt"
    inputs, expected = torch.load(path.with_name("results.pt"))[path.stem]
    module = torch.load(path, weights_only=False)
    with torch.no_grad(), ascend_kernels.simulate() as run:
        output = module(**inputs)
    torch.testing.assert_close(getattr(output, "logits", output), expected, rtol=1e-4, atol=1e-4)
    assert {launch.kernel for launch in run.launches} == KERNELS[name]


@pytest.mark.parametrize("version", [1, 2])
def test_a_patched_model_of_each_format(version):
    model, tokens, expected = torch.load(DATA / f"patched-v{version}.pt", weights_only=False)
    with torch.no_grad(), ascend_kernels.simulate() as run:
        torch.testing.assert_close(model(tokens).logits, expected, rtol=1e-4, atol=1e-4)
    assert len(run.launches) == 5  # Three norms, a rotation and a gate.
    with torch.no_grad(), ascend_kernels.simulate() as run:
        assert model.train()(tokens, labels=tokens).logits is not None
    assert len(run.launches) == 5  # It was patched before there was a kind for the loss.


def test_a_model_that_was_patched_to_do_without_logits():
    model, tokens, expected = torch.load(DATA / "patched-v2-head.pt", weights_only=False)
    output = model(tokens, labels=tokens)
    assert output.logits is None
    torch.testing.assert_close(output.loss, expected)


@pytest.mark.parametrize(
    "name",
    [
        "f56abf9/operators",
        "dbc60dd/operators",
        "dbc60dd/decomposed",
        "0.4.0/operators",
        "0.4.0/decomposed",
        "0.5.0/operators",
        "0.5.0/decomposed",
        "0.6.0/operators",
        "0.6.0/decomposed",
    ],
)
def test_an_exported_program(name):
    path = DATA / f"{name}.pt2"
    inputs, expected = torch.load(path.with_name("results.pt"))["operators"]
    program = torch.export.load(path)
    if path.stem == "operators":
        targets = [node.target for node in program.graph.nodes]
        called = {str(target._schema) for target in targets if "ascend" in str(target)}
        assert called == set(path.with_name("schemas.txt").read_text().splitlines())
    torch.manual_seed(0)
    torch.testing.assert_close(program.module()(*inputs), expected)

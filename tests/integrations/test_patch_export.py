"""A patched model compiles and exports wherever the plain one does."""

import onnxruntime
import pytest
import torch

import ascend_kernels
from models import pictures, tiny

pytestmark = pytest.mark.slow


class Logits(torch.nn.Module):
    def __init__(self, family):
        super().__init__()
        self.model = tiny.build(family, num_hidden_layers=1, use_cache=False, **ONE.get(family, {}))
        self.eval()

    def forward(self, tokens):
        return self.model(tokens).logits


ONE = {
    "modernbert": dict(layer_types=["full_attention"]),
    "qwen3": dict(layer_types=["full_attention"]),
}


# The exporters warn about the plain model too.
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("family", "dynamo"), [("modernbert", False), ("modernbert", True), ("qwen3", True)]
)
def test_onnx(family, dynamo, tmp_path):
    model, path = Logits(family), str(tmp_path / "model.onnx")
    new = tiny.tokens().flip(1)
    expected = model(new)
    assert ascend_kernels.patch(model).changed
    torch.onnx.export(model, (tiny.tokens(),), path, input_names=["tokens"], dynamo=dynamo)
    (actual,) = onnxruntime.InferenceSession(path).run(None, {"tokens": new.numpy()})
    torch.testing.assert_close(torch.from_numpy(actual), expected, rtol=1e-4, atol=1e-4)


def test_export_with_a_dynamic_length():
    model, longer = Logits("qwen3"), tiny.tokens().repeat(1, 3)
    expected = model(longer)
    ascend_kernels.patch(model)
    length = {1: torch.export.Dim("length", max=64)}
    program = torch.export.export(model, (tiny.tokens(),), dynamic_shapes=[length])
    assert "ascend.rotary_qk" in str(program.graph)
    torch.testing.assert_close(program.module()(longer), expected, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("name", ["deepseek_v3", "phi3", "wan"])
def test_compiles_to_one_graph(name):
    if name in pictures.MODELS:
        model, inputs = pictures.MODELS[name]()
    else:
        model = tiny.build(name, num_hidden_layers=1)
        inputs = tiny.inputs(model)
    expected, graphs = model(**inputs)[0], []
    ascend_kernels.patch(model)
    model.compile(backend=lambda graph, _: graphs.append(graph.code) or graph, fullgraph=True)
    torch.testing.assert_close(model(**inputs)[0], expected, rtol=1e-4, atol=1e-4)
    (code,) = graphs
    assert "ascend.rotary" in code
    assert "rms_norm" in code
    assert "rsqrt" not in code


def test_torchscript_and_fx_see_the_original():
    model, x = torch.nn.Sequential(torch.nn.RMSNorm(8)), torch.randn(3, 8)
    expected = model(x)
    assert ascend_kernels.patch(model).changed
    torch.testing.assert_close(torch.jit.script(model)(x), expected)
    torch.testing.assert_close(torch.fx.symbolic_trace(model)(x), expected)


def feed_forward(layer, x):
    return layer.mlp(layer.post_attention_layernorm(x + x))


def test_a_layer_that_was_compiled_ahead_of_time_is_saved(tmp_path):
    layer, (x, other) = tiny.build("llama").model.layers[0], torch.randn(2, 3, 64)
    with torch.no_grad(), torch._dynamo.config.patch(enable_aot_compile=True):
        expected = feed_forward(layer, other)
        ascend_kernels.patch(layer)
        compiled = torch.compile(feed_forward, fullgraph=True, backend="aot_eager")
        compiled.aot_compile(((layer, x), {})).save_compiled_function(str(tmp_path / "saved"))
        with (tmp_path / "saved").open("rb") as file:
            loaded = torch.compiler.load_compiled_function(file, f_globals=globals())
        torch.testing.assert_close(loaded(layer, other), expected, rtol=1e-4, atol=1e-4)

"""A compiled in-place operator writes where the eager one does, whatever view it is given."""

from itertools import accumulate

import pytest
import torch

import ascend_kernels as ak
from support.backends import CPU, SIM_910B, SIM_950
from support.compilers import BESIDE_INDUCTOR, INDUCTOR
from support.inputs import RECORDS

WIDTH = 16
HEADS = (2, 1, 1, 2, 1, 2, 1, 1)
STARTS = tuple(accumulate(HEADS[:-1], initial=0))


@pytest.fixture(autouse=True)
def _fresh_compiler():
    torch.compiler.reset()


def split(x):
    return x.split(HEADS, 1)


def slices(x):
    """For dynamic shapes, under which it is slow to redo a whole split at each use of a part."""
    return [x[:, start : start + count] for start, count in zip(STARTS, HEADS, strict=True)]


class Writes(torch.nn.Module):
    """Each operator writes its own heads of an input, and then of a tensor made in the graph."""

    def __init__(self, generator=None, cut=slices):
        super().__init__()
        self.generator, self.cut = generator, cut

    def write(self, x, positions, cache):
        q, k, lone, added, noise, vendor_q, vendor_k, _ = self.cut(x)
        table = cache[positions, None]
        ak.rotary_cached_(q, k, positions, cache[:, :8])
        torch.ops.ascend.rotary_cached_(lone[1:], None, positions[1:], cache, "interleave")
        ak.add_relu_(added[1:, :, 3:], table[1:, :, 3:])
        torch.ops.ascend.add_relu_(added[0], added[1])
        ak.exponential_(noise[1:, :, ::2], generator=self.generator)
        ak.compat.npu_apply_rotary_pos_emb(vendor_q, vendor_k, table, table * 2, "TND")

    def forward(self, window, positions, cache):
        inner = (window * 2)[1:]
        self.write(window, positions, cache)
        self.write(inner, positions[1:], cache)
        return inner + 1, ak.swiglu(window[2:, 3:])


def call(function, skipped, tokens):
    """The input is a window on a larger buffer, all of which is compared."""
    torch.manual_seed(0)
    whole, cache = torch.randn(14, 11, WIDTH), torch.randn(9, WIDTH)
    window = whole[skipped : skipped + tokens]
    # Each symbolic size slows tracing, and test_compile.py has these operators with all of them.
    torch._dynamo.mark_static(window, (1, 2))
    torch._dynamo.mark_static(cache)
    return function(window, torch.randint(9, (tokens,)), cache), whole


def test_these_are_all_the_operators_that_write():
    writing = {name for name, record in RECORDS.items() if record.writes}
    assert writing == {"add_relu_", "exponential_", "rotary_cached_"}


@pytest.mark.parametrize(
    ("compiler", "dynamic", "mode", "first"),
    [
        ("aot_eager", False, torch.enable_grad, 0),
        ("aot_eager", False, torch.inference_mode, 3),
        pytest.param("inductor", True, torch.inference_mode, 3, marks=INDUCTOR),
    ],
)
def test_a_window_may_start_anywhere_and_move(compiler, dynamic, mode, first):
    eager, module = (Writes(ak.PhiloxGenerator(1), slices if dynamic else split) for _ in range(2))
    compiled = torch.compile(module, backend=compiler, fullgraph=True, dynamic=dynamic)
    with mode():
        for skipped, tokens in ((first, 5), (2, 5), (0, 7 if dynamic else 5)):
            results = [call(function, skipped, tokens) for function in (compiled, eager)]
            torch.testing.assert_close(*results)
    assert module.generator.offset == eager.generator.offset


@pytest.mark.parametrize("backend", [CPU, SIM_910B, SIM_950], ids=str)
@pytest.mark.parametrize(("tokens", "mode"), [(3, "half"), (300, "interleave")])
def test_the_compiled_rotation_is_the_same_kernel(backend, tokens, mode, dtype):
    def turn(qkv):
        q, k, v = qkv[1:].split((4, 2, 2), 1)
        ak.rotary_cached_(q, k, positions, cache, mode)
        ak.rotary_cached_(v, None, positions, cache, mode)
        return qkv

    positions, cache = torch.randint(-1, 9, (tokens,)), torch.randn(9, 32)
    qkv = torch.randn(tokens + 1, 8, 48).to(dtype)
    with backend.running("rotary_cached"):
        result = torch.compile(turn, backend="aot_eager", fullgraph=True)(qkv.clone())
    with backend.active():
        torch.testing.assert_close(result, turn(qkv), rtol=0, atol=0, equal_nan=True)


WRITERS = {
    "both": lambda q, k: ak.rotary_cached_(q, k, torch.arange(4), torch.ones(4, 8)),
    "the other is read later": lambda q, k: (ak.exponential_(q), k + 1),
}


@pytest.mark.parametrize("writer", WRITERS)
@pytest.mark.parametrize(
    ("compiler", "dynamic"),
    [
        pytest.param("aot_eager", False, marks=BESIDE_INDUCTOR),
        ("aot_eager", True),
        pytest.param("inductor", False, marks=INDUCTOR),
    ],
)
def test_two_inputs_from_one_buffer_may_move(writer, compiler, dynamic):
    """PyTorch's own in-place operators fail this, and Inductor's cache would repeat the fault."""
    compiled = torch.compile(WRITERS[writer], backend=compiler, fullgraph=True, dynamic=dynamic)
    for start in (4, 8, 0):
        results = []
        for function in (compiled, WRITERS[writer]):
            torch.manual_seed(0)
            whole = torch.randn(12, 6, 8)
            window = whole[start : start + 4]
            results.append((function(window[:, :2], window[:, 2:4]), whole))
        torch.testing.assert_close(*results)


def test_compiled_slices_that_overlap_are_refused():
    def turn(x):
        ak.rotary_cached_(x[:, :2], x[:, 1:], torch.arange(3), torch.ones(3, 4))

    x = torch.ones(3, 3, 4)
    with pytest.raises(ValueError, match="must not share memory with k"):
        torch.compile(turn, backend="aot_eager", fullgraph=True)(x)
    assert x.eq(1).all()


@pytest.mark.slow
@pytest.mark.inductor
@pytest.mark.filterwarnings("ignore:.*(insert a get_attr Node|does not reference an nn.Module)")
def test_aot_inductor_with_dynamic_shapes(tmp_path):
    tokens = torch.export.Dim("tokens", min=5, max=12)
    args, _ = call(lambda *args: args, 2, 6)
    program = torch.export.export(Writes(), args, dynamic_shapes=({0: tokens}, {0: tokens}, None))
    package = str(tmp_path / "writes.pt2")
    torch._inductor.aoti_compile_and_package(program, package_path=package)
    loaded = torch._inductor.aoti_load_package(package)
    for window in ((2, 6), (0, 9), (4, 7)):
        torch.testing.assert_close(call(loaded, *window), call(Writes(), *window))


def test_a_cached_graph_of_another_release_is_not_used():
    """Inductor's caches put this tag into their keys."""
    tags = []

    def compiler(graph, inputs):
        tags.append(torch.compiler.config.cache_key_tag)
        return graph

    for function in (lambda x: torch.ops.ascend.add_relu_(x, x), lambda x: x.sin()):
        torch.compile(function, backend=compiler)(torch.ones(3))
    assert [ak.__version__ in tag for tag in tags] == [True, False]

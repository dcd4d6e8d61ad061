"""Sampling under PyTorch's compilers and transforms gives what it gives in eager mode."""

import pytest
import torch
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.utils.checkpoint import checkpoint

from ascend_kernels import PhiloxGenerator, RowGenerators, exponential_, multinomial, sample
from support.backends import CPU, SIM_910B, TORCH
from support.compilers import BESIDE_INDUCTOR, INDUCTOR

GENERATORS = {
    "rows": lambda rows: RowGenerators(range(rows)),
    "philox": lambda rows: PhiloxGenerator(2**63 + 1),
    "default": lambda rows: None,
}
any_generator = pytest.mark.parametrize("kind", GENERATORS)


@pytest.fixture(autouse=True)
def _fresh_compiler():
    torch.compiler.reset()


class Sampler(torch.nn.Module):
    """Twin draws, an unused one, and other kinds of draw between them."""

    def __init__(self, generator):
        super().__init__()
        self.generator = generator

    def forward(self, logits, top_k):
        generator = self.generator
        first, _, second = (sample(logits, top_k=top_k, generator=generator) for _ in range(3))
        noise = exponential_(torch.empty_like(logits), generator=generator)
        several = multinomial(logits.exp(), 3, generator=generator)
        pair = sample(logits * 2, top_p=0.9, generator=generator, return_logprobs=True)
        return first, second, noise, several, *pair


def inputs(rows=4, length=300):
    return torch.linspace(0, 1, rows * length).view(rows, length).clone(), torch.arange(rows) * 50


def two_steps(module, *args):
    torch.manual_seed(0)
    return [module(*args) for _ in range(2)]


@pytest.mark.parametrize(
    ("compiler", "kind"),
    [
        pytest.param("aot_eager", "rows", marks=BESIDE_INDUCTOR),
        ("aot_eager", "default"),
        pytest.param("inductor", "rows", marks=INDUCTOR),
    ],
)
def test_one_graph_draws_afresh_at_every_size(compiler, kind):
    module = Sampler(None)
    compiled = torch.compile(module, backend=compiler, fullgraph=True, dynamic=True)
    with torch._dynamo.config.patch(error_on_recompile=True):
        for rows, length in ((4, 300), (7, 55)):
            module.generator, eager = GENERATORS[kind](rows), Sampler(GENERATORS[kind](rows))
            results = two_steps(compiled, *inputs(rows, length))
            torch.testing.assert_close(results, two_steps(eager, *inputs(rows, length)))
            assert not torch.equal(results[0][0], results[1][0])
            if kind != "default":
                assert module.generator.get_state() == eager.generator.get_state()


@pytest.mark.parametrize("backend", [TORCH, CPU, SIM_910B], ids=str)
def test_a_compiled_step_may_overwrite_a_row_and_read_the_offsets(backend):
    def step(logits, generators, seed):
        generators.seeds[1], generators.offsets[1] = seed, 0
        return sample(logits, generator=generators), generators.offsets + 0

    compiled, generators = (
        torch.compile(step, backend="aot_eager", fullgraph=True),
        RowGenerators([8, 9]),
    )
    logits = torch.zeros(2, 999)
    with backend.running("sample"):
        first, second = (compiled(logits, generators, torch.tensor(8)) for _ in range(2))
    assert first[0][0] == first[0][1] == second[0][1] != second[0][0]
    assert second[1].tolist() == generators.offsets.tolist() == [8, 4]


def test_a_compiled_checkpoint_redraws_the_same_tokens():
    def picked(x):
        return checkpoint(lambda x: x * sample(x)[:, None], x, use_reentrant=False)

    x = torch.ones(3, 500, requires_grad=True)
    out = torch.compile(picked, backend="aot_eager", fullgraph=True)(x)
    out.sum().backward()
    assert torch.equal(x.grad, out)


# torch 2.7 warns of any tensor that is neither a parameter nor a buffer.
@pytest.mark.filterwarnings("ignore:.*(insert a get_attr Node|does not reference an nn.Module)")
@pytest.mark.parametrize("strict", [False, True])
@pytest.mark.parametrize("kind", ["rows", "default"])  # test_tracing.py exports a PhiloxGenerator.
def test_export(kind, strict):
    program = torch.export.export(Sampler(GENERATORS[kind](4)), inputs(), strict=strict)
    results = two_steps(program.run_decompositions().module(), *inputs())
    torch.testing.assert_close(results, two_steps(Sampler(GENERATORS[kind](4)), *inputs()))


@any_generator
def test_functionalize(kind):
    results = two_steps(torch.func.functionalize(Sampler(GENERATORS[kind](4))), *inputs())
    torch.testing.assert_close(results, two_steps(Sampler(GENERATORS[kind](4)), *inputs()))


@any_generator
def test_fake_tensors(kind):
    module = Sampler(GENERATORS[kind](4))
    with FakeTensorMode():
        fakes = module(*inputs())
    assert kind == "default" or module.generator.get_state() == GENERATORS[kind](4).get_state()
    assert [(x.shape, x.dtype) for x in fakes] == [(x.shape, x.dtype) for x in module(*inputs())]


def test_a_batch_whose_size_depends_on_data():
    def of_live_rows(logits):
        return sample(logits[logits[:, 0] > 0], top_k=1)

    logits = torch.randn(9, 20)
    with torch._dynamo.config.patch(capture_dynamic_output_shape_ops=True):
        compiled = torch.compile(of_live_rows, backend="aot_eager", fullgraph=True)
        assert torch.equal(compiled(logits), logits[logits[:, 0] > 0].argmax(1))


@pytest.mark.parametrize(
    ("kind", "compiled"),
    [("rows", False), ("philox", False), pytest.param("rows", True, marks=pytest.mark.slow)],
)
def test_vmap(kind, compiled):
    logits, top_k = torch.randn(3, 4, 200), torch.tensor([0, 5, 50, 0])

    def pick(logits, generator):
        return sample(logits, top_k=top_k, top_p=0.9, generator=generator)

    def mapped(randomness):
        generator = GENERATORS[kind](4)
        function = torch.vmap(lambda x: pick(x, generator), randomness=randomness)
        return (
            torch.compile(function, backend="aot_eager", fullgraph=True) if compiled else function
        )(logits)

    assert torch.equal(mapped("same"), torch.stack([pick(x, GENERATORS[kind](4)) for x in logits]))
    generator = GENERATORS[kind](4)
    if kind == "rows":
        different = torch.stack([pick(x, generator) for x in logits])
    else:
        options = {"top_k": top_k.repeat(3), "top_p": 0.9, "generator": generator}
        different = sample(logits.flatten(0, 1), **options).view(3, 4)
    assert torch.equal(mapped("different"), different)
    with pytest.raises(RuntimeError, match="randomness"):
        mapped("error")


def test_results_have_no_gradient_and_ignore_autocast():
    logits = torch.randn(2, 50, requires_grad=True)
    plain = sample(logits.detach(), generator=PhiloxGenerator(1), return_logprobs=True)
    for backend in (TORCH, CPU):
        with backend.active(), torch.autocast("cpu"):
            results = sample(logits, generator=PhiloxGenerator(1), return_logprobs=True)
        assert not results[1].requires_grad
        torch.testing.assert_close(results, plain)

"""torch.compile and torch.export. Many operators share each graph, since compiling is slow."""

from itertools import chain

import pytest
import torch
from torch._dynamo.testing import CompileCounterWithBackend
from torch._inductor.utils import run_and_get_code
from torch.utils.checkpoint import checkpoint

import ascend_kernels
from ascend_kernels import PhiloxGenerator, exponential_, multinomial
from support import contract, reference
from support.backends import CPU, DEVICES, SIM_910B, TORCH
from support.bounds import assert_within_bounds
from support.compilers import each_compiler, each_fusing_compiler
from support.inputs import (
    FORWARD_OPERATORS,
    RECORDS,
    arguments,
    every_value,
    floating,
    map_tensors,
    only_tensors,
    randn,
    requiring_grad,
)


@pytest.fixture(autouse=True)
def _fresh_compiler():
    torch.compiler.reset()


class Block(torch.nn.Module):
    """A chain of operators, with a transposed q between them."""

    KERNELS = ("gelu_mul", "erf", "rotary", "add_relu")
    BACKWARD_KERNELS = ("gelu_mul_grad", "erf_grad", "rotary_table_grad", "add_relu_grad")

    def __init__(self):
        super().__init__()
        self.activation = ascend_kernels.nn.GeGLU(approximate="tanh")

    def forward(self, x, cos, sin):
        hidden = self.activation(x)
        hidden = ascend_kernels.gelu_mul(hidden, hidden)
        q = ascend_kernels.rotary_mul(ascend_kernels.erf(hidden).transpose(1, 2), cos, sin)
        return ascend_kernels.add_relu_(ascend_kernels.add_relu(q, cos) * 2, sin)


def block_inputs(tokens):
    return requiring_grad([torch.randn(2, tokens, 4, 128), *torch.randn(2, tokens, 64)])


def train(function, args):
    out = function(*args)
    return out, out.stride(), torch.autograd.grad(out.square().mean(), args)


@each_fusing_compiler
@pytest.mark.parametrize("backend", [TORCH, CPU, *DEVICES], ids=str)
def test_one_dynamic_graph_trains_at_every_length(backend, compiler):
    counter = CompileCounterWithBackend(compiler)
    compiled = torch.compile(Block(), backend=counter, fullgraph=True, dynamic=True)
    for tokens in (5, 11):
        args = map_tensors(backend.place, block_inputs(tokens))
        with backend.running(*Block.KERNELS, *Block.BACKWARD_KERNELS):
            result = train(compiled, args)
        with backend.active():
            torch.testing.assert_close(result, train(Block(), args))
    assert counter.frame_count == 1


def test_formula_is_exposed_only_while_there_is_no_kernel():
    counter = CompileCounterWithBackend("aot_eager")
    compiled = torch.compile(ascend_kernels.nn.GeGLU(), backend=counter, fullgraph=True)
    args = requiring_grad([torch.randn(3, 8)])
    for backend in (CPU, TORCH, SIM_910B, CPU):
        with backend.running("gelu_mul", "gelu_mul_grad"):
            train(compiled, args)
    calls_operators = ["ascend." in graph.print_readable(False) for graph in counter.graphs]
    assert calls_operators[:2] == [True, False]


@each_fusing_compiler
def test_fused_formulas_are_within_bounds(compiler):
    gate = torch.cat((torch.linspace(-14, 14, 4092), torch.tensor([-1e30, 1e30, 0, torch.nan])))
    calls = [
        ("geglu", (torch.cat((torch.randn(4096), gate)), -1, "none", False)),
        ("geglu", (randn((6, 16), torch.bfloat16, 3), 0, "tanh", True)),
        ("erf", (torch.cat((gate, torch.logspace(-38, 0, 512))),)),
        ("erf", (every_value(torch.float16),)),
        *[(name, arguments(name, (3, 16), torch.bfloat16, 3)) for name in FORWARD_OPERATORS],
    ]
    calls = [(name, RECORDS[name].function, requiring_grad(args)) for name, args in calls]

    @torch.compile(backend=compiler, fullgraph=True)
    def run_all():
        return [function(*args) for _, function, args in calls]

    with TORCH.active():
        results = [only_tensors(result) for result in run_all()]
    outputs = [
        RECORDS[call[0]].with_gradient(out) for call, out in zip(calls, results, strict=True)
    ]
    grads = [list(map(torch.randn_like, each)) for each in outputs]
    torch.autograd.backward(list(chain(*outputs)), list(chain(*grads)))
    for (name, _, args), result, grad in zip(calls, results, grads, strict=True):
        contract.assert_trained(name, args, grad, [*result, *(x.grad for x in floating(args))])


class EveryOperator(torch.nn.Module):
    """Takes the tensors of `sample`, and calls each operator that draws no random numbers."""

    def __init__(self):
        super().__init__()
        self.records = [record for record in RECORDS.values() if not record.random]
        self.calls = [
            (record.function, [... if torch.is_tensor(x) else x for x in args])
            for record, args in zip(self.records, self.sample(5), strict=True)
        ]

    def sample(self, rows):
        return [record.sample((2, rows, 8), torch.float32, 1) for record in self.records]

    def forward(self, *tensors):
        rest = iter(tensors)
        return [call(*[next(rest) if x is ... else x for x in args]) for call, args in self.calls]

    def check(self, traced, rows):
        samples = self.sample(rows)
        exact = [r.reference(*args) for r, args in zip(self.records, samples, strict=True)]
        kernels = [r.launches(*args) for r, args in zip(self.records, samples, strict=True)]
        with SIM_910B.running(*chain(*kernels)):
            results = traced(*only_tensors(list(chain(*samples))))
        for record, args, result, each in zip(self.records, samples, results, exact, strict=True):
            outputs = only_tensors([args[index] for index in record.writes] or result)
            for pair in zip(outputs, each, strict=True):
                assert_within_bounds(*pair, record.name)


@each_compiler
def test_every_operator_is_in_one_dynamic_graph(compiler):
    module = EveryOperator()
    compiled = torch.compile(module, backend=compiler, fullgraph=True, dynamic=True)
    module.check(compiled, 5)
    with torch.compiler.set_stance("fail_on_recompile"):
        module.check(compiled, 11)


def test_every_operator_exports():
    module = EveryOperator()
    program = torch.export.export(module, tuple(only_tensors(list(chain(*module.sample(5))))))
    module.check(program.run_decompositions().module(), 5)


@pytest.mark.inductor(vectors=True)
@pytest.mark.slow
def test_inductor_makes_one_pass_of_the_geglu_backward():
    x, grad = randn((64, 512), spread=3).requires_grad_(), torch.randn(64, 256)
    with TORCH.active():
        out = torch.compile(ascend_kernels.geglu, fullgraph=True)(x)
    (dx,), (code,) = run_and_get_code(torch.autograd.grad, out, x, grad)
    assert code.count("= empty_strided_cpu(") == 1, "an intermediate goes through memory"
    assert "mask" not in code.lower().replace("vecmask", ""), "each half is computed apart"
    assert_within_bounds(dx, *reference.geglu_grad(grad, x))


def test_compiled_autocast_accepts_mixed_dtypes():
    x, y = randn((3, 8), torch.bfloat16), torch.randn(8)

    def mixed(x, y):
        with torch.autocast("cpu"):
            return ascend_kernels.add_relu(x, y), ascend_kernels.add_relu_(x.clone(), y)

    for backend in (CPU, TORCH):
        with backend.active():
            outputs = torch.compile(mixed, backend="aot_eager", fullgraph=True)(x, y)
        torch.testing.assert_close(outputs, ((x + y).relu(), (x + y).relu().bfloat16()))


def test_eager_call_inside_a_compiled_function_is_not_traced():
    x = torch.randn(4, requires_grad=True)
    counter = CompileCounterWithBackend("eager")
    eager_erf = torch.compiler.disable(lambda x: torch.ops.ascend.erf(x), recursive=False)
    out = torch.compile(lambda x: eager_erf(x), backend=counter)(x)
    assert counter.frame_count == 0
    assert_within_bounds(out, *reference.erf(x))


def noisy(x, generator):
    """Twin draws, an unused one, one into a view that has a gradient, and two samples."""
    first, second, _ = (exponential_(torch.empty_like(x), generator=generator) for _ in range(3))
    hidden = x * 2
    exponential_(hidden[1:].T, 0.5, generator=generator, gpu="A100")
    weights = x.abs().bfloat16()
    tokens = [multinomial(weights, generator=generator) for _ in range(2)]
    return first * x + second * x.square() + hidden, first, second, *tokens


@each_compiler
@pytest.mark.parametrize("philox", [True, False], ids=["PhiloxGenerator", "default generator"])
def test_compiled_draws_are_fresh_and_equal_to_eager(compiler, philox):
    def steps(function):
        torch.manual_seed(0)
        results = []
        for step, rows in enumerate((300, 300, 300, 77)):
            if step % 2 == 0:
                generator = PhiloxGenerator(2**63 + step) if philox else None
            x = torch.linspace(1, 2, rows * 40).view(rows, 40).clone().requires_grad_()
            out, *draws = function(x, generator)
            results.append((draws, out, torch.autograd.grad(out.sum(), x)))
        return results, generator.offset if philox else torch.get_rng_state()

    with torch._dynamo.config.patch(error_on_recompile=True):
        compiled = steps(torch.compile(noisy, backend=compiler, fullgraph=True, dynamic=True))
    torch.testing.assert_close(compiled, steps(noisy))
    draws = [noise for step in compiled[0][:3] for noise in step[0][:2]]
    assert len({noise[0, 0].item() for noise in draws}) == 6


@each_compiler
def test_compiled_checkpoint_redraws_the_same_numbers(compiler):
    def scaled(x):
        return checkpoint(lambda x: x * exponential_(torch.empty(9)), x, use_reentrant=False)

    x = torch.ones(9, requires_grad=True)
    noise = torch.compile(scaled, backend=compiler, fullgraph=True)(x)
    noise.sum().backward()
    assert torch.equal(x.grad, noise)


@pytest.mark.parametrize("strict", [False, True])
def test_exported_program_keeps_the_operators_and_runs_on_every_backend(strict, tmp_path):
    tokens = torch.export.Dim("tokens", min=2)
    program = torch.export.export(
        Block(),
        map_tensors(torch.Tensor.detach, block_inputs(5)),
        dynamic_shapes=({1: tokens}, {0: tokens}, {0: tokens}),
        strict=strict,
    )
    torch.export.save(program.run_decompositions(), tmp_path / "block.pt2")
    module = torch.export.load(tmp_path / "block.pt2").module()
    args = map_tensors(torch.Tensor.detach, block_inputs(9))
    for backend in (TORCH, CPU, SIM_910B):
        with backend.running(*Block.KERNELS):
            out = module(*args)
        torch.testing.assert_close(out, Block()(*args))


@pytest.mark.other_torch  # test_sample_transforms.py exports these draws among others.
@pytest.mark.parametrize("strict", [False, True])
def test_exported_draws_follow_the_default_generator(strict):
    class Sampler(torch.nn.Module):
        def forward(self, weights):
            return multinomial(weights), multinomial(weights)

    weights = torch.rand(50, 100)
    results = []
    for module in (
        torch.export.export(Sampler(), (weights,), strict=strict).run_decompositions().module(),
        Sampler(),
    ):
        torch.manual_seed(0)
        results.append((module(weights), module(weights)))
    torch.testing.assert_close(*results)

"""What PyTorch's own operators allow under its tracers and transforms, ours allow too."""

import copy
import inspect
import io

import pytest
import torch
from torch._subclasses import FakeTensorMode
from torch.autograd import forward_ad
from torch.fx.experimental.proxy_tensor import make_fx

import ascend_kernels
from support.backends import CPU, TORCH
from support.bounds import assert_same_bits
from support.calls import PUBLIC, Call, assert_right, each_of
from support.inputs import RECORDS, arguments, map_floating, map_tensors, only_tensors

TRAINABLE = [name for name, record in RECORDS.items() if record.gradients]
RANDOM = [name for name, record in RECORDS.items() if record.random]
# torch.compile keeps the operator where there is a kernel, and else traces the formula.
both_ways = pytest.mark.parametrize("backend", [CPU, TORCH], ids=str)
# torch 2.7 warns of its own graph, for any exported module that holds a plain tensor.
pytestmark = pytest.mark.filterwarnings(
    "ignore:.*(insert a get_attr Node|does not reference an nn.Module)"
)


@pytest.fixture(autouse=True)
def _fresh_compiler():
    torch.compiler.reset()


def compiled(function):
    return torch.compile(function, backend="aot_eager", fullgraph=True)


def slopes(operator, args, tangent):
    """Central differences of the float64 reference, along a tangent of the first argument."""
    x, *rest = map_floating(torch.Tensor.double, args)
    record, step = RECORDS[operator], 1e-6 * tangent.double()
    pairs = zip(record.reference(x + step, *rest), record.reference(x - step, *rest), strict=True)
    return record.with_gradient([((a.exact - b.exact) / 2e-6).float() for a, b in pairs])


@both_ways
@each_of([*TRAINABLE, "exponential_"])
def test_a_compiled_dual_tensor_keeps_its_tangent(backend, operator):
    args = arguments(operator, (3, 8))
    call, (x, *rest) = Call(operator, args), only_tensors(args)
    tangent = torch.randn_like(x)

    def tangents(x, tangent):
        with forward_ad.dual_level():
            dual = forward_ad.make_dual(x, tangent)
            # With a second term, a tangent that is lost leaves a wrong one rather than none.
            return [forward_ad.unpack_dual(out + dual.sum()).tangent for out in call(dual, *rest)]

    with backend.active():
        found = RECORDS[operator].with_gradient(compiled(tangents)(x, tangent))
    exact = [slope + tangent.sum() for slope in slopes(operator, args, tangent)]
    torch.testing.assert_close(found, exact, rtol=1e-4, atol=1e-4)


class Routed(Call):
    """As an expert of a mixture: it takes the rows that a mask picks."""

    def forward(self, mask, *tensors):
        return super().forward(*picked(mask, tensors))


def picked(mask, args):
    """Rows come as halves of longer ones, so that their strides have to be compared."""

    def pick(x):
        if x.shape[:1] != mask.shape:
            return x
        return x[mask] if x.dim() == 1 else torch.cat((x, x), -1)[mask].chunk(2, -1)[1]

    return map_tensors(pick, args)


@pytest.mark.parametrize(
    ("operator", "tracer"),
    [
        pytest.param(name, tracer, id=f"{name}-op-{tracer}")
        for name in PUBLIC
        for tracer in ("compile", "compile the formula", "export")
        if not (name in RANDOM and "formula" in tracer)  # A draw stays an operator on any backend.
    ],
)
def test_the_row_count_may_depend_on_data(operator, tracer):
    record, args = RECORDS[operator], arguments(operator, (7, 8), variant=1)
    args = record.trainable(args) if record.gradients and tracer != "export" else args
    module, rank = Routed(operator, args), torch.randperm(7)
    backend = TORCH if "formula" in tracer else CPU
    with backend.active(), torch._dynamo.config.patch(capture_dynamic_output_shape_ops=True):
        if tracer == "export":
            traced = torch.export.export(module, (rank < 3, *only_tensors(args))).module()
        else:
            traced = compiled(module)
        eager = Routed(operator, args)
        for rows in (4, 1, 0):
            outputs = traced(rank < rows, *only_tensors(args))
            plain = eager(rank < rows, *only_tensors(args))
            if rows == 4:
                assert_right(operator, picked(rank < rows, args), outputs)
            torch.testing.assert_close(outputs, plain)
            if leaves := [x for x in only_tensors(args) if x.requires_grad]:
                losses = [sum(out.square().sum() for out in each) for each in (outputs, plain)]
                torch.testing.assert_close(*(torch.autograd.grad(loss, leaves) for loss in losses))


@pytest.mark.parametrize("randomness", ["different", "same"])
@pytest.mark.parametrize("philox", [True, False], ids=["PhiloxGenerator", "default generator"])
@each_of(RANDOM)
def test_a_compiled_vmap_draws_as_the_eager_one(operator, philox, randomness):
    args = arguments(operator, (32, 50))
    if not philox:
        args = [None if isinstance(x, ascend_kernels.PhiloxGenerator) else x for x in args]
    batch, results = torch.stack([args[0]] * 3), []
    for wrap in (compiled, lambda function: function):
        torch.manual_seed(0)
        draw = wrap(torch.vmap(Call(operator, args).forward, randomness=randomness))
        results.append([draw(batch)[0] for _ in range(2)])
    torch.testing.assert_close(*results, rtol=0, atol=0)
    first, second = results[0]
    assert not torch.equal(first, second)
    assert torch.equal(first[0], first[1]) == (randomness == "same")


@pytest.mark.parametrize("strict", [False, True])
@each_of(RANDOM)
def test_an_exported_module_keeps_drawing_from_its_generator(operator, strict):
    args = arguments(operator, (32, 50))
    tensors = tuple(only_tensors(args))
    program = torch.export.export(Call(operator, args), tensors, strict=strict)
    torch.export.save(program.run_decompositions(), file := io.BytesIO())
    file.seek(0)
    loaded, eager = torch.export.load(file).module(), Call(operator, args)
    draws = [loaded(*tensors) for _ in range(3)]
    assert_right(operator, args, draws[0])
    torch.testing.assert_close(draws, [eager(*tensors) for _ in range(3)], rtol=0, atol=0)


@pytest.mark.parametrize("philox", [True, False], ids=["PhiloxGenerator", "default generator"])
@each_of(RECORDS)
def test_fake_tensors_give_the_real_layout_and_draw_nothing(operator, philox):
    args = arguments(operator, (3, 8), variant=1)
    if not philox:
        args = [None if isinstance(x, ascend_kernels.PhiloxGenerator) else x for x in args]
    tensors = [x.transpose(0, -1).contiguous().transpose(0, -1) for x in only_tensors(args)]
    call, state = Call(operator, args), torch.get_rng_state()
    with FakeTensorMode() as mode:
        fakes = call(*map(mode.from_tensor, tensors))
    assert torch.equal(torch.get_rng_state(), state)
    outputs = call(*tensors)
    layouts = [[(x.shape, x.stride(), x.dtype) for x in each] for each in (fakes, outputs)]
    assert layouts[0] == layouts[1]
    if philox:
        assert_right(operator, [*tensors[:1], *args[1:]], outputs)


@pytest.mark.parametrize("remove", ["mutations", "mutations_and_views"])
@each_of(RECORDS)
def test_functionalize(operator, remove):
    record, args = RECORDS[operator], arguments(operator, (3, 8), variant=1)
    copies = copy.deepcopy(args)
    call = torch.func.functionalize(Call(operator, args, in_place=True), remove=remove)
    assert_right(operator, args, call(*only_tensors(copies)))
    if record.writes:
        assert_right(operator, args, only_tensors([copies[index] for index in record.writes]))


@each_of(name for name in PUBLIC if name in TRAINABLE or name == "exponential_")
def test_functionalize_keeps_gradients(operator):
    args = arguments(operator, (3, 8))
    x, *rest = only_tensors(args)

    def gradient(wrap):
        call = wrap(Call(operator, args))
        return torch.func.grad(
            lambda x: sum((out + x.sum()).square().sum() for out in call(x, *rest))
        )(x)

    torch.testing.assert_close(gradient(torch.func.functionalize), gradient(lambda call: call))


@each_of(name for name, record in RECORDS.items() if not record.random)
def test_a_traced_call_is_one_node(operator):
    args = arguments(operator, (3, 8))
    graph = make_fx(Call(operator, args, in_place=True))(*only_tensors(args)).graph
    namespaces = [
        node.target.namespace for node in graph.nodes if hasattr(node.target, "namespace")
    ]
    if RECORDS[operator].composite:  # PyTorch's own operators surround ours.
        namespaces = [each for each in namespaces if each != "aten"]
    assert namespaces == ["ascend"]


def from_numpy(x):
    """Channels-last, with the stride of 0 that NumPy gives to a new axis."""
    return torch.from_numpy(x[0].permute(1, 2, 0).contiguous().numpy()[None]).permute(0, 3, 1, 2)


@each_of(name for name in RECORDS if arguments(name, (1, 3, 4, 6))[0].dim() == 4)
def test_an_axis_of_size_one_is_not_an_expanded_one(operator):
    args = arguments(operator, (1, 3, 4, 6))
    tensors = [from_numpy(x) if x.dim() == 4 else x for x in only_tensors(args)]
    assert tensors[0].stride(0) == 0
    for out in Call(operator, args, in_place=True)(*tensors):
        assert out.dim() < 4 or out.is_contiguous(memory_format=torch.channels_last)


@pytest.mark.parametrize("philox", [True, False], ids=["PhiloxGenerator", "default generator"])
def test_a_compiled_draw_follows_the_memory_order_past_an_axis_of_size_one(philox):
    def draw(function, x):
        torch.manual_seed(0)
        return function(x, generator=ascend_kernels.PhiloxGenerator(0) if philox else None)

    x, function = torch.ones(1, 3, 4, 5), ascend_kernels.exponential_
    expected = draw(function, x.contiguous(memory_format=torch.channels_last))
    assert_same_bits(draw(function, from_numpy(x)), expected)
    assert_same_bits(draw(compiled(function), from_numpy(x)), expected)


@pytest.mark.filterwarnings("ignore:`torch.jit.*` is deprecated:DeprecationWarning")
@pytest.mark.parametrize("name", ascend_kernels.nn.__all__)
def test_a_module_can_be_scripted_saved_and_trained(name):
    kind = getattr(ascend_kernels.nn, name)
    sizes = [p for p in inspect.signature(kind).parameters.values() if p.default is p.empty]
    module, x = kind(*[8] * len(sizes)), torch.randn(3, 8, requires_grad=True)
    torch.jit.save(torch.jit.script(module), file := io.BytesIO())
    file.seek(0)
    outputs = torch.jit.load(file)(x), module(x)
    assert_same_bits(*outputs)
    assert_same_bits(*(torch.autograd.grad(out.square().sum(), x)[0] for out in outputs))


def noisy_tokens(x):
    hidden = ascend_kernels.add_relu_(ascend_kernels.exponential_(x.clone(), 2.0), x)
    return hidden, ascend_kernels.multinomial(ascend_kernels.erf(hidden), 2)


def test_a_scripted_function_writes_and_draws_as_the_eager_one():
    x, results = torch.rand(5, 40), []
    for function in (torch.jit.script(noisy_tokens), noisy_tokens):
        torch.manual_seed(0)
        results.append([function(x) for _ in range(4)])  # TorchScript optimises the later calls.
    torch.testing.assert_close(*results, rtol=0, atol=0)

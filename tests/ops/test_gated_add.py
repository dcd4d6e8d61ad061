"""What is particular to the gated residual. The record's generic tests cover the rest."""

import itertools
import math

import pytest
import torch

import ascend_kernels
from ascend_kernels import gated_add
from support import contract
from support.backends import CPU, DEVICES, MAIN_BACKENDS, SIM_910B, SIM_950, TORCH
from support.bounds import assert_same_bits, assert_within_bounds
from support.inputs import LAYOUTS, RECORDS, map_tensors, randn, requiring_grad
from support.kernels import declarations_run

KERNELS = pytest.mark.parametrize("backend", [CPU, SIM_910B, SIM_950, *DEVICES], ids=str)
MAIN = pytest.mark.parametrize("backend", MAIN_BACKENDS, ids=str)
RECORD, OPS = RECORDS["gated_add"], torch.ops.ascend
F32, F16, BF16 = DTYPES = torch.float32, torch.float16, torch.bfloat16
# Whether x, y and the gate each need a gradient.
NEEDS = list(itertools.product((False, True), repeat=3))[1:]


def arguments(shape, dtypes=(BF16,) * 3, gate=None):
    """Unless `gate` gives its shape, that has a row for each sample."""
    gate = gate or (shape[0], *[1] * (len(shape) - 2), shape[-1])
    return tuple(map(randn, (shape, shape, gate), dtypes))


def needing(needs, args):
    return [each.detach().requires_grad_(need) for each, need in zip(args, needs, strict=True)]


def trained(backend, grad, *args):
    """The result, and then the gradient of each tensor."""
    with backend.active():
        results = RECORD.run_with_backward([backend.place(grad)], *map_tensors(backend.place, args))
    return [each.cpu() for each in results]


def check_training(backend, *args):
    contract.check_training(backend, "gated_add", *args)


@KERNELS
def test_each_tensor_has_a_dtype_of_its_own_under_autocast_too(backend):
    for dtypes, tokens in itertools.product(itertools.product(DTYPES, repeat=3), (1, 3)):
        args = arguments((2, 3, 41), dtypes, (2, tokens, 41))
        with torch.autocast(backend.device, BF16, enabled=tokens == 1):
            check_training(backend, *args)


@KERNELS
@pytest.mark.parametrize("dtypes", [(BF16, BF16, F32), (BF16, F32, F32), (F32, F16, F16)], ids=str)
def test_the_result_and_dy_are_float32_arithmetic_rounded_once(backend, dtypes):
    x, y, gate = args = arguments((2, 5, 200), dtypes)
    result, _, dy, _ = trained(backend, x, *args)
    assert_same_bits(result, (x.float() + y.float() * gate.float()).to(x.dtype))
    assert_same_bits(dy, (x.float() * gate.float()).to(y.dtype))


@pytest.mark.slow
@KERNELS
@pytest.mark.parametrize(
    ("shape", "dtypes", "per_token"),
    [
        ((2, 301, 200), (BF16, BF16, F32), False),
        ((3, 131, 1001), (F32, BF16, F32), False),
        ((2, 37, 1536), (BF16, F32, BF16), True),
        ((2, 9, 5120), (BF16, BF16, F32), True),
        ((1100, 3, 24), (F16, F32, F16), False),
        ((1, 3, 70_001), (BF16, BF16, BF16), False),
        ((2, 2, 40_001), (F32, BF16, BF16), False),
    ],
    ids=str,
)
def test_many_samples_many_tiles_and_long_rows(backend, shape, dtypes, per_token):
    check_training(backend, *arguments(shape, dtypes, shape if per_token else None))


@KERNELS
def test_a_long_sum_of_equal_terms_does_not_drift(backend):
    grad = torch.full((20_000, 8), 0.7)
    args = grad, randn((8,)).repeat(20_000, 1), randn((8,))
    contract.assert_trained("gated_add", args, [grad], trained(backend, grad, *args))


@MAIN
def test_the_gradient_of_any_broadcast_is_rounded_once(backend):
    shape = 3, 5, 7, 24
    for index, gate in enumerate([(1,), *itertools.product(*[(1, size) for size in shape])]):
        check_training(backend, *arguments(shape, (BF16, DTYPES[index % 3], BF16), gate))
    check_training(backend, *(randn((), dtype) for dtype in DTYPES))


@KERNELS
@pytest.mark.parametrize("dtype", [BF16, F32], ids=str)
def test_backward_takes_any_layout_of_each_tensor(backend, dtype):
    x, y, gate = arguments((3, 2, 5, 19), (BF16, dtype, BF16))
    # This y has fewer equal rows in a run than dgate sums.
    calls = [(x, x, y[:, :, :1].expand_as(x), gate), (x, x, y, gate.expand_as(x))]
    for layout in LAYOUTS.values():
        calls += [map_tensors(layout, (x, x, y, gate)), (layout(x), x, y, gate)]
    for grad, *args in calls:
        contract.assert_trained("gated_add", args, [grad], trained(backend, grad, *args))


@pytest.mark.parametrize("tokens", [1, 9], ids=["per sample", "per token"])
@pytest.mark.parametrize(
    "dtypes", [(BF16, BF16, BF16), (BF16, BF16, F32), (F32, BF16, F32), (BF16, F32, F32)], ids=str
)
def test_slices_of_larger_tensors_are_read_in_place(dtypes, tokens):
    x, y, grad = (randn((2, 13, 72), dtypes[index])[:, 4:] for index in (0, 1, 0))
    args = x, y, randn((2, tokens, 6, 72), dtypes[2])[:, :, 2]
    with ascend_kernels.simulate() as run:
        results = RECORD.run_with_backward([grad], *args)
    assert not run.copies
    contract.assert_trained("gated_add", args, [grad], results)


@KERNELS
@pytest.mark.parametrize("dtype", [*DTYPES, torch.float64], ids=str)
def test_backward_saves_and_computes_only_what_is_needed(backend, dtype):
    if dtype is torch.float64 and backend.device == "npu":
        pytest.skip("an NPU has no float64")
    args, grad = arguments((2, 3, 24), (BF16, dtype, dtype)), randn((2, 3, 24), BF16)
    exact, grad = RECORD.gradients(grad, *args), backend.place(grad)
    operators = {(0, 0): [], (1, 0): ["y_"], (0, 1): ["gate_"], (1, 1): [""]}
    for needs in NEEDS:
        _, y, gate = tensors = needing(needs, map(backend.place, args))
        with backend.active():
            saved = contract.saved_for_backward(gated_add, *tensors)
            result = gated_add(*tensors)
            with declarations_run() as ran:
                found = torch.autograd.grad(result, list(itertools.compress(tensors, needs)), grad)
        assert (y.data_ptr() in saved, gate.data_ptr() in saved) == (needs[2], any(needs[1:]))
        assert ran == {f"_gated_add_{name}grad" for name in operators[needs[1:]]}
        assert found[0].is_set_to(grad) == needs[0]
        for each, expected in zip(found, itertools.compress(exact, needs), strict=True):
            # The arithmetic is float32's, whatever it is then stored in.
            assert_within_bounds(each.float() if each.itemsize == 8 else each, expected)


@KERNELS
@pytest.mark.parametrize("dtype", [F16, F32], ids=str)
def test_a_gradient_that_is_not_finite_stays_visible_and_in_its_column(backend, dtype):
    args, grad = arguments((2, 3, 17), (F16, dtype, F16)), randn((2, 3, 17), F16)
    grad[0, 1, 16], grad[1, 2, 0] = math.inf, math.nan
    *_, dy, dgate = trained(backend, grad, *args)
    assert torch.equal(dy.isfinite(), grad.isfinite())
    assert torch.equal(dgate.isfinite(), grad.isfinite().all(1, keepdim=True))


@pytest.mark.parametrize("needs", NEEDS[:4], ids=str)
def test_second_derivatives_beside_frozen_tensors(needs):
    args = needing(needs, arguments((2, 3, 4), (torch.float64,) * 3))
    assert torch.autograd.gradgradcheck(gated_add, args, fast_mode=True)


@pytest.mark.parametrize("needs", NEEDS[:3], ids=str)
def test_a_batch_of_incoming_gradients(needs):
    args = needing(needs, arguments((2, 3, 8), (F32, BF16, F32)))
    result, grads = gated_add(*args), randn((4, 2, 3, 8))
    leaves = list(itertools.compress(args, needs))

    def backward(grad):
        return torch.autograd.grad(result, leaves, grad, retain_graph=True)

    looped = [torch.stack(each) for each in zip(*map(backward, grads), strict=True)]
    torch.testing.assert_close(list(torch.vmap(backward)(grads)), looped)


@pytest.mark.parametrize("backend", [CPU, TORCH], ids=str)
def test_one_compiled_graph_trains_at_every_size_with_a_gate_frozen_or_not(backend):
    def block(x, y, table):
        first, second = table.chunk(2, -1)
        return gated_add(gated_add(x, y, first), y, second.detach())

    torch.compiler.reset()
    compiled = torch.compile(block, backend="aot_eager", fullgraph=True, dynamic=True)
    for samples, tokens, stance in ((2, 5, "default"), (3, 7, "fail_on_recompile")):
        leaves = requiring_grad(arguments((samples, tokens, 8), (F32, BF16, F32), (samples, 1, 16)))
        grad = randn(leaves[0].shape)
        with backend.active(), torch.compiler.set_stance(stance):
            outputs = compiled(*leaves), block(*leaves)
            results = [(out, torch.autograd.grad(out, leaves, grad)) for out in outputs]
        torch.testing.assert_close(*results)


X = torch.ones(2, 3, 8)
ROW = X[0, 0]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: gated_add(X, X[:1], ROW), r"gated_add: y must have the shape of x.* \(1, 3, 8\)"),
        (lambda: gated_add(X, X.int(), ROW), r"gated_add: y must be float32.* got torch.int32"),
        (lambda: gated_add(X, X, None), r"gated_add: gate must be a tensor, got None"),
        (lambda: gated_add(X, X, X[0]), r"gated_add: gate must have one axis .* \(3, 8\)"),
        (lambda: gated_add(X[:1], X[:1], X), r"gated_add: gate must broadcast .* \(2, 3, 8\)"),
        (
            lambda: OPS._gated_add_grad(X, X[0], ROW),
            r"_gated_add_grad: y must have the shape of gr",
        ),
        (lambda: OPS._gated_add_y_grad(X, ROW, "int32"), r"_y_grad: dtype must be .* got 'int32'"),
    ],
)
def test_errors_name_their_cause(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call()

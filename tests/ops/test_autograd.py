"""Derivatives of every order and direction, autocast and activation checkpointing."""

from functools import partial

import pytest
import torch
from torch.autograd import forward_ad
from torch.utils.checkpoint import checkpoint

import ascend_kernels
from ascend_kernels._torch.autograd import autograd_function, derivative_of_formula
from ascend_kernels._torch.schema import Schema
from support import contract
from support.bounds import assert_same_bits, assert_within_bounds
from support.calls import Call, vjp
from support.inputs import (
    FORWARD_OPERATORS,
    OPERATORS,
    RECORDS,
    arguments,
    expected,
    floating,
    map_floating,
    map_tensors,
    only_tensors,
    randn,
    requiring_grad,
)


def float64_arguments(operator, variant):
    args = arguments(operator, (2, 2, 2), torch.float64, variant)
    return requiring_grad(map_floating(torch.Tensor.double, args))


def flat_result(operator, *args):
    """All the outputs that have a gradient, end to end."""
    record = RECORDS[operator]
    return torch.cat([out.flatten() for out in record.with_gradient(record.run(*args))])


def check_derivatives(function, args):
    assert torch.autograd.gradcheck(function, args, check_forward_ad=True, fast_mode=True)
    assert torch.autograd.gradgradcheck(function, args, check_fwd_over_rev=True, fast_mode=True)


@pytest.mark.parametrize("variant", [1, 2])
@pytest.mark.parametrize("operator", OPERATORS)
def test_gradcheck_and_gradgradcheck(operator, variant):
    check_derivatives(RECORDS[operator].operator, float64_arguments(operator, variant))


@pytest.mark.parametrize(
    ("function", "shapes"),
    [
        (lambda x, y: ascend_kernels.add_relu_(x * 1, y), [(3, 4), (4,)]),
        (ascend_kernels.add_relu, [(3, 1), (4,)]),
        (ascend_kernels.rotary_mul, [(2, 3, 7), (3, 4), (2, 1, 4)]),
        (torch.ops.ascend.geglu_grad, [(3, 2), (3, 4), (3, 2)]),
        (lambda x: torch.ops.ascend.gelu_mul_grad(x.sin(), x, x), [(5,)]),
    ],
    ids=["in place", "broadcast", "partial rotary", "gelu given", "arguments that share a source"],
)
def test_derivatives_of_special_calls(function, shapes):
    check_derivatives(function, requiring_grad([randn(shape, torch.float64) for shape in shapes]))


def test_an_option_may_come_between_tensors():
    def formula(x, power, absent, offset, y):
        return x**power * (y + offset)

    schema = Schema("f(Tensor x, int power, Tensor? absent, float offset, Tensor y) -> Tensor")
    derivative = derivative_of_formula(schema, formula, ())
    function = autograd_function(schema, lambda _, *args: formula(*args), derivative, ())
    x, y = requiring_grad([torch.tensor(2.0), torch.tensor(5.0)])
    function.apply(None, x, 3, None, 0.5, y).backward()
    assert (x.grad, y.grad) == (66, 8)


@pytest.mark.parametrize("operator", FORWARD_OPERATORS)
def test_gradient_penalty_through_the_kernels(main_backend, operator):
    def penalty_gradients(args):
        leaves = requiring_grad(args)
        loss = flat_result(operator, *leaves).square().sum()
        first = torch.autograd.grad(loss, floating(leaves), create_graph=True)
        return torch.autograd.grad(sum(g.square().sum() for g in first), floating(leaves))

    args = arguments(operator, (3, 4))
    with main_backend.active():
        ours = penalty_gradients(map_tensors(main_backend.place, args))
    exact = penalty_gradients(map_floating(torch.Tensor.double, args))
    torch.testing.assert_close([g.cpu().double() for g in ours], list(exact), rtol=1e-4, atol=1e-3)


@pytest.mark.parametrize("operator", FORWARD_OPERATORS)
def test_forward_mode_and_torch_func_agree_with_backward(operator):
    x, *rest = arguments(operator, (2, 3))
    tangent = torch.randn_like(x)

    def function(x):
        return flat_result(operator, x, *rest)

    jacobian = torch.autograd.functional.jacobian(function, x)
    product = (jacobian * tangent).flatten(1).sum(1)
    with torch.no_grad(), forward_ad.dual_level():
        dual = function(forward_ad.make_dual(x, tangent))
        torch.testing.assert_close(forward_ad.unpack_dual(dual).tangent, product)
    torch.testing.assert_close(torch.func.jvp(function, (x,), (tangent,))[1], product)
    gradient = torch.func.grad(lambda x: function(x).sum())(x)
    torch.testing.assert_close(gradient, jacobian.sum(0))


@pytest.mark.parametrize("operator", FORWARD_OPERATORS)
def test_torch_func_rounds_each_gradient_once(dtype, operator):
    """It differentiates the formula, where two paths to one input must be added in float32."""
    args = arguments(operator, (4, 8, 64), dtype)
    outputs, backward = vjp(Call(operator, args), args)
    grads = [torch.randn_like(out) for out in outputs]
    contract.assert_trained(operator, args, grads, [*outputs, *backward(grads)])


def test_noise_has_no_tangent():
    noise, tangent = torch.func.jvp(
        lambda x: ascend_kernels.exponential_(x * 2), (torch.zeros(3),), (torch.ones(3),)
    )
    assert (noise > 0).all()
    assert tangent.tolist() == [0, 0, 0]


@pytest.mark.parametrize("operator", OPERATORS)
def test_opcheck(main_backend, operator):
    if main_backend.device == "npu":
        pytest.skip("opcheck rejects this device type")
    args = arguments(operator, (2, 3, 4), variant=3)
    args = map_tensors(main_backend.place, (args[0].mT.contiguous().mT, *args[1:]))
    checks = ["test_schema", "test_autograd_registration", "test_faketensor"]
    if main_backend.name == "cpu":  # tracing does not depend on the backend
        checks.append("test_aot_dispatch_dynamic")
    with main_backend.active():
        overload = getattr(torch.ops.ascend, operator).default
        positional, keywords = RECORDS[operator].split(requiring_grad(args))
        torch.library.opcheck(overload, positional, keywords, test_utils=checks)


def test_opcheck_of_the_writing_operators():
    x, state = torch.randn(3, 4), ascend_kernels.PhiloxGenerator(1)._state
    torch.library.opcheck(torch.ops.ascend.add_relu_.default, (x, torch.randn(4)))
    torch.library.opcheck(torch.ops.ascend._exponential_.default, (x, state, 2.0, 256, False))


@pytest.mark.parametrize("reentrant", [False, True])
@pytest.mark.parametrize("operator", FORWARD_OPERATORS)
def test_activation_checkpointing(main_backend, operator, reentrant):
    function = partial(flat_result, operator)
    args = map_tensors(main_backend.place, arguments(operator, (3, 8)))
    plain, recomputed = requiring_grad(args), requiring_grad(args)
    with main_backend.active():
        function(*plain).sum().backward()
        checkpoint(function, *recomputed, use_reentrant=reentrant).sum().backward()
    for x, twin in zip(floating(recomputed), floating(plain), strict=True):
        assert_same_bits(x.grad, twin.grad)


@pytest.mark.parametrize("operator", FORWARD_OPERATORS)
def test_autocast_casts_nothing_down(main_backend, dtype, operator):
    with torch.autocast(main_backend.device, torch.bfloat16):
        contract.check_training(main_backend, operator, *arguments(operator, (3, 8), dtype, 2))


@pytest.mark.parametrize("operator", ["gelu_mul", "add_relu", "rotary_mul", "add_relu_"])
@pytest.mark.parametrize("narrow_first", [False, True])
def test_autocast_accepts_the_mixed_dtypes_that_it_makes(main_backend, operator, narrow_first):
    dtypes = (torch.bfloat16, torch.float32)[:: 1 if narrow_first else -1]
    args = [randn((3, 8), dtype) for dtype in dtypes + dtypes[:1] * (operator == "rotary_mul")]
    (exact,) = expected(operator, *args)
    leaves = [main_backend.place(x) for x in requiring_grad(args)]
    with main_backend.active():
        with torch.autocast(main_backend.device, torch.bfloat16):
            out = getattr(ascend_kernels, operator)(leaves[0] * 1, *leaves[1:])
        gradients = torch.autograd.grad(out.sum(), leaves)
    assert out.dtype == (dtypes[0] if operator in ("rotary_mul", "add_relu_") else torch.float32)
    assert_within_bounds(out, exact)
    assert [gradient.dtype for gradient in gradients] == [x.dtype for x in args]


def plain_rotation(x, cos, sin):
    return x * cos + torch.cat((-x[..., 4:], x[..., :4]), -1) * sin


def plain_add_rms_norm(x, residual, weight, _):
    return torch.nn.functional.rms_norm(x + residual, (8,), weight[0], 1e-6), x + residual


PAIRS = {
    "rotary_qk": (
        ascend_kernels.rotary_qk,
        lambda q, k, *tables: (plain_rotation(q, *tables), plain_rotation(k, *tables)),
    ),
    "npu_apply_rotary_pos_emb": (
        lambda *args: ascend_kernels.compat.npu_apply_rotary_pos_emb(
            *[x[:, None] * 1 for x in args], "TND"
        ),
        lambda q, k, *tables: [plain_rotation(x, *tables)[:, None] for x in (q, k)],
    ),
    "add_rms_norm": (
        lambda x, residual, weight, _: ascend_kernels.add_rms_norm(x, residual, weight[0]),
        plain_add_rms_norm,
    ),
}


@pytest.mark.parametrize("compiled", [False, True], ids=["eager", "compiled"])
@pytest.mark.parametrize("used", [0, 1])
@pytest.mark.parametrize("operator", PAIRS)
def test_what_only_an_unused_output_depends_on_gets_no_gradient(
    main_backend, operator, used, compiled
):
    """An optimiser takes zeros for a real gradient, so our earlier operators must pass None on."""
    ours, plain = PAIRS[operator]

    def with_ours(*args):
        return ours(*[ascend_kernels.erf(ascend_kernels.add_relu_(x * 1, x)) for x in args])[used]

    torch.compiler.reset()
    run = torch.compile(with_ours, backend="aot_eager", fullgraph=True) if compiled else with_ours
    args = [randn((3, 8)) for _ in range(4)]
    leaves, twins = requiring_grad(map_tensors(main_backend.place, args)), requiring_grad(args)
    with main_backend.active():
        run(*leaves).sum().backward()
    plain(*[(x + x).relu().erf() for x in twins])[used].sum().backward()
    grads = [[x.grad for x in each] for each in (leaves, twins)]
    torch.testing.assert_close(*grads, check_device=False)


def test_an_unused_output_of_a_gradient_operator_gives_no_gradient(main_backend):
    grad, gate, up = requiring_grad([main_backend.place(randn((3, 8))) for _ in range(3)])
    with main_backend.active():
        torch.ops.ascend.silu_mul_grad(grad, gate, up)[1].sum().backward()
    assert up.grad is None
    torch.testing.assert_close(grad.grad, torch.nn.functional.silu(gate))


@pytest.mark.parametrize("casts_to", [torch.bfloat16, torch.float16], ids=str)
@pytest.mark.parametrize("operator", RECORDS)
def test_autocast_to_one_16_bit_type_takes_the_other(main_backend, operator, casts_to):
    """The CPU's autocast makes `torch.cat` refuse it, and the formulas call that."""
    dtype = torch.float16 if casts_to is torch.bfloat16 else torch.bfloat16
    for variant in range(4):
        args = map_tensors(main_backend.place, arguments(operator, (3, 8), dtype, variant))
        if operator == "rotary_mul" and variant == 3:  # Some channels then pass through.
            args = args[0], args[1][..., :4], args[2][..., :4], *args[3:]
        batch = [torch.stack((x, x)) for x in only_tensors(args)]
        results = []
        for enabled in (False, True):
            call = Call(operator, args)
            with main_backend.active(), torch.autocast(main_backend.device, casts_to, enabled):
                mapped = torch.vmap(call, randomness="different")(*batch)
                results.append([call(*only_tensors(args)), mapped])
                if RECORDS[operator].gradients:
                    results[-1].append(vjp(call, args)[0])
        torch.testing.assert_close(*results)

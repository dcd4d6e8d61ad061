"""What is particular to LayerNorm and its modulation. The record's generic tests cover the rest."""

import itertools
import math

import pytest
import torch
import torch.nn.functional as F

import ascend_kernels
from ascend_kernels import layer_norm
from support import contract
from support.backends import CPU, DEVICES, MAIN_BACKENDS, SIM_910B, SIM_950, TORCH
from support.bounds import assert_same_bits, assert_within_bounds
from support.inputs import LAYOUTS, RECORDS, floating, map_tensors, randn, requiring_grad
from support.kernels import declarations_run
from support.special import special_values

KERNELS = pytest.mark.parametrize("backend", [CPU, SIM_910B, SIM_950, *DEVICES], ids=str)
MAIN = pytest.mark.parametrize("backend", MAIN_BACKENDS, ids=str)
RECORD, OPS = RECORDS["layer_norm"], torch.ops.ascend
F32, F16, BF16 = DTYPES = torch.float32, torch.float16, torch.bfloat16


def arguments(shape, dtype=F32, *, affine=True, modulation=None, modulation_dtype=None):
    """Unless `modulation` gives the shape of scale and shift, they have a row for each sample."""
    weight, bias = (randn(shape[-1:], dtype) if affine else None for _ in range(2))
    modulation = modulation or (shape[0], *[1] * (len(shape) - 2), shape[-1])
    scale, shift = (randn(modulation, modulation_dtype or dtype) for _ in range(2))
    return randn(shape, dtype), weight, bias, 1e-5, scale, shift


def check_training(backend, *args):
    contract.check_training(backend, "layer_norm", *args)


def trained(backend, grad, *args):
    """y, and then the gradient of each tensor."""
    with backend.active():
        results = RECORD.run_with_backward([backend.place(grad)], *map_tensors(backend.place, args))
    return [each.cpu() for each in results]


@MAIN
def test_it_is_pytorchs_layer_norm_and_then_the_modulation(backend):
    x, weight, bias, eps, scale, shift = args = requiring_grad(arguments((2, 5, 48)))
    y, grad = F.layer_norm(x, (48,), weight, bias, eps) * (1 + scale) + shift, randn(x.shape)
    expected = [y, *torch.autograd.grad(y, floating(args), grad)]
    torch.testing.assert_close(trained(backend, grad, *args), expected)
    small = 1e-3 * x.detach()  # The default eps then matters.
    torch.testing.assert_close(
        contract.run(backend, "layer_norm", small), [F.layer_norm(small, (48,))]
    )


@pytest.mark.parametrize("width", [3, 17, 1536])
def test_padding_does_not_count_as_variance(backend, dtype, width):
    x, *rest = arguments((2, 3, width), dtype)
    check_training(backend, x + 100, *rest)


@pytest.mark.parametrize("width", [100, 9001])
def test_the_variance_survives_a_large_mean(backend, width):
    """The bound allows for the mean's rounding, which moves a row but does not stretch it."""
    x = randn((4, width)) + torch.tensor([[1e3], [-1e4], [3e4], [0]])
    check_training(backend, x)
    (y,) = contract.run(backend, "layer_norm", x, None, None, 0.0)
    assert (y.double().var(-1, correction=0) - 1).abs().max() < 1e-4


@MAIN
@pytest.mark.parametrize("width", [1, 100, 5000])
def test_a_constant_row_is_within_bounds(backend, width):
    x, *rest = arguments((3, 1, width))
    check_training(backend, torch.tensor([0, 0.3, -77.7]).view(3, 1, 1) + 0 * x, *rest)


# Around each level of the sums' tree, where rows are cut into parts, and where they outgrow UB.
WIDTHS = [1, 7, 72, 513, 1152, 4096, 4104, 9000, 21000, 40001, 270_001]


@pytest.mark.slow
@KERNELS
@pytest.mark.parametrize("width", WIDTHS)
def test_every_width_trains_though_its_parts_have_different_means(backend, width):
    tokens = max(1, min(20_000 // width, 67))
    x, *rest = arguments((2, tokens, width), DTYPES[WIDTHS.index(width) % 3])
    x[0] += torch.linspace(-4, 4, width).round() * 25
    check_training(backend, x, *rest)


@pytest.mark.slow
@KERNELS
@pytest.mark.parametrize(
    ("shape", "affine"),
    [
        ((1, 900, 72), True),
        ((2, 301, 200), False),
        ((5, 3, 1152), False),
        ((5, 131, 72), True),
        ((50, 2, 200), True),
        ((50, 37, 40), False),
        ((1100, 3, 24), True),
    ],
    ids=str,
)
def test_any_number_of_samples_of_any_length(backend, shape, affine):
    check_training(backend, *arguments(shape, BF16, affine=affine, modulation_dtype=F32))


@pytest.mark.parametrize("backend", [SIM_910B, SIM_950], ids=str)
def test_one_sample_more_than_a_launch_adds_up(backend):
    check_training(backend, *arguments((1025, 2, 8), F32, affine=True))


@pytest.mark.slow
@KERNELS
@pytest.mark.parametrize(("shape", "dtype"), [((3, 500, 72), BF16), ((3, 5, 8200), F32)], ids=str)
def test_a_row_depends_neither_on_its_batch_nor_on_how_its_modulation_comes(backend, shape, dtype):
    x, weight, bias, eps, *modulation = arguments(shape, dtype)
    grad = randn(shape, dtype)

    def y_and_dx(part, modulation):
        return torch.stack(
            trained(backend, grad[part], x[part], weight, bias, eps, *modulation)[:2]
        )

    whole = y_and_dx(..., modulation)
    per_token = [each.expand(shape).contiguous() for each in modulation]
    assert_same_bits(y_and_dx(..., per_token), whole)
    assert_same_bits(y_and_dx((2, -1), [each[2, 0] for each in modulation]), whole[:, 2, -1])


@KERNELS
@pytest.mark.parametrize("affine", [False, True])
@pytest.mark.parametrize("shape", [(2, 37, 200), (2, 3, 5120), (2, 2, 12_288)], ids=str)
def test_float32_modulation_for_each_token_beside_bfloat16(backend, shape, affine):
    args = arguments(shape, BF16, affine=affine, modulation=shape, modulation_dtype=F32)
    with torch.autocast(backend.device, BF16):
        check_training(backend, *args)


@pytest.mark.slow
@KERNELS
@pytest.mark.parametrize("shape", [(2, 20_000, 16), (9000, 2, 16)], ids=str)
def test_long_sums_of_equal_terms_do_not_drift(backend, shape):
    x, *rest = arguments(shape)
    args, grad = (x[0, 0].expand(shape).contiguous(), *rest), torch.full(shape, 0.7)
    contract.assert_trained("layer_norm", args, [grad], trained(backend, grad, *args))


@MAIN
def test_each_tensor_has_a_dtype_of_its_own(backend):
    dtypes = [*DTYPES, torch.float64]
    for start in range(4):
        x, *rest = floating(arguments((2, 3, 40), DTYPES[start % 3]))
        weight, bias, scale, shift = (each.to(dtypes[start - i]) for i, each in enumerate(rest))
        args, grad = (x, weight, bias, 1e-5, scale, shift), torch.randn_like(x)
        y, *gradients = trained(backend, grad, *args)
        assert [each.dtype for each in (y, *gradients)] == [t.dtype for t in (x, *floating(args))]
        exact = [*RECORD.reference(*args), *RECORD.gradients(grad, *args)]
        for found, expected in zip((y, *gradients), exact, strict=True):
            # The arithmetic is float32's, whatever it is then stored in.
            assert_within_bounds(found.float() if found.itemsize == 8 else found, expected)


@MAIN
@pytest.mark.parametrize(
    ("scale", "shift"),
    [
        ((24,), (24,)),
        ((1, 1, 1, 24), (24,)),
        ((3, 5, 1, 24), (3, 5, 1, 24)),
        ((1, 1, 7, 24), (1, 1, 7, 24)),
        ((3, 1, 7, 24), (1, 5, 1, 24)),
        ((3, 1, 1, 1), (3, 5, 7, 1)),
        ((1,), None),
        (None, (1, 5, 1, 24)),
    ],
    ids=str,
)
def test_the_gradients_of_any_broadcast_are_rounded_once(backend, scale, shift):
    modulation = [shape and randn(shape, BF16) for shape in (scale, shift)]
    check_training(backend, *arguments((3, 5, 7, 24), BF16)[:4], *modulation)


@KERNELS
def test_modulation_may_broadcast_along_more_axes_than_a_kernel_walks(backend):
    check_training(backend, *arguments((2,) * 7 + (8,), modulation=(2, 1, 2, 1, 2, 1, 2, 8)))


@pytest.mark.parametrize("tokens", [1, 9], ids=["per sample", "per token"])
def test_slices_of_one_tensor_are_read_in_place(tokens):
    x, grad = randn((2, 2, 9, 72), BF16)
    shift, scale, *_ = randn((2, tokens, 6 * 72), BF16).chunk(6, -1)
    args = x, None, None, 1e-6, scale, shift
    with ascend_kernels.simulate() as run:
        results = RECORD.run_with_backward([grad], *args)
    assert not run.copies
    contract.assert_trained("layer_norm", args, [grad], results)


def test_modulation_that_samples_share_is_read_in_place():
    with ascend_kernels.simulate() as run:
        RECORD.run(*arguments((2, 9, 72), modulation=(1, 9, 72)))
    assert (len(run.launches), run.copies) == (1, ())


@KERNELS
def test_backward_takes_any_layout(backend):
    args, grad = arguments((3, 5, 19), BF16), randn((3, 5, 19), BF16)
    for layout in LAYOUTS.values():
        strided = map_tensors(layout, (grad, *args))
        results = trained(backend, *strided)
        contract.assert_trained("layer_norm", strided[1:], strided[:1], results)


@pytest.mark.parametrize("backend", [CPU, SIM_910B, *DEVICES], ids=str)
def test_any_tensor_may_be_absent_or_frozen(backend):
    full, grad = floating(arguments((2, 3, 24))), randn((2, 3, 24))
    # None stands for an absent tensor, and the others say whether it needs a gradient.
    for needs in itertools.product((False, True), *[(None, False, True)] * 4):
        if not any(needs):
            continue
        tensors = [
            None if need is None else backend.place(each).detach().requires_grad_(need)
            for each, need in zip(full, needs, strict=True)
        ]
        args = *tensors[:3], 1e-5, *tensors[3:]
        with backend.active():
            (y,) = RECORD.run(*args)
            with declarations_run() as ran:
                y.backward(backend.place(grad))
        sums = {(1, 1): "", (1, 0): "affine_", (0, 1): "modulation_", (0, 0): "input_"}
        assert ran == {f"_layer_norm_{sums[any(needs[1:3]), any(needs[3:])]}grad"}
        assert_within_bounds(y, *RECORD.reference(*args))
        for leaf, exact in zip(floating(args), RECORD.gradients(grad, *args), strict=True):
            if leaf.requires_grad:
                assert_within_bounds(leaf.grad, exact, f"a gradient among {needs}")


def test_backward_saves_only_the_inputs_that_it_reads_and_the_statistics():
    x, weight, bias, _, scale, _ = args = requiring_grad(arguments((2, 3, 8)))
    saved = []
    with torch.autograd.graph.saved_tensors_hooks(saved.append, lambda x: x):
        RECORD.run(*args)
    assert [each.shape for each in saved[1:3]] == [(2, 3, 1)] * 2
    del saved[1:3]
    assert [each.data_ptr() for each in saved] == [t.data_ptr() for t in (x, weight, bias, scale)]


@KERNELS
def test_every_row_of_three_special_values(backend, dtype):
    """The generic test has rows of one element, which have no variance."""
    x = torch.cartesian_prod(*[special_values(dtype)] * 3)
    overflows = RECORD.reference(x)[0].peak.amax(-1) > torch.finfo(F32).max
    contract.check(backend, "layer_norm", x[~overflows | ~x.isfinite().all(-1)])


@KERNELS
@pytest.mark.parametrize("value", [math.inf, math.nan])
def test_a_value_that_is_not_finite_spoils_its_own_row_and_stays_visible(backend, value):
    x, *rest = arguments((2, 3, 17), F16)
    grad = torch.randn_like(x)
    clean = trained(backend, grad, x, *rest)
    x[0, 1, 16], grad[1, 2, 0] = value, value
    y, dx, *sums = trained(backend, grad, x, *rest)
    assert y[0, 1].isnan().all()
    assert not dx[[0, 1], [1, 2]].isfinite().any()
    assert not any(each.view(-1, 17)[-1, 0].isfinite() for each in sums)
    for found, expected in zip((y, dx), clean, strict=False):
        assert_same_bits(found[:, 0], expected[:, 0], "another row")


@pytest.mark.parametrize(
    "shapes",
    [
        [(4,), None, None, None],
        [None, (4,), None, (2, 1, 4)],
        [(4,), (4,), (2, 1, 4), (2, 1, 4)],
        [None, None, (1, 3, 1), (4,)],
    ],
    ids=str,
)
def test_second_derivatives(shapes):
    def function(x, weight, bias, scale, shift):
        return layer_norm(x, weight, bias, 0.1, scale=scale, shift=shift)

    args = requiring_grad([shape and randn(shape, torch.float64) for shape in [(2, 3, 4), *shapes]])
    assert torch.autograd.gradgradcheck(function, args, fast_mode=True)


@pytest.mark.parametrize("modulation", [(24,), (3, 1, 24)], ids=str)
def test_vmap_is_one_launch_and_rounds_a_shared_gradient_once(modulation):
    x, weight, bias, eps, scale, shift = requiring_grad(
        arguments((9, 3, 5, 24), BF16, modulation=modulation)
    )
    with ascend_kernels.simulate() as run:
        y = torch.vmap(lambda x: layer_norm(x, weight, bias, scale=scale, shift=shift))(x)
    assert [launch.kernel for launch in run.launches] == ["layer_norm"]
    args, grad = (x, weight, bias, eps, scale, shift), torch.randn_like(y)
    results = [y, *torch.autograd.grad(y, floating(args), grad)]
    contract.assert_trained("layer_norm", args, [grad], results)


@pytest.mark.parametrize("affine", [False, True])
def test_a_batch_of_incoming_gradients(affine):
    x, weight, bias, eps, scale, shift = arguments((2, 3, 8))
    leaves = [each.requires_grad_() for each in ((x, weight, scale) if affine else (x,))]
    y, grads = layer_norm(x, weight, bias, eps, scale=scale, shift=shift), randn((4, 2, 3, 8))

    def backward(grad):
        return torch.autograd.grad(y, leaves, grad, retain_graph=True)

    looped = [torch.stack(each) for each in zip(*map(backward, grads), strict=True)]
    torch.testing.assert_close(list(torch.vmap(backward)(grads)), looped)


@pytest.mark.parametrize("backend", [CPU, TORCH], ids=str)
def test_one_compiled_graph_trains_at_every_size(backend):
    def block(x, table):
        shift, scale = table.chunk(2, -1)
        return layer_norm(x, scale=scale, shift=shift)

    torch.compiler.reset()
    compiled = torch.compile(block, backend="aot_eager", fullgraph=True, dynamic=True)
    for samples, tokens, stance in ((2, 5, "default"), (3, 7, "fail_on_recompile")):
        leaves = requiring_grad([randn((samples, tokens, 8)), randn((samples, 1, 16))])
        grad = randn(leaves[0].shape)
        with backend.active(), torch.compiler.set_stance(stance):
            outputs = compiled(*leaves), block(*leaves)
            results = [(y, torch.autograd.grad(y, leaves, grad)) for y in outputs]
        torch.testing.assert_close(*results)


X = torch.ones(2, 3, 8)
ROW, VALUES = X[0, 0], X[..., :1]


def gradient(grad=X, mean=VALUES, rstd=VALUES, shift=None):
    return OPS._layer_norm_grad(grad, X, mean, rstd, None, None, None, shift)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: layer_norm(ROW[0]), r"layer_norm: x must have at least one axis"),
        (lambda: layer_norm(X, X[0]), r"layer_norm: weight must have shape \(8,\).* got \(3, 8\)"),
        (lambda: layer_norm(X, ROW, ROW[:1]), r"layer_norm: bias must have shape .* got \(1,\)"),
        (lambda: layer_norm(X, eps=-1.0), r"layer_norm: eps must be .* got -1.0"),
        (lambda: layer_norm(X, scale=X[0]), r"layer_norm: scale must have one axis .* \(3, 8\)"),
        (lambda: layer_norm(X, shift=ROW[0]), r"layer_norm: shift must have one axis .* \(\)"),
        (lambda: layer_norm(X[:1], scale=X), r"layer_norm: scale must broadcast .* \(2, 3, 8\)"),
        (lambda: layer_norm(X, shift=ROW[:4]), r"layer_norm: shift must broadcast .* \(4,\)"),
        (lambda: gradient(grad=X.half()), r"_layer_norm_grad: grad must have the dtype of x"),
        (lambda: gradient(mean=X), r"_layer_norm_grad: mean must have shape \(2, 3, 1\)"),
        (lambda: gradient(rstd=VALUES.half()), r"_layer_norm_grad: rstd must be torch.float32"),
        (lambda: gradient(shift=X[0]), r"_layer_norm_grad: shift must have one axis"),
    ],
)
def test_errors_name_their_cause(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call()

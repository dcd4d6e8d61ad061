"""What is particular to RMSNorm. The records' generic tests cover the rest."""

import math

import pytest
import torch
from torch.fx.experimental.proxy_tensor import make_fx

import ascend_kernels
from ascend_kernels import add_rms_norm, nn, rms_norm
from ascend_kernels._tensors.precision import round_sum
from support import contract
from support.backends import CPU, DEVICES, MAIN_BACKENDS, SIM_910B, SIM_950
from support.bounds import assert_same_bits
from support.inputs import every_value

KERNELS = pytest.mark.parametrize("backend", [CPU, SIM_910B, SIM_950, *DEVICES], ids=str)
MAIN = pytest.mark.parametrize("backend", MAIN_BACKENDS, ids=str)
DTYPES = pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16], ids=str)
# Around each level of the sums' tree, and around where each kernel's rows stop fitting UB.
WIDTHS = [1, 7, 72, 128, 513, 576, 2056, 4096, 4104, 9000, 13001, 16384, 21000, 40001, 270_001]


def randn(*shape, dtype=torch.float32):
    return torch.randn(shape).to(dtype)


def trained(backend, x, weight, grad):
    """y, dx and dweight."""
    x, weight = (backend.place(each).detach().requires_grad_() for each in (x, weight))
    with backend.active():
        y = rms_norm(x, weight)
        return [
            each.cpu() for each in (y, *torch.autograd.grad(y, (x, weight), backend.place(grad)))
        ]


@pytest.mark.slow
@KERNELS
@DTYPES
@pytest.mark.parametrize("width", WIDTHS)
def test_every_width_trains_and_equals_the_separate_calls(backend, dtype, width):
    rows = max(2, min(60_000 // width, 301))
    x, residual, weight = (*randn(2, rows, width, dtype=dtype), randn(width, dtype=dtype))
    contract.check_training(backend, "add_rms_norm", x, residual, weight, 1e-5, 1.0)
    y, total = contract.run(backend, "add_rms_norm", x, residual, weight)
    assert_same_bits(total, x + residual, "the sum")
    assert_same_bits(y, contract.run(backend, "rms_norm", total, weight)[0], "y")


@pytest.mark.slow
@KERNELS
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
@pytest.mark.parametrize(("rows", "width"), [(15_000, 72), (1000, 1152), (150, 8200), (30, 33_000)])
def test_a_row_does_not_depend_on_its_batch(backend, dtype, rows, width):
    x, grad, weight = (*randn(2, rows, width, dtype=dtype), randn(width))
    contract.check_training(backend, "rms_norm", x, weight)
    y, dx, _ = trained(backend, x, weight, grad)
    for part in (slice(0, 1), slice(rows - 3, rows)):
        alone = trained(backend, x[part], weight, grad[part])
        assert_same_bits(alone[0], y[part], "y")
        assert_same_bits(alone[1], dx[part], "dx")


@pytest.mark.slow
@KERNELS
@pytest.mark.parametrize("width", [12_288, 16_381])
def test_long_rows_follow_each_other_through_a_core(backend, width):
    for dtype in (torch.float32, torch.bfloat16):
        x, residual, weight = (*randn(2, 131, width, dtype=dtype), randn(width, dtype=dtype))
        contract.check(backend, "add_rms_norm", x, residual, weight, 1e-5, 1.0)
    contract.check_training(backend, "rms_norm", x, weight, 1e-5, 1.0)


@pytest.mark.slow
@pytest.mark.parametrize(("rows", "width"), [(4300, 1000), (144, 30_000)])
def test_a_row_does_not_depend_on_the_cores(rows, width):
    x, weight = randn(rows, width), randn(width)
    results = []
    for chip, cores in (("910B", 48), ("910B3", 40)):
        with ascend_kernels.simulate(chip) as run:
            results.append(rms_norm(x, weight))
        assert run.launches[0].cores == cores
    assert_same_bits(*results, "y")


@KERNELS
def test_strided_heads_give_the_bits_of_their_copy(backend):
    q = randn(2, 37, 7, 128, dtype=torch.bfloat16)[:, :, :5]
    grad = randn(2, 5, 37, 128, dtype=torch.bfloat16).transpose(1, 2)
    weight = randn(128)
    for order in ((0, 1, 2, 3), (0, 2, 1, 3)):
        x, g = q.permute(order), grad.permute(order)
        clean = trained(backend, x.contiguous(), weight, g.contiguous())
        for found, expected in zip(trained(backend, x, weight, g), clean, strict=True):
            assert_same_bits(found, expected, "a result")


@pytest.mark.slow
@KERNELS
@pytest.mark.parametrize("shape", [(1, 1_500_000), (60_000, 48)])
def test_long_sums_of_equal_terms_do_not_drift(backend, shape):
    x, weight = torch.full(shape, 0.3), torch.ones(shape[1])
    rstd = torch.full((shape[0], 1), 1 / 0.37)
    contract.check(backend, "rms_norm", x, weight)
    contract.check(backend, "rms_norm_grad", torch.full(shape, 0.7), x, rstd, weight)


@MAIN
@DTYPES
@pytest.mark.parametrize("weight_dtype", [torch.float16, torch.bfloat16, torch.float64], ids=str)
def test_the_weight_has_any_dtype(backend, dtype, weight_dtype):
    x, weight = randn(3, 5000, dtype=dtype), randn(5000, dtype=weight_dtype)
    y, dx, dweight = trained(backend, x, weight, x.flip(0))
    expected = trained(backend, x, weight.float(), x.flip(0))
    assert torch.equal(y, expected[0])
    assert torch.equal(dx, expected[1])
    assert dweight.dtype is weight_dtype
    assert torch.equal(dweight, expected[2].to(weight_dtype))


@MAIN
def test_a_nan_weight_stays_nan_whatever_its_payload(backend):
    weight = torch.tensor([0x7FFFFFFF, -1] * 32, dtype=torch.int32).view(torch.float32)
    (y,) = contract.run(backend, "rms_norm", randn(2, 64, dtype=torch.bfloat16), weight)
    assert y.isnan().all()


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
@pytest.mark.parametrize("width", [64, 2**17])
def test_the_mean_square_and_eps_may_be_subnormal(backend, dtype, width):
    """These rows' mean squares are exact in float32, and lie on both sides of 2^-126."""
    sizes = torch.tensor([[2.0**-70], [2.0**-65], [2.0**-62]])
    x = (torch.randint(-4, 5, (3, 64)) * sizes).repeat(1, width // 64).to(dtype)
    weight = randn(width, dtype=dtype)
    contract.check_training(backend, "rms_norm", x, weight, 0.0, 0.0)
    contract.check(backend, "add_rms_norm", x, x, weight, 2.0**-140, 0.0)
    contract.check(backend, "rms_norm", torch.zeros_like(x), weight, 2.0**-149, 0.0)


def test_a_mean_square_leaves_float32_where_pytorchs_does(backend):
    x = torch.tensor([0, 1e-30, 1e-22, 1e-21, 1e-20, 1e-19, 1e18, 1e19])[:, None].repeat(1, 64)
    (y,) = contract.run(backend, "rms_norm", x, None, 0.0)
    torch.testing.assert_close(y, torch.nn.functional.rms_norm(x, (64,), None, 0.0), equal_nan=True)


def test_backward_saves_only_the_inputs_and_rstd():
    x, residual, weight = (each.requires_grad_() for each in (randn(4, 8), randn(4, 8), randn(8)))
    saved = []
    with torch.autograd.graph.saved_tensors_hooks(saved.append, lambda x: x):
        rms_norm(x, weight)
        _, total = add_rms_norm(x, residual, weight)
    assert [each.shape for each in saved] == 2 * [(4, 8), (4, 1), (8,)]
    assert [each.data_ptr() for each in saved[::3]] == [x.data_ptr(), total.data_ptr()]


@pytest.mark.parametrize("width", [128, 4096, 16384])
@pytest.mark.parametrize("frozen", [False, True])
def test_backward_reads_each_input_once(width, frozen):
    x = torch.empty(2**24 // width, width, dtype=torch.bfloat16, requires_grad=True)
    y = rms_norm(x.detach().zero_().requires_grad_(), x.new_ones(width).requires_grad_(not frozen))
    with ascend_kernels.simulate(timing_only=True) as run:
        y.backward(x.detach())
    kernels = [launch.kernel for launch in run.launches]
    assert kernels == (["rms_norm_grad"] if frozen else ["rms_norm_grad", "sum_parts"])
    assert run.launches[0].bytes_read < 1.04 * 2 * x.nbytes


@pytest.mark.parametrize("chip", ["910B", "950"])
@DTYPES
def test_rows_fit_ub_as_far_as_the_manual_says(chip, dtype):
    def kernels(function, *args):
        with ascend_kernels.simulate(chip, timing_only=True) as run:
            function(*args)
        return [launch.kernel for launch in run.launches if launch.kernel != "sum_parts"]

    x, rstd, weight = torch.empty(99, 16384, dtype=dtype), torch.empty(99, 1), torch.empty(16384)
    assert kernels(add_rms_norm, x, x, weight) == ["rms_norm"]
    x, weight = x[:, :8192], weight[:8192]
    assert kernels(GRAD, x, x, rstd, weight, x) == ["rms_norm_grad"]


@MAIN
@pytest.mark.parametrize("used", [0, 1])
def test_either_output_may_go_unused(backend, used):
    leaves = [backend.place(x).requires_grad_() for x in (randn(3, 16), randn(3, 16), randn(16))]
    total = leaves[0] + leaves[1]
    plain = (torch.nn.functional.rms_norm(total, (16,), leaves[2], 1e-6), total)
    with backend.active():
        found = torch.autograd.grad(add_rms_norm(*leaves)[used].sum(), leaves[: 3 - used])
    torch.testing.assert_close(found, torch.autograd.grad(plain[used].sum(), leaves[: 3 - used]))


@pytest.mark.parametrize("trains", [False, True])
def test_autocast_adds_in_the_wider_type(trains):
    x, residual = randn(3, 16, dtype=torch.bfloat16), randn(3, 16).requires_grad_(trains)
    with torch.autocast("cpu"):
        y, total = add_rms_norm(x, residual)
        assert rms_norm(x, randn(16)).dtype is torch.bfloat16
    assert_same_bits(total, x + residual, "the sum")
    assert_same_bits(y, rms_norm(total), "y")


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16], ids=str)
def test_arithmetic_rounds_a_sum_as_a_cast_does(dtype):
    """These sums hold ties of both kinds, subnormals, both zeros and the edge of overflow."""
    limits, x = torch.finfo(dtype), every_value(dtype)
    addends = [-0.0, 1.0, -1.0 - limits.eps, limits.tiny, limits.max, -limits.max, math.inf]
    y = torch.tensor(addends, dtype=dtype)[:, None]
    total = (x.float() + y.float()).requires_grad_()
    found, expected = round_sum(total, dtype), (x + y).float()
    nan = expected.isnan()
    assert torch.equal(found.isnan(), nan)
    assert_same_bits(found[~nan], expected[~nan], "the sum")
    grad = torch.randn_like(total)
    assert torch.equal(*torch.autograd.grad(found, total, grad), grad)


def test_a_graph_traced_under_torch_func_rounds_the_sum_itself():
    def step(x, residual):
        return torch.func.vjp(add_rms_norm, x, residual)[0][0]

    x, residual = randn(2, 5, 64, dtype=torch.bfloat16)
    # On float32 inputs the graph's addition does not round, just as when Inductor fuses it.
    fused = make_fx(step)(x, residual)(x.float(), residual.float())
    assert_same_bits(fused, step(x, residual), "y")


@pytest.mark.parametrize("offset", [0.0, 1.0])
def test_the_module_starts_as_pytorchs(offset):
    ours, theirs = nn.RMSNorm(24, 1e-3, weight_offset=offset), torch.nn.RMSNorm(24, 1e-3)
    assert list(ours.state_dict()) == list(theirs.state_dict())
    x = randn(5, 24)
    for module in (ours, theirs):
        module(x).backward(x)
    torch.testing.assert_close((ours(x), ours.weight.grad), (theirs(x), theirs.weight.grad))
    weight = nn.RMSNorm(8, device="meta", dtype=torch.float16).weight
    assert (weight.is_meta, weight.dtype) == (True, torch.float16)


X = torch.ones(2, 8)
GRAD = torch.ops.ascend.rms_norm_grad


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: rms_norm(X[0, 0]), r"rms_norm: x must have at least one axis"),
        (lambda: rms_norm(X, X), r"rms_norm: weight must have shape \(8,\).* got \(2, 8\)"),
        (lambda: rms_norm(X, X[0, :1]), r"rms_norm: weight must have shape \(8,\).* got \(1,\)"),
        (lambda: rms_norm(X, X[0].long()), r"rms_norm: weight must be float32.* got torch.int64"),
        (lambda: rms_norm(X, None, -1.0), r"rms_norm: eps must be .* got -1.0"),
        (lambda: add_rms_norm(X, X, eps=math.nan), r"add_rms_norm: eps must be .* got nan"),
        (lambda: rms_norm(X, weight_offset=math.inf), r"rms_norm: weight_offset must .* got inf"),
        (lambda: add_rms_norm(X, X[:1]), r"add_rms_norm: residual must have shape \(2, 8\)"),
        (lambda: add_rms_norm(X, X.half()), r"add_rms_norm: residual must have the dtype of x"),
        (lambda: GRAD(X, X, X[:, 0], X[0]), r"rms_norm_grad: rstd must have shape \(2, 1\)"),
        (lambda: GRAD(X, X, X[:, :1].half(), X[0]), r"rms_norm_grad: rstd must be torch.float32"),
        (lambda: nn.RMSNorm((4, 8)), r"RMSNorm: width must be .* got \(4, 8\)"),
        (lambda: nn.RMSNorm(8, None), r"RMSNorm: eps must be .* got None"),
    ],
)
def test_errors_name_their_cause(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call()

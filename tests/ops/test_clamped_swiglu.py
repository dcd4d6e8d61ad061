import math

import pytest
import torch

import ascend_kernels
from ascend_kernels import clamped_silu_mul, clamped_swiglu
from support import contract
from support.backends import CPU, SIM_910B, SIM_950
from support.bounds import assert_same_bits
from support.inputs import every_value, randn

GPT_OSS = (7.0, 1.702, 1.0)
CHIPS = pytest.mark.parametrize("chip", [SIM_910B, SIM_950], ids=str)
WIDTHS = pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)


def interleave(gate, up):
    return torch.stack((gate, up), -1).flatten(-2)


def test_every_form_gives_the_same_bits(backend, dtype):
    """The rows are long enough for strips and for the CPU's loop on pairs, and end unevenly."""
    grad, gate, up = (randn((5, 333), dtype, 5) for _ in range(3))
    (out,) = contract.check(backend, "clamped_silu_mul", gate, up, *GPT_OSS)
    grads = contract.check(backend, "clamped_silu_mul_grad", grad, gate, up, *GPT_OSS)
    if backend.name == "torch" or backend.chip == "310P":
        return  # PyTorch's own sigmoid rounds differently in its scalar and its vector loops.
    pairs, halves = interleave(gate, up), torch.cat((gate, up), -1)
    sliced = torch.cat((pairs, pairs), -1)[:, 1:667].copy_(pairs)
    for x, interleaved in ((pairs, True), (sliced, True), (halves, False)):
        assert_same_bits(*contract.run(backend, "clamped_swiglu", x, *GPT_OSS, interleaved), out)
        (dx,) = contract.run(backend, "clamped_swiglu_grad", grad, x, *GPT_OSS, interleaved)
        assert_same_bits(dx, interleave(*grads) if interleaved else torch.cat(grads, -1))
    swapped = interleave(up, gate)
    for views in ((pairs[:, ::2], pairs[:, 1::2]), (swapped[:, 1::2], swapped[:, ::2])):
        assert_same_bits(*contract.run(backend, "clamped_silu_mul", *views, *GPT_OSS), out)
        found = contract.run(backend, "clamped_silu_mul_grad", grad, *views, *GPT_OSS)
        assert_same_bits(torch.stack(found), torch.stack(grads))


@pytest.mark.parametrize(
    "views",
    [
        lambda x: (x[..., ::2], x.transpose(0, 1)[..., 1::2]),
        lambda x: (x[:2, :, ::2], x[::2, :, 1::2]),
        lambda x: (x[..., ::2], x[:1, :, 1::2].expand(3, -1, -1)),
        lambda x: (x.view(3, -1, 8)[:2, :, :4], x.view(3, -1, 8)[::2, :, 4:]),
    ],
    ids=["transposed", "another step", "expanded", "short halves"],
)
def test_views_that_only_start_side_by_side_are_no_pair(main_backend, views):
    gate, up = views(randn((3, 3, 2048)))
    contract.check(main_backend, "silu_mul", gate, up)
    contract.check(main_backend, "clamped_silu_mul_grad", randn(gate.shape), gate, up, *GPT_OSS)


@pytest.mark.parametrize("options", [GPT_OSS, (math.inf, 0.01, -0.3)], ids=str)
def test_whole_range_of_the_gate(main_backend, dtype, options):
    if dtype == torch.float32:
        powers = torch.logspace(-40, 38, 2000)
        gate = torch.cat((torch.linspace(-130, 130, 20_001) / options[1], powers, -powers))
    else:
        gate = every_value(dtype)
    up, grad = (torch.empty(gate.shape).uniform_(-0.6, 0.6).to(dtype) for _ in range(2))
    contract.check(main_backend, "clamped_silu_mul", gate, up, *options)
    contract.check(main_backend, "clamped_silu_mul_grad", grad, gate, up, *options)


def test_an_offset_that_cancels_up_leaves_what_float32_drops_from_it(main_backend):
    gate, up = torch.tensor([1e6]), torch.tensor([-0.3])
    (out,) = contract.check(main_backend, "clamped_silu_mul", gate, up, math.inf, 1.0, 0.3)
    assert out.item() == pytest.approx(1e6 * (0.3 + up.item()))


@pytest.mark.parametrize("limit", [7.0, 0.1, 0.7])  # Float32 rounds 0.1 up and 0.7 down.
def test_the_gradient_passes_up_to_the_limit_and_no_further(backend, dtype, limit):
    nearest = torch.tensor(limit, dtype=dtype)
    near = torch.stack([nearest.nextafter(nearest * side) for side in (0, 1, 2)])
    gate, up = torch.cartesian_prod(near, torch.cat((near, -near))).T
    options = limit, 1.702, 8.0
    dgate, dup = contract.check(backend, "clamped_silu_mul_grad", gate * 0 + 1, gate, up, *options)
    assert torch.equal(dgate != 0, gate.double() <= limit)
    assert torch.equal(dup != 0, up.double().abs() <= limit)


def test_under_a_transform_the_gradient_passes_at_the_limit_too():
    x = torch.tensor([7.0, 7.0, -7.0, 7.0, 7.0, -7.0], requires_grad=True)
    (expected,) = torch.autograd.grad(clamped_swiglu(x, 7.0).sum(), x)
    assert expected.all()
    torch.testing.assert_close(torch.func.grad(lambda x: clamped_swiglu(x, 7.0).sum())(x), expected)


def test_nan_and_infinities_go_where_autograd_sends_them(backend):
    values = torch.tensor([math.nan, math.inf, 9.0, 2.0, -9.0])
    grad, gate, up = torch.cartesian_prod(values, values, values).T
    leaves = gate.clone().requires_grad_(), up.clone().requires_grad_()
    g, u = leaves[0].clamp(max=7.0), leaves[1].clamp(-7.0, 7.0)
    out = torch.nn.functional.silu(g) * (u + 1)
    expected = [out.detach(), *torch.autograd.grad(out, leaves, grad)]
    found = contract.run(backend, "clamped_silu_mul", gate, up, 7.0, 1.0, 1.0)
    found += contract.run(backend, "clamped_silu_mul_grad", grad, gate, up, 7.0, 1.0, 1.0)
    torch.testing.assert_close(found, expected, equal_nan=True)


@pytest.mark.parametrize("alpha", [0.0, -1.5])
def test_an_alpha_that_the_kernels_lack_runs_the_formula(alpha):
    gate, up = randn((2, 50), spread=5)
    with ascend_kernels.simulate() as run, pytest.warns(UserWarning, match="alpha from 1e-6"):
        out = clamped_silu_mul(gate, up, 7.0, alpha=alpha)
    g = gate.clamp(max=7)
    torch.testing.assert_close(out, g * torch.sigmoid(alpha * g) * up.clamp(-7, 7))
    assert not run.launches


@CHIPS
@WIDTHS
@pytest.mark.parametrize("margin", [0, 6])
def test_pairs_are_read_and_written_in_place(chip, dtype, margin):
    x = torch.empty((300, 5760 + margin), dtype=dtype)[:, margin:].requires_grad_()
    with ascend_kernels.simulate(chip.chip, timing_only=True) as run:
        out = clamped_swiglu(x, 7.0, interleaved=True)
        torch.autograd.grad(out, x, out)
    moved = [(each.kernel, each.bytes_read, each.bytes_written) for each in run.launches]
    assert moved == [
        ("clamped_silu_mul", x.nbytes, out.nbytes),
        ("clamped_silu_mul_grad", x.nbytes + out.nbytes, x.nbytes),
    ]


@WIDTHS
def test_every_buffer_is_reused(dtype):
    """Each core gets at least three tiles of pairs, and the last tile is short."""
    grad, x = randn((701, 1001), dtype), randn((701, 2002), dtype, 5)
    contract.check(SIM_910B, "clamped_swiglu_grad", grad, x, *GPT_OSS, True)


X = torch.ones(2, 4)
BAD_CALLS = [
    (lambda: clamped_swiglu(X[:, :3], 7.0), r"clamped_swiglu: x must have an even .*\(2, 3\)"),
    (lambda: clamped_swiglu(X[0, 0], 7.0), "clamped_swiglu: x must have at least one axis"),
    (lambda: clamped_swiglu(X, 0), "clamped_swiglu: limit must be above 0.*got 0"),
    (lambda: clamped_swiglu(X[:0], math.nan), "clamped_swiglu: limit .*got nan"),
    (lambda: clamped_silu_mul(X, X, -7.0), "clamped_silu_mul: limit .*got -7.0"),
    (lambda: clamped_silu_mul(X, X, 7.0, alpha=math.nan), "clamped_silu_mul: alpha .*got nan"),
    (lambda: clamped_silu_mul(X, X, 7.0, up_offset=-1e39), "clamped_silu_mul: up_offset .*-1e.39"),
    (lambda: clamped_silu_mul(X, X[0], 7.0), r"clamped_silu_mul: up .*got \(4,\)"),
    (lambda: torch.ops.ascend.clamped_swiglu_grad(X, X, 7.0), r"_grad: grad .*got \(2, 4\)"),
    (lambda: torch.ops.ascend.clamped_silu_mul_grad(X, X, X, 7.0, math.inf), "_grad: alpha .*inf"),
]


@pytest.mark.parametrize(("call", "message"), BAD_CALLS, ids=[row[1][:40] for row in BAD_CALLS])
def test_bad_call(call, message):
    with CPU.running(), pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize(
    ("name", "call"),
    [
        ("alpha", lambda x, option: clamped_swiglu(x, 7.0, alpha=option)),
        ("limit", lambda x, option: clamped_silu_mul(x, x, option)),
        ("weight_offset", lambda x, option: ascend_kernels.rms_norm(x, x[0], weight_offset=option)),
        ("eps", lambda x, option: ascend_kernels.layer_norm(x, eps=option)),
    ],
)
def test_an_option_that_would_be_learned_is_refused(name, call):
    x, option = torch.randn(3, 8), torch.tensor(2.0, requires_grad=True)
    with pytest.raises(TypeError, match=f"{name} must be a number, since it gets no gradient"):
        call(x, option)
    assert torch.equal(call(x, option.detach()), call(x, 2.0))

"""Zeros, subnormals, the largest values, infinities and NaN, mixed, on every backend."""

import pytest
import torch

from ascend_kernels.testing import VARIANTS
from support import contract
from support.backends import SIM_910B, SIM_950
from support.bounds import smallest_positive
from support.calls import each_of
from support.inputs import RECORDS
from support.special import DETERMINISTIC, check_special_values

WIDE_DTYPES = pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
GATED_GRADIENTS = pytest.mark.parametrize(
    ("operator", "options"),
    [("silu_mul_grad", ()), ("gelu_mul_grad", ("none",)), ("gelu_mul_grad", ("tanh",))],
)


@pytest.mark.slow
@each_of(DETERMINISTIC)
def test_the_bound_holds_but_for_its_stated_exceptions(backend, dtype, operator):
    for variant in VARIANTS:
        check_special_values(backend, operator, dtype, variant)


@WIDE_DTYPES
@GATED_GRADIENTS
def test_a_gates_gradient_survives_its_partial_products(backend, dtype, operator, options):
    largest, least = torch.finfo(dtype).max, smallest_positive(dtype)
    grad, gate, up = torch.tensor(
        [
            (0.5, 2.0, largest),  # slope * up overflows
            (largest, 2.0, -0.5),  # slope * grad does
            (1e20, -1000.0, 1e20),  # grad * up does, at a slope of 0
            (largest, -2.0, 4.0),  # and at a small one
            (1e30, 0.9, 3 * least),  # slope * up is subnormal
            (3 * least, 0.9, 1e30),  # slope * grad is
        ],
        dtype=dtype,
    ).T
    dgate, _ = contract.check(backend, operator, grad, gate, up, *options)
    exact = RECORDS[operator].reference(grad, gate, up, *options)[0].exact
    torch.testing.assert_close(dgate.double(), exact, rtol=2e-2, atol=0)


@pytest.mark.parametrize(
    ("operator", "options", "gates"),
    [("silu_mul_grad", (), (-60, -85)), ("gelu_mul_grad", ("tanh",), (-5, -9.9))],
)
def test_the_slope_keeps_its_sign_far_to_the_left(backend, operator, options, gates):
    gate = torch.linspace(*gates, 100)
    dgate, _ = contract.run(backend, operator, torch.ones(100), gate, torch.ones(100), *options)
    assert (dgate <= 0).all()


@WIDE_DTYPES
def test_erf_grad_of_the_largest_and_the_least_gradients(backend, dtype):
    """The largest overflows only up to x = 0.35, and vanishes only past 13.8."""
    largest, least = torch.finfo(dtype).max, smallest_positive(dtype)
    grads = torch.tensor([largest, *(n * least for n in range(1, 16))])
    grad, x = torch.cartesian_prod(grads, torch.linspace(0.36, 14.5, 400)).to(dtype).T
    contract.check(backend, "erf_grad", grad, x)


@pytest.mark.parametrize(
    ("operator", "options", "gates"),
    [
        ("silu_mul", (), (-86, -88.7)),
        ("gelu_mul", ("tanh",), (-9.9, -10.05)),
        ("gelu_mul_grad", ("none",), (-13.0, -13.6)),
    ],
)
def test_the_950_keeps_subnormal_shares_and_densities(operator, options, gates):
    gate, up = torch.linspace(*gates, 100), torch.full((100,), 1e30)
    args = (torch.ones(100),) * operator.endswith("grad") + (gate, up, *options)
    result, on_910b = (contract.run(chip, operator, *args)[0] for chip in (SIM_950, SIM_910B))
    assert (result < 0).all()
    torch.testing.assert_close(result, on_910b, rtol=1e-4, atol=0)

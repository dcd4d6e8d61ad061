import pytest
import torch

from support import contract
from support.inputs import every_value


def sweep(dtype):
    """Every 16-bit value; of float32, every binade and a fine grid where erf bends."""
    if dtype != torch.float32:
        return every_value(dtype)
    patterns = torch.arange(0, 0x7F80_0000, 40_009, dtype=torch.int32).view(torch.float32)
    special = torch.tensor([1e-8, 1e-6, 1.62, 3.92, torch.inf, torch.nan])
    positive = torch.cat((patterns, torch.linspace(0, 11, 40_001), special))
    return torch.cat((positive, -positive))


def test_relative_accuracy_over_the_whole_range(backend, dtype):
    x = sweep(dtype)
    (y,) = contract.check(backend, "erf", x)
    assert not (y.abs() > 1).any()
    assert y[x.isinf()].abs().tolist() == [1, 1]


@pytest.mark.parametrize("loss_scale", [1, 2**15])
def test_relative_accuracy_of_the_gradient_over_the_whole_range(backend, dtype, loss_scale):
    x = sweep(dtype)
    grad = (torch.empty(x.shape).uniform_(0.5, 1.5) * loss_scale).to(dtype)
    contract.check(backend, "erf_grad", grad, x)


def test_overflowed_grad_stays_visible_to_loss_scaling(backend, dtype):
    grads = torch.tensor([torch.inf, -torch.inf, torch.nan])
    grad, x = torch.cartesian_prod(grads, torch.tensor([0.0, 1, -5, 30, 6e4])).to(dtype).T
    assert not contract.run(backend, "erf_grad", grad, x)[0].isfinite().any()


@pytest.mark.slow
@pytest.mark.parametrize("count", [262_144, 262_145, 2**20])
def test_sizes_that_do_not_divide_among_the_cores(main_backend, count):
    contract.check(main_backend, "erf", torch.randn(count))

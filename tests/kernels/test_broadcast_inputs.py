"""An input that is spread over the tile in UB gives the result of its expanded copy."""

import pytest
import torch

import ascend_kernels

CASES = [
    ((60_001, 10), (10,)),  # The pattern is made once.
    ((300, 1001), (1001,)),
    ((2_000, 3, 7, 7), (3, 1, 1)),
    ((700_001,), ()),
    ((3, 1200, 25, 25), (1200, 1, 1)),  # Each tile has values of its own.
    ((70_001, 9), (70_001, 1)),
    ((4, 64, 56, 56), (64, 1, 1)),  # A value fills whole blocks.
    ((2, 3, 400_001), (3, 1)),  # A value lasts for several tiles.
    ((5, 900, 7, 7), (5, 1, 7, 7)),  # The pattern changes along an outer axis.
]


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
@pytest.mark.parametrize("case", range(len(CASES)), ids=lambda case: str(CASES[case]))
def test_add_relu(dtype, case):
    x, bias = (torch.randn(shape).to(dtype) for shape in CASES[case])
    operands = (x, bias) if case % 2 else (bias, x)
    with ascend_kernels.simulate("950" if case % 3 == 1 else "910B") as run:
        result = ascend_kernels.add_relu(*operands)
    assert torch.equal(result, (x.double() + bias.double()).relu().to(dtype))
    (launch,) = run.launches
    assert launch.bytes_read < 1.5 * x.nbytes  # An expanded copy would double it.


def test_a_formula_that_overwrites_its_input_gets_it_afresh_for_each_tile():
    x, grad = torch.randn(800_000), torch.tensor(0.37).expand(800_000)
    with ascend_kernels.simulate():
        spread, dense = (torch.ops.ascend.erf_grad(g, x) for g in (grad, grad.contiguous()))
    assert torch.equal(spread, dense)

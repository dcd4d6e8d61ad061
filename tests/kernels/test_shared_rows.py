"""A long row has the same bits whether cores share its parts or one core takes it whole."""

import pytest
import torch

import ascend_kernels as ak
from ascend_kernels._ops.cross_entropy import token_statistics
from support.bounds import assert_same_bits
from support.inputs import randn

pytestmark = pytest.mark.slow

CALLS = {
    "rms_norm": lambda x, weight: [ak.rms_norm(x, weight)],
    "add_rms_norm": lambda x, weight: ak.add_rms_norm(x, x.flip(-1), weight),
    "layer_norm": lambda x, weight: [ak.layer_norm(x, weight, weight.flip(0))],
    "token_statistics": lambda x, _: token_statistics(x, x[:, :50_000].argmin(-1)),
}


@pytest.mark.parametrize(
    ("chip", "name", "width"),
    [
        ("910B", "add_rms_norm", 56_001),
        ("910B", "token_statistics", 73_737),
        ("950", "rms_norm", 60_001),
        ("950", "layer_norm", 30_001),
    ],
)
def test_a_lone_row_is_shared_and_keeps_the_bits_that_it_has_in_a_batch(chip, name, width):
    x, weight = randn((24, width), torch.bfloat16), randn((width,), torch.bfloat16)
    with ak.simulate(chip) as batch:
        many = CALLS[name](x, weight)
    with ak.simulate(chip) as lone:
        one = CALLS[name](x[-1:], weight)
    assert (len(batch.launches), len(lone.launches)) == (1, 2)
    for whole, shared in zip(many, one, strict=True):
        assert_same_bits(shared.float(), whole[-1:].float())

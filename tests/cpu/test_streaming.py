"""A call that outgrows the caches stores past them, which needs whole, aligned lines."""

import pytest
import torch

from support.bounds import assert_same_bits
from support.inputs import arguments, map_tensors

pytestmark = [pytest.mark.usefixtures("instruction_set"), pytest.mark.slow]

ROWS = 1024


@pytest.mark.parametrize(
    ("operator", "columns", "variant"),
    [
        ("geglu_grad", 2048, 0),
        ("geglu_grad", 2049, 0),
        ("add_relu", 3001, 0),
        ("rotary_mul", 1280, 0),
        ("rotary_mul", 1280, 1),
    ],
)
def test_a_huge_call_gives_the_bits_of_its_pieces(operator, columns, variant):
    function = getattr(torch.ops.ascend, operator)
    args = arguments(operator, (ROWS, columns), variant=variant)
    torch.set_num_threads(2)
    whole = function(*args)
    for start in range(0, ROWS, 64):
        rows = slice(start, start + 64)
        assert_same_bits(whole[rows], function(*map_tensors(lambda x, rows=rows: x[rows], args)))

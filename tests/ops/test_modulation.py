"""The shapes of a tensor that has one row, a row for each sample or a row for each token."""

import itertools

import pytest
import torch

from ascend_kernels._tensors.modulation import (
    check_modulation,
    expanded,
    needs_expanding,
    sum_to,
    summed_shape,
)

X = torch.arange(120.0).view(2, 3, 4, 5)
SHAPES = [(1,), (5,), *itertools.product(*[(1, size) for size in X.shape])]


def test_every_broadcast_is_accepted_and_summed_as_torch_sums_it():
    for shape in SHAPES:
        check_modulation("f", "gate", torch.ones(shape), X)
        assert torch.equal(sum_to(X, shape), X.sum_to_size(shape))


@pytest.mark.parametrize(
    ("shapes", "least"),
    [
        ([(5,), (1,)], (5,)),
        ([(5,), (1, 1, 1, 5)], (1, 1, 1, 5)),
        ([(2, 1, 1, 5), (5,)], (2, 1, 1, 5)),
        ([(1, 3, 1, 1)], (2, 3, 1, 5)),
        ([(2, 1, 1, 5), (1, 1, 4, 5)], (2, 3, 4, 5)),
    ],
)
def test_a_kernel_sums_only_over_consecutive_rows(shapes, least):
    assert summed_shape(X, shapes) == least


def test_only_a_narrow_or_gapped_broadcast_is_expanded():
    kept = [(5,), (1, 1, 1, 5), (2, 1, 1, 5), (2, 3, 1, 5), (2, 3, 4, 5)]
    for shape in SHAPES:
        values = torch.ones(shape)
        assert needs_expanding(values, X) == (shape not in kept)
        assert expanded(values, X).shape in kept
        assert expanded(values, X).data_ptr() == values.data_ptr()


@pytest.mark.parametrize("shape", [(), (4, 5), (1, 2, 3, 4, 5), (4,), (3, 1, 1, 5)], ids=str)
def test_another_shape_is_refused(shape):
    with pytest.raises(ValueError, match=r"f: gate must .*\(2, 3, 4, 5\), got shape") as error:
        check_modulation("f", "gate", torch.ones(shape), X)
    assert str(error.value).endswith(str(shape))

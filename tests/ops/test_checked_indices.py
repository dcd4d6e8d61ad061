"""The check that a formula makes of an index tensor's values."""

import pytest
import torch

from ascend_kernels._torch.indices import checked_indices


def check(indices):
    return checked_indices(indices, 5, -100, "pick: indices")


@pytest.mark.parametrize(
    "wrap",
    [lambda f: f, torch.vmap, lambda f: torch.compile(f, backend="aot_eager", fullgraph=True)],
    ids=["eager", "vmap", "compiled"],
)
def test_only_an_index_that_is_outside_and_not_ignored_raises(wrap):
    call, indices = wrap(check), torch.tensor([0, -100, 4], dtype=torch.int32)
    torch.testing.assert_close(call(indices), indices.long())
    for bad in (-1, 5):
        indices[0] = bad
        with pytest.raises(IndexError, match=rf"pick: indices must be in \[0, 5\).*got {bad}"):
            call(indices)

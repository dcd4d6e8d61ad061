"""The statistics of a row's parts merge into those of the row."""

import math

import torch
from torch.testing import assert_close

from ascend_kernels._tensors.softmax import SoftmaxParts


def test_parts_merge_even_if_one_is_masked_or_far_below_the_rest():
    z = 3 * torch.randn(4, 3, 5, dtype=torch.float64)
    z[1, 0], z[2, 2] = -math.inf, z[2, 2] - 2000
    z[3, 1:, 0] = 50  # Two parts share the peak.
    peaks = z.amax(-1).clamp(min=torch.finfo(z.dtype).min)
    parts = SoftmaxParts(peaks, (z - peaks[..., None]).exp().sum(-1))
    row, within, whole = z.flatten(1), z.softmax(-1), z.flatten(1).softmax(-1)

    assert_close((parts.peak + parts.total.log())[:, 0], row.logsumexp(-1))
    assert_close(parts.in_whole_row(z.log_softmax(-1)[..., 0]), row.log_softmax(-1)[:, ::5])
    entropies, entropy = (torch.special.entr(p).sum(-1) for p in (within, whole))
    assert_close(parts.entropy(entropies)[:, 0], entropy)
    assert_close(parts.sum_of_squares(within.square().sum(-1))[:, 0], whole.square().sum(-1))
    assert_close(parts.of_first_peak(torch.arange(3).expand(4, 3))[:, 0], row.argmax(-1) // 5)

"""A patched diffusion block on npu tensors, whose autocast is not the CPU's."""

import copy

import pytest
import torch
from torch import nn

import ascend_kernels
from npu import hooks


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.norm = nn.LayerNorm(32, elementwise_affine=False)

    def forward(self, x, scale, shift, gate):
        y = self.norm(x) * (1 + scale) + shift
        return y, x + y * gate


@pytest.mark.parametrize("autocast", [False, True])
def test_it_launches_two_kernels_and_keeps_each_dtype(autocast):
    torch.manual_seed(0)
    given = [torch.randn(2, tokens, 32).bfloat16() for tokens in (5, 1, 1, 1)]
    patched = copy.deepcopy(plain := Block())
    ascend_kernels.patch(patched, include=True)
    on_npu = [x.npu() for x in given]
    with torch.autocast("npu", torch.bfloat16, enabled=autocast):
        dtypes, before = [y.dtype for y in plain(*on_npu)], hooks.launches()
        results = [y.cpu() for y in patched(*on_npu)]
    assert hooks.launches() == before + 2
    assert (
        [y.dtype for y in results] == dtypes == [torch.float32 if autocast else torch.bfloat16] * 2
    )
    for found, exact in zip(results, plain(*[x.double() for x in given]), strict=True):
        assert (found - exact).norm() < (1e-6 if autocast else 1e-2) * exact.norm()

"""An exported program draws what its module draws, also after Inductor has compiled it."""

import pytest
import torch

import ascend_kernels as ak

pytestmark = [pytest.mark.slow, pytest.mark.inductor]


class Draws(torch.nn.Module):
    """No draw reads another's result, and the results are wanted in reverse order."""

    def __init__(self):
        super().__init__()
        self.generators = [None, ak.PhiloxGenerator(0), ak.RowGenerators([1, 2, 3, 4])]

    def forward(self, x, logits):
        results = []
        for generator in self.generators:
            results.append(ak.exponential_(x * 2, generator=generator))
            # Inductor would rather not transpose this, and noise is drawn in memory order.
            turned = logits[:, :4].t().contiguous()
            results.append(ak.exponential_(turned, generator=generator) + 1)
            ak.exponential_(torch.empty(4, 7), generator=generator)  # It still takes its turn.
            results.append(ak.sample(logits.sin(), generator=generator))
            results.append(ak.multinomial(x.abs().t().contiguous().t(), 2, generator=generator))
            permuted = (logits * 3).view(4, 8, 8, 16).permute(0, 2, 3, 1).cos()
            results.append(ak.exponential_(permuted, generator=generator).amax(1))
        return results[::-1]


def ahead_of_time(program, folder):
    package = torch._inductor.aoti_compile_and_package(program, package_path=f"{folder}/draws.pt2")
    return torch._inductor.aoti_load_package(package)


def just_in_time(program, folder):
    torch.compiler.reset()
    return torch.compile(program.module(), fullgraph=True)


@pytest.mark.parametrize("compiler", [ahead_of_time, just_in_time])
def test_draws_keep_their_order_and_layout_and_advance_their_generators(compiler, tmp_path):
    logits, inputs = torch.randn(4, 1024), [torch.randn(4, width) for width in (40, 24)]
    shapes = {1: torch.export.Dim("width", min=3, max=64)}, None
    program = torch.export.export(Draws(), (inputs[0], logits), dynamic_shapes=shapes)
    results = []
    for function in (compiler(program, tmp_path), Draws()):
        torch.manual_seed(0)
        results.append([function(x, logits) for x in inputs])
    torch.testing.assert_close(*results, rtol=0, atol=0)

"""An exported program draws what its module draws, also after Inductor has compiled it."""

import re

import pytest
import torch
import torch._inductor.config

import ascend_kernels as ak

pytestmark = [pytest.mark.slow, pytest.mark.inductor]


class Draws(torch.nn.Module):
    """No draw reads another's result, and the results are wanted in reverse order."""

    def __init__(self):
        super().__init__()
        self.generators = [None, ak.PhiloxGenerator(0), ak.RowGenerators([1, 2, 3, 4])]

    def forward(self, x, logits):
        results = []
        for generator in (*self.generators, ak.PhiloxGenerator(7)):  # The last always restarts.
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


def assert_same_draws(compiled, module, calls):
    results = []
    for function in (compiled, module):
        torch.manual_seed(0)
        results.append([function(*args) for args in calls])
    torch.testing.assert_close(*results, rtol=0, atol=0)


@pytest.mark.parametrize("compiler", [ahead_of_time, just_in_time])
def test_draws_keep_their_order_and_layout_and_advance_their_generators(compiler, tmp_path):
    logits, inputs = torch.randn(4, 1024), [torch.randn(4, width) for width in (40, 24)]
    shapes = {1: torch.export.Dim("width", min=3, max=64)}, None
    program = torch.export.export(Draws(), (inputs[0], logits), dynamic_shapes=shapes)
    assert_same_draws(compiler(program, tmp_path), Draws(), [(x, logits) for x in inputs])


class Rows(torch.nn.Module):
    def __init__(self, forward):
        super().__init__()
        self.rows, self.function = ak.RowGenerators([1, 2]), forward

    def forward(self, x):
        return self.function(self.rows, x)


def draws(rows, x):
    return ak.sample(x, generator=rows)


def reads_offsets(rows, x):
    before = rows.offsets.clone()
    return draws(rows, x), rows.offsets - before, before


def restarts(rows, x):
    return ak.sample(x, generator=ak.PhiloxGenerator(7))


def branches(rows, x):
    return torch.cond(x.sum() > 0, ak.multinomial, lambda x: ak.multinomial(x * 2), (x,))


def test_offsets_are_read_in_their_turn(tmp_path):
    x = torch.randn(2, 50)
    compiled = just_in_time(torch.export.export(Rows(reads_offsets), (x,)), tmp_path)
    assert_same_draws(compiled, Rows(reads_offsets), [(x,)] * 2)


@torch.no_grad()
@torch._inductor.config.patch(freezing=True)
def test_freezing_a_convolution_keeps_the_layout_of_its_noise(tmp_path):
    model = torch.nn.Sequential(torch.nn.Conv2d(8, 8, 3), Rows(lambda _, x: ak.exponential_(x)))
    x = torch.randn(2, 8, 6, 6)
    assert_same_draws(just_in_time(torch.export.export(model, (x,)), tmp_path), model, [(x,)])


@pytest.mark.parametrize(
    ("forward", "compiler", "options", "cause"),
    [
        (reads_offsets, ahead_of_time, {}, "cannot read the seeds or offsets"),
        (restarts, ahead_of_time, {}, "cannot restart a generator"),
        (draws, ahead_of_time, {"freezing": True}, "with freezing"),
        (draws, ahead_of_time, {"aot_inductor.use_runtime_constant_folding": True}, "folding"),
        (branches, ahead_of_time, {}, "inside torch.cond"),
        (branches, just_in_time, {}, "inside torch.cond"),
    ],
)
@torch.no_grad()
def test_what_a_compiler_cannot_keep_is_refused(forward, compiler, options, cause, tmp_path):
    """Torch 2.7 keeps some of these, because it makes the state a buffer and not a constant."""
    x = torch.rand(2, 50)
    program = torch.export.export(Rows(forward), (x,))
    program = program.run_decompositions() if forward is restarts else program
    try:
        with torch._inductor.config.patch(options):
            assert_same_draws(compiler(program, tmp_path), Rows(forward), [(x,)] * 2)
    except RuntimeError as error:
        assert re.search(f"ascend_kernels: .*{cause}", str(error))
    else:
        assert torch.__version__ < "2.8"

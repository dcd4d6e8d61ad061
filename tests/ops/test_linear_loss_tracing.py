"""`linear_*` under the compilers, checkpoints and transforms."""

import io
from functools import partial

import pytest
import torch
from torch.fx.experimental.proxy_tensor import make_fx
from torch.testing import assert_close
from torch.utils.checkpoint import checkpoint

from ascend_kernels import linear_cross_entropy, linear_logprobs, use_backend
from support.compilers import INDUCTOR
from support.heads import (
    assert_as_accurate,
    head,
    narrow_gradients,
    plain_logprobs,
    plain_loss,
    small_pieces,
    train,
)


def ours(*args):
    return linear_cross_entropy(*args), *linear_logprobs(*args, return_entropy=True)


def plain(*args):
    return plain_loss(*args), *plain_logprobs(*args, return_entropy=True)


class Module(torch.nn.Module):
    def forward(self, hidden, weight, tokens, bias):
        return ours(hidden, weight, tokens, bias)


@pytest.fixture(autouse=True)
def _several_chunks():
    torch.compiler.reset()
    with small_pieces():
        yield


@pytest.mark.parametrize(
    ("compiler", "backend"),
    [("aot_eager", "torch"), pytest.param("inductor", "auto", marks=INDUCTOR)],
)
def test_one_graph_serves_every_count_of_tokens(compiler, backend):
    compiled = torch.compile(ours, backend=compiler, fullgraph=True, dynamic=True)
    for count, stance in ((5, "default"), (61, "fail_on_recompile")):
        args = head((3, count))
        with use_backend(backend), torch.compiler.set_stance(stance):
            assert_close(train(compiled, args), train(plain, args))


def test_compiled_under_autocast_and_loss_scaling():
    args = head()
    compiled = torch.compile(linear_cross_entropy, backend="aot_eager", fullgraph=True)
    with torch.autocast("cpu", torch.float16):
        assert_as_accurate(train(compiled, args, 4096.0), plain_loss, args, 4096.0)


@pytest.mark.parametrize("options", [{}, {"dtype": torch.float16, "bias": False}], ids=str)
def test_what_a_tracer_is_promised_is_what_runs(options):
    def record(*args):
        leaves = [x for x in args if x is not None and x.requires_grad]
        return torch.autograd.grad(sum(x.sum() for x in ours(*args)), leaves)

    class Checking(torch.fx.Interpreter):
        def call_function(self, target, args, kwargs):
            if "_linear" in str(target):
                plain_args = torch.utils._pytree.tree_map_only(torch.Tensor, torch.detach, args)
                torch.library.opcheck(target, plain_args, test_utils=checks)
                checked.add(str(target))
            return super().call_function(target, args, kwargs)

    checks, checked, args = ("test_schema", "test_faketensor"), set(), head((4,), **options)
    args[0].requires_grad_(), args[1].requires_grad_(not options)
    with torch.no_grad(), narrow_gradients():
        Checking(torch.enable_grad()(make_fx(record))(*args)).run(*args)
    assert len(checked) == 3


@pytest.mark.filterwarnings("ignore::torch.jit.TracerWarning", "ignore:`torch.jit.trace")
@pytest.mark.parametrize(
    "trace", [lambda args: make_fx(ours)(*args), partial(torch.jit.trace, ours)]
)
def test_a_trace_does_not_remember_which_tokens_were_ignored(trace):
    traced, args = trace(head()), head()
    assert_close(traced(*args), plain(*args))


def test_an_exported_program_trains():
    example = [x.requires_grad_(x.is_floating_point()) for x in head()]
    count = {1: torch.export.Dim("count")}
    program = torch.export.export(
        Module(), tuple(example), dynamic_shapes=(count, None, count, None)
    )
    torch.export.save(program, file := io.BytesIO())
    args = head((3, 40))
    for each in (torch.export.load(io.BytesIO(file.getvalue())), program.run_decompositions()):
        assert_close(train(each.module(), args), train(plain, args))


@pytest.mark.parametrize("use_reentrant", [False, True])
def test_in_a_checkpoint(use_reentrant):
    args = [x.requires_grad_(x.is_floating_point()) for x in head()]
    sum(x.sum() for x in checkpoint(ours, *args, use_reentrant=use_reentrant)).backward()
    leaves = [args[index] for index in (0, 1, 3)]
    exact = torch.autograd.grad(sum(x.sum() for x in plain(*args)), leaves)
    assert_close([x.grad for x in leaves], exact, rtol=1e-5, atol=1e-4)


def test_gradients_for_each_sample():
    hidden, weight, tokens, _ = head()
    found = [
        torch.vmap(torch.func.grad(function, 1), (0, None, 0))(hidden, weight, tokens)
        for function in (linear_cross_entropy, plain_loss)
    ]
    assert_close(*found)


def test_in_inference_mode_and_torchscript():
    def scripted(hidden, weight, tokens):
        return linear_cross_entropy(hidden, weight, tokens), linear_logprobs(hidden, weight, tokens)

    with torch.inference_mode():
        args = head()[:3]
        assert_close(ours(*args), plain(*args))
        assert_close(torch.jit.script(scripted)(*args), plain(*args)[:2])

"""A call that a kernel cannot take as it is copies only what it must, and remembers what."""

import sys
from unittest import mock

import pytest
import torch

from ascend_kernels import add_relu_, rms_norm, simulate
from ascend_kernels._backends import copies
from ascend_kernels._backends.kernel import Kernel
from support.backends import CPU, SIM_910B
from support.bounds import assert_same_bits

on_both = pytest.mark.parametrize("backend", [CPU, SIM_910B], ids=str)


def python_calls(function):
    names, previous = [], sys.getprofile()
    sys.setprofile(lambda frame, event, _: event == "call" and names.append(frame.f_code.co_name))
    try:
        function()
    finally:
        sys.setprofile(previous)
    return names


def kernel_like(name, infer=None):
    """Another Kernel on the same declaration, which has no detour of its own and no formula."""
    with mock.patch.dict(Kernel.all):
        return Kernel(name, infer or Kernel.all[name].infer, None)


@on_both
def test_a_repeated_call_checks_and_plans_nothing(backend):
    infer = mock.Mock(side_effect=Kernel.all["rms_norm"].infer)
    kernel, weight = kernel_like("rms_norm", infer), torch.randn(64)
    with backend.active():
        kernel(torch.randn(64, 8).t(), weight, 1e-6, 0.0)
        infer.reset_mock()
        x = torch.randn(64, 8).t()
        y = kernel(x, weight, 1e-6, 0.0)
        assert_same_bits(y, rms_norm(x.contiguous(), weight))
    assert (infer.call_count, kernel.bound.plans, kernel.bound.runs) == (0, 2, 2)
    assert y.stride() == x.stride()


def test_a_transposed_input_costs_few_python_frames():
    x, weight = torch.randn(64, 8).t(), torch.randn(64)
    rms_norm(x, weight)
    assert len(python_calls(lambda: rms_norm(x, weight))) <= 25


def test_autograd_does_not_see_the_copies():
    x = torch.randn(4, 6, 6, 6, 6, 6, 6)[::2, ::2, ::2, ::2, ::2, ::2, ::2]
    with simulate():
        for version in (1, 2):
            assert add_relu_(x, torch.ones(x.shape))._version == version


def test_strided_values_of_rows_do_not_cost_a_copy_of_the_rows():
    grad, x = torch.randn(64).expand(3, 4, 64), torch.randn(3, 5, 64)[:, :-1]
    rstd, weight = torch.rand(3, 5, 1)[:, 1:], torch.randn(64)
    with simulate() as run:
        dx, _ = torch.ops.ascend.rms_norm_grad(grad, x, rstd, weight)
        assert [copy.bytes_written for copy in run.copies] == [rstd.nbytes]
        dense = [tensor.contiguous() for tensor in (grad, x, rstd)]
        assert_same_bits(dx, torch.ops.ascend.rms_norm_grad(*dense, weight)[0])


def test_each_refusal_copies_more():
    logits, targets = torch.empty(3, 5, 64)[:, :-1], torch.empty(3, 5, dtype=torch.int64)[:, 1:]
    args, rounds = [logits, targets, torch.empty(64).expand(3, 4, 64), 1.0], []
    while chosen := copies.for_strides(args, broadcasts=False):
        rounds.append(list(chosen))
        args = [chosen[i](x) if i in chosen else x for i, x in enumerate(args)]
    assert rounds == [[1], [0], [2]]


@on_both
def test_float64_beside_a_narrower_input_needs_no_code_of_the_operators(backend):
    kernel = kernel_like("rms_norm_grad")
    rows = torch.randn(8, 64).half(), torch.randn(64, 8).half().t(), torch.rand(8, 1)
    weight = torch.randn(64, dtype=torch.float64)
    with backend.active():
        dx, dweight = kernel(*rows, weight, None, 0.0)
        expected = kernel(*rows, weight.float(), None, 0.0)
    assert_same_bits(dx, expected[0])
    assert dweight.dtype is torch.float64 and torch.equal(dweight, expected[1].double())


def test_a_conversion_keeps_a_tensor_expanded():
    scale = torch.randn(2, 3, 8, dtype=torch.float64)[:, 1:2].expand(2, 100, 8)
    converted = copies.for_dtypes([scale])[0](scale)
    assert torch.equal(converted, scale.float()) and converted.stride(1) == 0


@on_both
@pytest.mark.parametrize("like", [torch.empty(64, 8).t(), torch.empty(8, 64).double()])
def test_an_output_that_the_kernel_cannot_write_is_copied_into(backend, like):
    kernel, x = kernel_like("rms_norm", lambda *_: torch.empty_like(like)), torch.randn(8, 64)
    with backend.active():
        y = kernel(x, None, 1e-6, 0.0)
        assert torch.equal(y.float(), rms_norm(x))
    assert (y.stride(), y.dtype) == (like.stride(), like.dtype)

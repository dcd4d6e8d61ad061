"""Device, stream and task queue. Each case is right through our binding and wrong without it."""

import contextlib
import os

import pytest
import torch

import ascend_kernels
from npu import hooks
from support.inputs import randn

careful_or_not = pytest.mark.parametrize("careful", [True, False], ids=["ours", "careless"])


def launches(careful, careless_stream):
    return contextlib.nullcontext() if careful else hooks.careless_launches(careless_stream)


def is_erf_of(out, values):
    return torch.allclose(out.cpu(), values.erf(), rtol=1e-5, atol=0)


@pytest.fixture
def values():
    return randn((3000,))


@careful_or_not
def test_the_device_is_guarded(careful, values):
    x = values.to("npu:1")
    assert torch.npu.current_device() == 0
    with launches(careful, torch.npu.current_stream()):
        out = ascend_kernels.erf(x)
    assert torch.npu.current_device() == 0
    assert out.device == x.device
    assert is_erf_of(out, values) == careful


@careful_or_not
def test_the_current_stream_is_used(careful, values):
    x = values.npu()
    with launches(careful, torch.npu.default_stream()), torch.npu.stream(torch.npu.Stream()):
        assert is_erf_of(ascend_kernels.erf(x), values) == careful


@careful_or_not
def test_a_launch_takes_its_turn_in_the_task_queue(careful, values):
    source, x = values.npu(), (-values).npu()
    with launches(careful, torch.npu.current_stream()), hooks.queue_held():
        x.copy_(source)
        out = ascend_kernels.erf(x)
    has_queue = os.environ["TASK_QUEUE_ENABLE"] != "0"
    assert is_erf_of(out, values) == (careful or not has_queue)


def test_a_queued_launch_keeps_its_arguments_and_its_freed_inputs(values):
    sources = [(values[: 100 * size] * size).npu() for size in range(1, 9)]
    with hooks.queue_held():
        outs = [ascend_kernels.erf(source.clone()) for source in sources]
    assert all(is_erf_of(out, source.cpu()) for out, source in zip(outs, sources, strict=True))


def test_backward_follows_the_forward_device_and_stream(values):
    x, grad = values.to("npu:1").requires_grad_(), torch.ones_like(values).to("npu:1")
    with torch.npu.stream(torch.npu.Stream(1)):
        (dx,) = torch.autograd.grad(ascend_kernels.erf(x), x, grad)
        torch.testing.assert_close(dx.cpu(), 2 / torch.pi**0.5 * (-values * values).exp())

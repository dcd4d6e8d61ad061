"""After a launch that the runtime refuses, nothing that it should have written can be read.

A fault strikes a launch by its place in the order, and every test waits for the device, so none
depends on how far the queue's thread has got.
"""

import os
import signal

import pytest
import torch

import ascend_kernels
from ascend_kernels import RowGenerators
from ascend_kernels._backends import choice
from ascend_kernels._backends.kernel import Kernel
from npu import hooks, own_process
from support.inputs import randn

HAS_QUEUE = os.environ["TASK_QUEUE_ENABLE"] != "0"
# With the queue, a refusal of one launch leaves room for a trap. One of all does not.
ONE, ALL = 1, 2**30

CALLS = {
    "fresh_output": lambda x, rows: ascend_kernels.erf(x),
    "in_place": lambda x, rows: ascend_kernels.add_relu_(x[:, ::2], x[:1, 1::2].clone()),
    "integers_and_generator_state": lambda x, rows: ascend_kernels.sample(x, generator=rows),
    "noise_behind_an_argmax": lambda x, rows: ascend_kernels.multinomial(x),
}


def raises(count=ONE, kernel=""):
    """What the call raises without the queue, and the first wait with it."""
    if not HAS_QUEUE:
        return pytest.raises(RuntimeError, match=f"ascend::{kernel}")
    if count == ONE:
        return own_process.raises_trap("earlier_launch_was_refused_kernel")
    # The task's failure or the aborted device's, whichever the wait meets first.
    return pytest.raises(RuntimeError, match=r"ascend::|FORCE STOP|107022")


def assert_works(device):
    x = (values := randn((64,))).to(device)
    torch.testing.assert_close(ascend_kernels.erf(x).cpu(), values.erf())
    assert torch.equal(x.half().cpu(), values.half())


def assert_aftermath(x):
    """With the error caught, x's device works as before, or else every read from it raises."""
    if not HAS_QUEUE:
        return assert_works(x.device)
    reads = (
        x.cpu,
        x.tolist,
        lambda: x.view(-1)[0].item(),
        lambda: ascend_kernels.erf(x).cpu(),
        lambda: x.half().cpu(),
        lambda: x.to(f"npu:{1 - x.device.index}").cpu(),
        lambda: torch.npu.synchronize(x.device),
    )
    for read in 2 * reads:
        with pytest.raises(RuntimeError):
            read()


@pytest.mark.parametrize("count", [ONE, ALL], ids=["one", "all"])
@pytest.mark.parametrize("call", CALLS)
@own_process.test
def test_the_first_read_raises(call, count):
    x, rows = torch.rand(2, 64).npu(), RowGenerators([1, 2], device="npu")
    CALLS[call](x, rows).cpu()  # The allocator then hands out memory that holds a right answer.
    state = rows.get_state()
    after = 1 if call == "noise_behind_an_argmax" else 0  # Its first launch is the assertion.
    with hooks.faulty_launches("refusing", after=after, count=count), raises(count):
        CALLS[call](x, rows).cpu()
    assert_aftermath(x)
    if HAS_QUEUE:
        with pytest.raises(RuntimeError):
            rows.get_state()
    else:
        assert rows.get_state() == state


@pytest.mark.parametrize("after", [0, 1])
@own_process.test
def test_either_launch_of_a_backward_that_sums_through_a_workspace(after):
    x, weight = randn((1024, 64)).npu().requires_grad_(), randn((64,)).npu().requires_grad_()
    out, grad = ascend_kernels.rms_norm(x, weight), randn((1024, 64)).npu()

    def backward():  # on autograd's thread
        return torch.autograd.grad(out, (x, weight), grad, retain_graph=True)[1].cpu()

    before = hooks.launches()
    backward()
    assert hooks.launches() == before + 2
    with hooks.faulty_launches("refusing", after=after, count=ONE), raises():
        backward()
    assert_aftermath(grad)


@pytest.mark.parametrize("fault", ["refusing", "dropping"])
@own_process.test
def test_the_last_error_need_not_change(fault):
    x = randn((64,)).npu()
    hooks.leave_last_error(207001)
    with hooks.faulty_launches(fault, count=ONE, code=207001), raises(kernel="erf"):
        ascend_kernels.erf(x).cpu()


@pytest.mark.parametrize("count", [ONE, ALL], ids=["one", "all"])
@own_process.test
def test_a_graph_that_lacks_a_launch_gives_no_result(count):
    x = randn((64,)).npu()
    with hooks.faulty_launches("refusing", count=count), raises(count):
        with torch.npu.graph(graph := torch.npu.NPUGraph()):
            out = ascend_kernels.erf(x)
        graph.replay()
        out.cpu()
    assert_aftermath(x)


@pytest.mark.parametrize("count", [ONE, ALL], ids=["one", "all"])
@own_process.test
def test_a_copy_behind_an_event_on_a_side_stream_of_the_second_device(count):
    x, host = randn((64,)).to("npu:1"), torch.zeros(64).pin_memory()
    fault = hooks.faulty_launches("refusing", device=1, count=count)
    with fault, torch.npu.stream(side := torch.npu.Stream(1)), raises(count):
        # Everything is queued before the refusal, so no call can be the one to raise it.
        with hooks.queue_held():
            source = x.clone()
            host.copy_(ascend_kernels.erf(source), non_blocking=True)
            event = side.record_event()
        event.synchronize()
    assert_aftermath(x)
    assert_works("npu:0")


def refuse_everything_on_a_310p():
    x = randn((64,)).npu()
    with hooks.without_task_abort(), hooks.faulty_launches("refusing"):
        ascend_kernels.erf(x).cpu()


def test_a_device_that_cannot_be_stopped_ends_the_process_with_the_cause():
    status, errors = own_process.run(refuse_everything_on_a_310p)
    assert status == (-signal.SIGABRT if HAS_QUEUE else 1)  # without the queue, an exception
    assert "ascend::erf" in errors and "507000" in errors


@own_process.test
def test_a_device_that_has_failed_already_is_left_to_torch_npu():
    x, weights = randn((64,)).npu(), torch.zeros(3).npu()
    with pytest.raises(RuntimeError):
        ascend_kernels.multinomial(weights).cpu()
    # An attempt to stop it would end the process.
    with hooks.without_task_abort(), pytest.raises(RuntimeError, match=r"ascend::erf|507035"):
        ascend_kernels.erf(x).cpu()


@own_process.test
def test_our_operators_raise_once_a_failure_of_pytorchs_has_stopped_the_queue():
    x = randn((64,)).npu()
    with hooks.refused_copies(), pytest.raises(RuntimeError, match="aclnn"):
        x.half()
        while True:  # torch_npu empties its queue before it records the failure.
            torch.npu.synchronize()
    if not HAS_QUEUE:
        return assert_works("npu")
    for _ in range(2):
        with pytest.raises(RuntimeError, match="ascend::erf cannot run: an earlier error"):
            ascend_kernels.erf(x)


@own_process.test
def test_launches_that_succeed_write_nothing_to_the_run_log():
    x = (values := randn((64,))).npu()
    hooks.leave_last_error(207001)
    before, outputs = hooks.run_log_lines(), []
    # Fresh streams and captures all number their tasks from 0.
    for stream in 2 * [torch.npu.Stream(), torch.npu.Stream()]:
        with torch.npu.stream(stream):
            outputs.append(ascend_kernels.erf(x))
    for _ in range(2):
        with torch.npu.graph(graph := torch.npu.NPUGraph()):
            outputs.append(ascend_kernels.erf(x))
        graph.replay()
    torch.npu.synchronize()
    assert hooks.run_log_lines() == before
    for out in outputs:
        torch.testing.assert_close(out.cpu(), values.erf())


def test_an_unknown_dtype_raises_in_the_caller_and_never_reaches_the_queue():
    x = torch.ones(256, dtype=torch.int32).to("npu")
    backend = choice.open_backend(choice.backend_for(x), x)
    torch.npu.synchronize()
    before = hooks.launches()
    with pytest.raises(ValueError, match=r"erf: .* got dtype int32"):
        Kernel.all["erf"].bound.run(backend, (torch.empty_like(x), x))
    torch.npu.synchronize()
    assert hooks.launches() == before

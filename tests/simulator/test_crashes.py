"""A user's bad kernel or tensor raises an error, and leaves Python and the simulator working."""

import platform
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

from ascend_kernels.simulator import SimulatorError, compile_kernels

pytestmark = pytest.mark.slow

NONE, DIVIDE, READ, WRITE, RECURSE, LARGE_ARRAY, TRAP, SPIN, SPIN_ON_CALLS, RECURSE_ON_CALLS = (
    range(10)
)
CRASHES = {
    "wild read": (READ, 2**44, "it follows a pointer that is in no tensor"),
    "wild write": (WRITE, 2**44, "it writes to address 0x.* in no tensor"),
    "write just past the end": (WRITE, 8, "it writes to address 0x.* in no tensor"),
    "recursion": (RECURSE, -1, "it overflows its stack"),
    "large array": (LARGE_ARRAY, 2**26, "it overflows its stack"),
}
if platform.machine() == "x86_64":  # An Arm processor divides by zero, and gives 0.
    CRASHES["division by zero"] = (DIVIDE, 0, "it divides an integer by zero")
    CRASHES["trap"] = (TRAP, 0, "it reaches a trap")


@pytest.fixture
def run(compiled):
    kernel = compiled("crashes.asc", entries=("crash",))["crash"]

    def run(kind, value=0, *, meet=False, out=None):
        out = torch.zeros(16, dtype=torch.int32)[:8] if out is None else out
        kernel.launch(out, kind, value, meet, cores=3, outputs=[out], partial_outputs=True)
        return out

    return run


@pytest.mark.parametrize("meet", [False, True], ids=["alone", "after SyncAll"])
@pytest.mark.parametrize("crash", CRASHES)
def test_a_crash_is_an_error_each_time(run, crash, meet):
    kind, value, problem = CRASHES[crash]
    place = "after SyncAll at .*crashes.asc:27" if meet else "before its first Ascend C call"
    for _ in range(2):
        with pytest.raises(SimulatorError, match=f"kernel crash, core 2, {place}: {problem}"):
            run(kind, value, meet=meet)
    assert run(WRITE, 7, meet=meet).tolist() == [0] * 7 + [7]


def test_a_stack_that_runs_out_inside_a_call_leaves_the_allocator_working(run):
    for _ in range(8):
        with pytest.raises(SimulatorError, match="it overflows its stack"):
            run(RECURSE_ON_CALLS, -1)


def test_a_wild_write_is_stopped_before_it_lands(run):
    out, other = torch.zeros(2, 8, dtype=torch.int32)
    with pytest.raises(SimulatorError, match="in no tensor"):
        run(WRITE, 12, out=out)
    assert not other.any()


def test_threads_crash_independently(run):
    def outcome(crash):
        with pytest.raises(SimulatorError, match=crash[2]):
            run(*crash[:2])
        return run(WRITE, 0)[0]

    with ThreadPoolExecutor(4) as pool:
        assert all(each == 7 for each in pool.map(outcome, [*CRASHES.values()] * 4))


@pytest.mark.parametrize("meet", [False, True], ids=["alone", "after SyncAll"])
@pytest.mark.parametrize("kind", [SPIN, SPIN_ON_CALLS])
def test_ctrl_c_stops_an_endless_loop(run, kind, meet):
    def interrupted():
        threading.Timer(0.15, signal.raise_signal, [signal.SIGINT]).start()
        run(kind, meet=meet)

    # A process that was started in the background ignores SIGINT.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        interrupted()
    signal.signal(signal.SIGINT, before)
    assert run(WRITE, 0, meet=meet)[0] == 7


@pytest.mark.parametrize("left", [0, 63])
def test_a_tensor_without_its_storage_is_refused(run, left):
    out = torch.zeros(16, dtype=torch.int32)[1::2]
    out.untyped_storage().resize_(left)
    with pytest.raises(SimulatorError, match=f"argument 0 needs 64 bytes .* shrunk to {left}"):
        run(NONE, out=out)


def test_errors_quote_a_source_that_is_not_utf8(tmp_path):
    source = tmp_path / "gbk.asc"
    text = '#include "kernel_operator.h"\n__global__ void kernel() {{ {}; }}  // 向量加法\n'
    source.write_text(text.format("missing()"), encoding="gbk")
    with pytest.raises(SimulatorError, match=r"gbk\.asc:2:.*missing"):
        compile_kernels(source, ["kernel"])
    source.write_text(text.format('ASSERT(!"出错")'), encoding="gbk")
    with pytest.raises(SimulatorError, match=r"gbk\.asc:2: .* is false"):
        compile_kernels(source, ["kernel"])["kernel"].launch()

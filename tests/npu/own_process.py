"""Runs a test in a process of its own, since a device that has failed stays so.

Each is forked from one server that has imported torch but has touched no NPU, which saves seconds.
"""

import contextlib
import functools
import multiprocessing
import os
import runpy
import tempfile
import warnings
from pathlib import Path

import pytest
import torch

from ascend_kernels._backends import npu as npu_backend
from npu import host_operators

_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload([__name__, "support.inputs"])


def start_devices():
    assert npu_backend.unavailable_reason() is None
    torch.npu.init()
    host_operators.install()
    for index in range(torch.npu.device_count()):
        # No test then counts the test kernel, or meets torch_npu's wait for a queue's first task.
        assert npu_backend.device_fault(index) is None
        torch.empty(2, device=f"npu:{index}").int().cpu()


def _child(file, name, arguments, log):
    os.dup2(os.open(log, os.O_WRONLY), 2)
    warnings.filterwarnings("error", message=".*torch formula")
    start_devices()
    function = runpy.run_path(file)[name]
    getattr(function, "__wrapped__", function)(**arguments)


def run(function, **arguments):
    """The exit status and the error output of a process that calls this top-level function."""
    with tempfile.NamedTemporaryFile() as log:
        call = (function.__code__.co_filename, function.__name__, arguments, log.name)
        process = _FORKS.Process(target=_child, args=call)
        process.start()
        process.join(60)
        process.kill()  # if it hangs
        return process.exitcode, Path(log.name).read_text()


@contextlib.contextmanager
def raises_trap(kernel):
    """In such a process. torch_npu puts CANN's report in the exception, or else prints it."""
    with pytest.raises(RuntimeError, match="507035") as raised:
        yield
    assert kernel in str(raised.value) + Path("/proc/self/fd/2").read_text()


def test(function):
    """Decorates a test that takes parameters but no fixtures."""

    @functools.wraps(function)
    def in_its_own_process(**arguments):
        status, errors = run(function, **arguments)
        assert status == 0, errors

    return in_its_own_process

"""What a test can see of the stand-in runtime, and do to it."""

import contextlib
import ctypes
import functools
from pathlib import Path
from unittest import mock

import torch

from ascend_kernels import _npu
from ascend_kernels._backends import choice
from ascend_kernels._backends import npu as npu_backend

_runtime = ctypes.CDLL("libascendcl.so")
_runtime.stand_in_release_queue.restype = ctypes.c_bool
_launcher = ctypes.CDLL("libascendc_runtime.so")


def _variable(library, name):
    return ctypes.c_int.in_dll(library, f"stand_in_{name}")


@contextlib.contextmanager
def _setting(library, name, value):
    _variable(library, name).value = value
    try:
        yield
    finally:
        _variable(library, name).value = 0


def launches():
    """How many kernels have reached a stream."""
    return _variable(_launcher, "launches").value


def cores_of_last_launch():
    return _variable(_launcher, "last_cores").value


def run_log_lines():
    """How often anyone has asked for the last error. Each time, CANN writes to its run log."""
    return _variable(_runtime, "run_log_lines").value


def faulty_launches(fault, device=0, *, after=0, count=2**30, code=507000):
    """In this block, `count` launches have the fault once `after` have passed.

    `fault` is "refusing" with the error `code`, "dropping" with none, or "truncating". A launch
    meets it when it leaves the task queue, so wait for the device before the block and in it.
    """
    for name, value in (("spared", after), ("struck", count), ("refusal_code", code)):
        _variable(_launcher, name).value = value
    return _setting(_launcher, fault, 1 << device)


def refused_copies():
    """In this block, the runtime refuses PyTorch's own strided copies and casts."""
    return _setting(ctypes.CDLL("libopapi.so"), "refusing_copies", 1)


def without_task_abort():
    """In this block the runtime cannot abort a device's tasks, as on the 310P."""
    return _setting(_runtime, "lacks_task_abort", 1)


def leave_last_error(code):
    """Makes `code` the last error of the thread that launches, as a harmless failure would."""
    torch.npu.synchronize()
    _variable(_runtime, "error_to_leave").value = code
    torch.empty(2, device="npu").int()
    torch.npu.synchronize()


@contextlib.contextmanager
def first_use():
    """Inside this block, no device has been used yet."""
    with (
        mock.patch.multiple(choice, _npu=None, ready=[], _choices=[choice._Choice("auto")]),
        mock.patch.multiple(
            npu_backend,
            _open_device=functools.cache(npu_backend._open_device.__wrapped__),
            _test_device=functools.cache(npu_backend._test_device.__wrapped__),
        ),
    ):
        yield


@contextlib.contextmanager
def queue_held():
    """Stalls torch_npu's task queue at its next task, as a slow operator would."""
    _runtime.stand_in_hold_queue()
    try:
        yield
    finally:
        assert _runtime.stand_in_release_queue(), "something waited for the queue to drain"


@contextlib.contextmanager
def careless_launches(stream):
    """Inside this block, kernels go straight to `stream` instead of through our binding."""
    name = b"ascend_kernels.Device"
    pointer, text, capsule = ctypes.c_void_p, ctypes.c_char_p, ctypes.py_object
    unwrap = ctypes.PYFUNCTYPE(pointer, capsule, text)(("PyCapsule_GetPointer", ctypes.pythonapi))
    wrap = ctypes.PYFUNCTYPE(capsule, pointer, text, pointer)(("PyCapsule_New", ctypes.pythonapi))
    create = ctypes.CFUNCTYPE(pointer, pointer, text, pointer)(
        ("stand_in_careless_device", ctypes.CDLL("libcareless_device.so"))
    )
    careful = unwrap(npu_backend._open_device(stream.device.index), name)
    kernels = bytes(Path(_npu.__file__).with_name("libkernels_npu.so"))
    device = wrap(create(careful, kernels, stream.npu_stream), name, None)
    with first_use(), mock.patch.object(npu_backend, "_open_device", return_value=device):
        yield

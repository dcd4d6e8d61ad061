"""What a test can see of the stand-in runtime, and do to it."""

import contextlib
import ctypes
from pathlib import Path
from unittest import mock

from ascend_kernels import _npu, _npu_backend

_runtime = ctypes.CDLL("libascendcl.so")
_runtime.stand_in_release_queue.restype = ctypes.c_bool
_launcher = ctypes.CDLL("libascendc_runtime.so")


def launches():
    """How many kernels have reached a stream."""
    return ctypes.c_int.in_dll(_launcher, "stand_in_launches").value


def cores_of_last_launch():
    return ctypes.c_int.in_dll(_launcher, "stand_in_last_cores").value


def refuse_launches():
    ctypes.c_bool.in_dll(_launcher, "stand_in_refuses_launches").value = True


@contextlib.contextmanager
def queue_held():
    """Stalls torch_npu's task queue at its next task, as a slow operator would."""
    _runtime.stand_in_hold_queue()
    try:
        yield
    finally:
        assert _runtime.stand_in_release_queue(), "something waited for the queue to drain"


def careless_launches(stream):
    """Inside this block, kernels go straight to `stream` instead of through our binding."""
    name = b"ascend_kernels.Device"
    pointer, text, capsule = ctypes.c_void_p, ctypes.c_char_p, ctypes.py_object
    unwrap = ctypes.PYFUNCTYPE(pointer, capsule, text)(("PyCapsule_GetPointer", ctypes.pythonapi))
    wrap = ctypes.PYFUNCTYPE(capsule, pointer, text, pointer)(("PyCapsule_New", ctypes.pythonapi))
    create = ctypes.CFUNCTYPE(pointer, pointer, text, pointer)(
        ("stand_in_careless_device", ctypes.CDLL("libcareless_device.so"))
    )
    careful = unwrap(_npu_backend._open_device(stream.device.index), name)
    kernels = bytes(Path(_npu.__file__).with_name("libkernels_npu.so"))
    device = wrap(create(careful, kernels, stream.npu_stream), name, None)
    return mock.patch.object(_npu_backend, "device_for", return_value=device)

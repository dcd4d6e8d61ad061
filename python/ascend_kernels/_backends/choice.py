"""Decides where a call runs: on an NPU, the CPU kernels, the simulator, or as a torch formula."""

from __future__ import annotations

import functools
import importlib
import os
import threading
import warnings
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field
from typing import Any

import torch

from .. import _private
from . import npu
from .simulated import Session, simulated_device

_NAMES = ("auto", "torch", "simulator")
_VARIABLE = "ASCEND_KERNELS_BACKEND"


def _load_native() -> tuple[Any, str | None]:
    """The native module, or None and the reason."""
    try:
        module = importlib.import_module("ascend_kernels._native")
    except ModuleNotFoundError:
        return None, "ascend-kernels was installed without a C++ compiler"
    except ImportError as error:
        return None, f"ascend_kernels._native failed to load: {error}"
    if instruction_set := os.environ.get("ASCEND_KERNELS_CPU_ISA"):
        module.use_instruction_set(instruction_set)
    return module, None


native, _why_no_native = _load_native()
_host_tensors = native and native.host_access(_private.empty_strided_cpu)
_cpu = native and native.Backend(_host_tensors, torch.get_num_threads)


@dataclass(eq=False)
class _Choice:
    name: str
    session: Session | None = None
    warned: set[str] = field(default_factory=set)

    @functools.cached_property
    def simulator(self) -> Any:
        return _simulator_backend(self.session.device) if self.session else None


def _simulator_backend(device: Any) -> Any:
    backend = native.Backend(_host_tensors, None)
    backend.attach(0, device)
    return backend


def _checked(name: str, what: str) -> str:
    if name not in _NAMES:
        raise ValueError(f"{what} must be 'auto', 'torch' or 'simulator', got {name!r}")
    return name


# Process-wide rather than per thread, because backward on an NPU runs on another thread.
_choices = [_Choice(_checked(os.environ.get(_VARIABLE) or "auto", _VARIABLE))]
_lock = threading.RLock()
os.register_at_fork(
    before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release
)
# The innermost choice's name. As a plain string it gives torch.compile one cheap guard.
override = _choices[0].name
# The native backends that take calls under that choice.
ready: list[Any] = []
_npu: Any = None


def _apply_innermost() -> None:
    global override, ready
    with _lock:
        override = _choices[-1].name
        host = _choices[-1].simulator if override == "simulator" else _cpu
        ready = [backend for backend in (_npu, host) if backend and override != "torch"]


_apply_innermost()


@contextmanager
def _choose(choice: _Choice) -> Iterator[None]:
    _choices.append(choice)
    try:
        _apply_innermost()
        yield
    finally:
        _choices.remove(choice)  # not pop: the blocks of two threads may end in any order
        _apply_innermost()


def use_backend(name: str) -> AbstractContextManager[None]:
    """Overrides the backend for the whole process, inside a `with` block.

    "torch" runs the plain PyTorch formulas, "simulator" runs CPU tensors on a simulated 910B,
    and "auto" picks the kernel of each tensor's device.

    >>> with use_backend("torch"):
    ...     reference = ascend_kernels.erf(torch.randn(4096))
    """
    return _choose(_Choice(_checked(name, "use_backend: name")))


def use_session(session: Session) -> AbstractContextManager[None]:
    """Inside it, CPU tensors run on the session's simulated chip."""
    return _choose(_Choice("simulator", session))


def charging_copies(x: torch.Tensor) -> AbstractContextManager[Any]:
    """If a call on x is simulated, PyTorch's operators inside this block count towards its time."""
    session = _choices[-1].session
    return session.charging_copies() if session and x.is_cpu else nullcontext()


def open_backend(name: str, x: torch.Tensor) -> Any:
    """The native backend for an answer of `backend_for(x)` other than "torch"."""
    global _npu
    if name == "cpu":
        return _cpu
    if name == "simulator":
        # Outside simulate() nobody can read the launch records, so none is kept.
        return _choices[-1].simulator or _simulator_backend(simulated_device("910B"))
    with _lock:
        _npu = _npu or native.Backend(npu.binding().tensor_access, None)
        _npu.attach(x.device.index, npu.device_for(x))
        _apply_innermost()
    return _npu


def warn_of_fallback(reason: str, operator: str | None = None) -> None:
    """Warns once for an operator, or for all of them, in the process or in a simulate() block."""
    choice = _choices[-1] if operator and _choices[-1].session else _choices[0]
    if (operator or reason) not in choice.warned:
        choice.warned.add(operator or reason)
        subject = f"{operator} runs its" if operator else "every operator runs its"
        warnings.warn(f"ascend_kernels: {subject} torch formula: {reason}", stacklevel=2)


def _why_no_kernels(device_type: str, index: int | None = None) -> str | None:
    if _why_no_native or device_type == "cpu":
        return _why_no_native
    return npu.unavailable_reason() or npu.device_fault(index)


@_private.constant_while_compiling
def kernels_work(device_type: str, index: int | None = None) -> bool:
    """Whether this installation has kernels that run on a "cpu" or "npu" device. Warns if not."""
    reason = _why_no_kernels(device_type, index)
    if reason is not None:
        warn_of_fallback(reason)
    return reason is None


def backend_for(x: torch.Tensor) -> str:
    """One of "cpu", "simulator", "npu" and "torch"."""
    if override == "torch" or x.dtype is torch.float64:
        return "torch"
    if x.is_cpu:
        if override == "simulator":
            return "simulator"
        return "cpu" if kernels_work("cpu") else "torch"
    return "npu" if x.device.type == "npu" and kernels_work("npu", x.device.index) else "torch"


def explain(device: torch.device | str) -> tuple[str, str]:
    """The backend that float32 and 16-bit tensors on `device` get now, and why."""
    device_type, _, index = str(device).partition(":")
    chosen = f"chosen by {_VARIABLE}" if len(_choices) == 1 else "chosen by a `with` block"
    if override == "torch" or (override == "simulator" and device_type == "cpu"):
        return override, chosen
    if device_type not in ("cpu", "npu"):
        return "torch", f"there are no kernels for {device_type} tensors"
    if reason := _why_no_kernels(device_type, int(index) if index else None):
        return "torch", reason
    return device_type, "fused C++ kernels" if device_type == "cpu" else "Ascend C kernels"

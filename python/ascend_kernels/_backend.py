"""Decides where a call runs: on an NPU, the CPU kernels, the simulator, or as a torch formula."""

from __future__ import annotations

import importlib
import os
import threading
import warnings
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import torch

from . import _npu_backend

if TYPE_CHECKING:
    from .simulator._run import Run
    from .simulator._session import Session

_NAMES = ("auto", "torch", "simulator")
_VARIABLE = "ASCEND_KERNELS_BACKEND"


def _load(module: str) -> tuple[Any, str | None]:
    """A native module, or None and the reason."""
    try:
        return importlib.import_module(f"{__package__}.{module}"), None
    except ModuleNotFoundError:
        return None, "ascend-kernels was installed without a C++ compiler"
    except ImportError as error:
        return None, f"ascend_kernels.{module} failed to load: {error}"


cpu_kernels, _why_no_cpu_kernels = _load("_cpu")


@dataclass(eq=False)
class _Choice:
    name: str
    session: Session | None = None
    warned: set[str] = field(default_factory=set)


def _checked(name: str, what: str) -> str:
    if name not in _NAMES:
        raise ValueError(f"{what} must be 'auto', 'torch' or 'simulator', got {name!r}")
    return name


# Process-wide rather than per thread, because backward on an NPU runs on another thread.
_choices = [_Choice(_checked(os.environ.get(_VARIABLE) or "auto", _VARIABLE))]
_choices_lock = threading.Lock()
# The innermost choice's name. As a plain string it gives torch.compile one cheap guard.
override = _choices[0].name


@contextmanager
def _choose(choice: _Choice) -> Iterator[None]:
    global override
    with _choices_lock:
        _choices.append(choice)
        override = choice.name
    try:
        yield
    finally:
        with _choices_lock:
            _choices.remove(choice)  # not pop: the blocks of two threads may end in any order
            override = _choices[-1].name


def use_backend(name: str) -> AbstractContextManager[None]:
    """Overrides the backend for the whole process, inside a `with` block.

    "torch" runs the plain PyTorch formulas, "simulator" runs CPU tensors on a simulated 910B,
    and "auto" picks the kernel of each tensor's device.

    >>> with use_backend("torch"):
    ...     reference = ascend_kernels.erf(x)
    """
    return _choose(_Choice(_checked(name, "use_backend: name")))


@contextmanager
def simulate(chip: str = "910B") -> Iterator[Run]:
    """Runs operators on CPU tensors through their Ascend C kernels, on a simulated chip.

    `chip` is "910B" (48 cores), "910B3" (40), "950" or "310P".

    >>> with simulate("910B") as run:
    ...     ascend_kernels.erf(torch.randn(4096))
    >>> run.launches[0].kernel
    'erf'
    """
    session = _new_session(chip)
    with _choose(_Choice("simulator", session)):
        yield session.run


def _new_session(chip: str) -> Session:
    from .simulator._session import Session

    return Session(chip)


def simulator_session() -> Session:
    # Outside simulate() nobody can read the launch records, so none outlives its call.
    return _choices[-1].session or _new_session("910B")


def warn_of_fallback(reason: str, operator: str | None = None) -> None:
    """Warns once for an operator, or for all of them, in the process or in a simulate() block."""
    choice = _choices[-1] if operator and _choices[-1].session else _choices[0]
    if (operator or reason) not in choice.warned:
        choice.warned.add(operator or reason)
        subject = f"{operator} runs its" if operator else "every operator runs its"
        warnings.warn(f"ascend_kernels: {subject} torch formula: {reason}", stacklevel=2)


def _why_no_kernels(device_type: str) -> str | None:
    return _why_no_cpu_kernels if device_type == "cpu" else _npu_backend.unavailable_reason()


def kernels_are_built(device_type: str) -> bool:
    """Whether this installation has kernels for "cpu" or "npu". Warns if not."""
    reason = _why_no_kernels(device_type)
    if reason is not None:
        warn_of_fallback(reason)
    return reason is None


# What torch.compiler.assume_constant_result does, without its import of Dynamo.
kernels_are_built._dynamo_marked_constant = True  # type: ignore[attr-defined]


def backend_for(x: torch.Tensor) -> str:
    """One of "cpu", "simulator", "npu" and "torch"."""
    if override == "torch" or x.dtype is torch.float64:
        return "torch"
    if x.is_cpu:
        if override == "simulator":
            return "simulator"
        return "cpu" if kernels_are_built("cpu") else "torch"
    return "npu" if x.device.type == "npu" and kernels_are_built("npu") else "torch"


def explain(device: torch.device | str) -> tuple[str, str]:
    """The backend that float32 and 16-bit tensors on `device` get now, and why."""
    device_type = device.partition(":")[0] if isinstance(device, str) else device.type
    chosen = f"chosen by {_VARIABLE}" if len(_choices) == 1 else "chosen by a `with` block"
    if override == "torch" or (override == "simulator" and device_type == "cpu"):
        return override, chosen
    if device_type not in ("cpu", "npu"):
        return "torch", f"there are no kernels for {device_type} tensors"
    if reason := _why_no_kernels(device_type):
        return "torch", reason
    return device_type, "fused C++ kernels" if device_type == "cpu" else "Ascend C kernels"

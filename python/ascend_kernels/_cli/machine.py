"""What this machine can run the operators on."""

from __future__ import annotations

import importlib.metadata
import importlib.util
import platform
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch

from .. import __version__
from .._backends import choice
from .._backends.npu import chip_name, torch_npu
from ..simulator._session import simulate


@dataclass(frozen=True)
class Target:
    name: str
    device: str
    select: Callable[[], AbstractContextManager[Any]]

    def backend(self) -> tuple[str, str]:
        """The backend that its tensors get, and why."""
        with self.select():
            return choice.explain(self.device)

    def dtypes(self) -> list[torch.dtype]:
        dtypes = [torch.float32, torch.float16, torch.bfloat16]
        # On a 310P not even PyTorch's own operators take bfloat16.
        return dtypes[:2] if self is NPU and not torch_npu().npu.is_bf16_supported() else dtypes


NPU = Target("NPU", "npu", partial(choice.use_backend, "auto"))
SIMULATOR = Target("simulator", "cpu", simulate)
CPU = Target("CPU", "cpu", NPU.select)


def why_absent(target: Target) -> str | None:
    """None if the target can be used."""
    if target is SIMULATOR and importlib.util.find_spec(".._simulator", __package__) is None:
        return "ascend-kernels was installed without a C++ compiler"
    try:
        if target is NPU and not torch_npu().npu.is_available():
            return "torch_npu sees no NPU"
    except ImportError as error:
        return f"torch_npu cannot be imported ({error})"
    return None


def targets() -> list[Target]:
    return [target for target in (NPU, SIMULATOR, CPU) if why_absent(target) is None]


def description() -> dict[str, str]:
    """Versions and hardware, for the head of a report."""
    return {
        "ascend-kernels": __version__,
        "Python": platform.python_version(),
        "torch": str(torch.__version__),
        "torch_npu": _version("torch_npu"),
        **({"NPU": "none"} if why_absent(NPU) else _npu_description()),
        "CPU": f"{platform.machine()}, {torch.backends.cpu.get_cpu_capability()}",
        "threads": str(torch.get_num_threads()),
    }


def _npu_description() -> dict[str, str]:
    npu = torch_npu().npu
    # Earlier releases of torch_npu cannot tell.
    cann = getattr(npu.utils, "get_cann_version", str)() or "unknown"
    return {"CANN": cann, "NPU": f"{npu.device_count()} x {chip_name()}"}


def _version(distribution: str) -> str:
    try:
        return importlib.metadata.version(distribution)
    except importlib.metadata.PackageNotFoundError:
        return "not installed"

"""Every way to run an operator on this machine. Select one with `-k`, as in `-k sim910B`."""

import contextlib
import warnings
from dataclasses import dataclass
from unittest import mock

import torch

import ascend_kernels
from ascend_kernels import _backend

FALLBACK = "torch formula"  # in the warning


@dataclass(frozen=True)
class Backend:
    name: str
    device: str = "cpu"
    chip: str | None = None

    def __str__(self):
        return self.name

    @property
    def is_formula(self):
        """Whether PyTorch's operations do some of the work, so that last bits may vary."""
        return self.name in ("torch", "cuda") or self.chip == "310P"

    def place(self, x):
        """x on this backend's device, with its strides, its offset and the storage around it."""
        if self.device == "cpu" or not isinstance(x, torch.Tensor):
            return x
        placed = whole_storage(x).to(self.device)
        placed = placed.as_strided(x.shape, x.stride(), x.storage_offset())
        return placed.requires_grad_(x.requires_grad)

    def active(self):
        """A `with` block that selects this backend, and checks nothing."""
        if self.chip:
            return ascend_kernels.simulate(self.chip)
        return ascend_kernels.use_backend("torch" if self.name == "torch" else "auto")

    @contextlib.contextmanager
    def running(self, *kernels, on_310p=False):
        """Selects this backend, and checks that exactly these kernels did the work.

        `on_310p` says whether the 310P has them: True, False (it must warn) or None (either).
        """
        spy = mock.Mock(wraps=_backend.cpu_kernels)
        with contextlib.ExitStack() as stack:
            caught = stack.enter_context(warnings.catch_warnings(record=True))
            warnings.simplefilter("always")
            if _backend.cpu_kernels is not None:
                stack.enter_context(mock.patch.object(_backend, "cpu_kernels", spy))
            run = stack.enter_context(self.active())
            yield run
        fallbacks = [str(w.message) for w in caught if FALLBACK in str(w.message)]
        on_cpu = {_SHARED_KERNELS.get(call[0], call[0]) for call in spy.method_calls}
        assert on_cpu == (set(kernels) if self.name == "cpu" else set()), fallbacks
        if self.chip == "310P" and kernels and not on_310p:
            assert fallbacks or (on_310p is None and run.launches), "no warning of the fallback"
            assert not run.launches or on_310p is None
        elif self.chip:
            assert {launch.kernel for launch in run.launches} == set(kernels), fallbacks
            assert not fallbacks
        elif self.name == "npu":
            assert not fallbacks or "310P" in torch.npu.get_device_name()


def whole_storage(x):
    return torch.empty(0, dtype=x.dtype, device=x.device).set_(x.untyped_storage())


_SHARED_KERNELS = {"geglu": "gelu_mul", "geglu_grad": "gelu_mul_grad"}

TORCH = Backend("torch")
CPU = Backend("cpu")
SIM_910B = Backend("sim910B", chip="910B")
SIM_950 = Backend("sim950", chip="950")
SIM_310P = Backend("sim310P", chip="310P")
DEVICES = [
    Backend(name, name)
    for name in ("npu", "cuda")
    if hasattr(torch, name) and getattr(torch, name).is_available()
]
BACKENDS = [TORCH, CPU, SIM_910B, SIM_950, SIM_310P, *DEVICES]
# One of each kind, for behaviour that does not depend on the chip.
MAIN_BACKENDS = [TORCH, CPU, SIM_910B, *DEVICES]

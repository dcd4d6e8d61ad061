"""Every way to run an operator on this machine. Select one with `-k`, as in `-k sim910B`."""

import contextlib
import warnings
from dataclasses import dataclass

import torch

import ascend_kernels
from ascend_kernels.testing import records
from support.kernels import declarations_run

FALLBACK = "torch formula"  # in the warning
RECORD_OF = {
    name: record
    for record in records().values()
    for name in (record.name, *record.declarations, *record.backward_declarations)
}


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
        with contextlib.ExitStack() as stack:
            caught = stack.enter_context(warnings.catch_warnings(record=True))
            warnings.filterwarnings("always", f".*{FALLBACK}")
            ran = stack.enter_context(declarations_run())
            run = stack.enter_context(self.active())
            yield run
        fallbacks = [str(w.message) for w in caught if FALLBACK in str(w.message)]
        if self.chip:
            assert _kernels_of(ran) <= {launch.kernel for launch in run.launches}, "the CPU ran it"
        if self.name == "cpu":
            assert _kernels_of(ran) == set(kernels) - {"sum_parts"} and not fallbacks
        elif self.name in ("torch", "cuda"):
            assert not ran
        elif self.chip == "310P" and kernels and not on_310p:
            assert fallbacks or (on_310p is None and run.launches), "no warning of the fallback"
            assert not run.launches or on_310p is None
        elif self.chip:
            # Whether cores share a sum, and so need this second launch, is the tiling's choice.
            launched = {launch.kernel for launch in run.launches}
            assert launched - {"sum_parts"} == set(kernels) - {"sum_parts"}, fallbacks
            assert not fallbacks
        elif self.name == "npu":
            assert not fallbacks or "310P" in torch.npu.get_device_name()


def whole_storage(x):
    return torch.empty(0, dtype=x.dtype, device=x.device).set_(x.untyped_storage())


def _kernels_of(declarations):
    """The CPU's kernels have no names of their own, so they take those of the Ascend ones."""
    return {kernel for name in declarations for kernel in _kernels_of_one(name)}


def _kernels_of_one(declaration):
    record = RECORD_OF[declaration]
    is_backward = declaration in record.backward_declarations
    return record.backward_kernels if is_backward else record.kernels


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

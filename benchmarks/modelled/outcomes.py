"""Models a case, and judges it against its target."""

from __future__ import annotations

import warnings
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass

import torch
from tqdm import tqdm

import ascend_kernels
from ascend_kernels.simulator import Run, copy_us
from ascend_kernels.testing import Arguments, only_tensors

from .cases import Case
from .vendor import peers, recorded

_NOMINAL_BYTES_PER_US = 1.5e6


@dataclass(frozen=True)
class Outcome:
    """All its times are sustained."""

    case: Case
    shape: tuple[int, ...]  # Of the first argument.
    run: Run
    bytes_moved: tuple[int, int]  # The least that it must read, and write.
    vendor_us: float | None

    @property
    def floor_us(self) -> float:
        return copy_us(self.case.chip, *self.bytes_moved)

    @property
    def bytes_ratio(self) -> float:
        return self.run.sustained_us * _NOMINAL_BYTES_PER_US / sum(self.bytes_moved)

    @property
    def speedup(self) -> float | None:
        return None if self.vendor_us is None else self.vendor_us / self.run.sustained_us

    @property
    def floor_ratio(self) -> float:
        return self.run.sustained_us / self.floor_us

    @property
    def missed(self) -> list[str]:
        """The targets that it misses, of those that can be judged."""
        target, missed = self.case.target, []
        if self.speedup and self.speedup < target.speedup:
            missed.append(f"{target.speedup:g}x vendor")
        if target.floor_ratio and self.floor_ratio > target.floor_ratio:
            missed.append(f"{target.floor_ratio:g}x floor")
        if target.bytes_ratio and self.bytes_ratio > target.bytes_ratio:
            missed.append(f"{target.bytes_ratio:g}x bytes")
        return missed


def _vendor_us(case: Case, arguments: Arguments) -> float | None:
    if case.chip == "910B" and recorded.cases(case.label):
        return recorded.sustained_us(case.label, case.dtype, *case.size)
    return peers.sustained_us(case.record, case.chip, arguments)


@contextmanager
def simulating(chip: str, *, timing_only: bool) -> Iterator[Run]:
    """A call that falls back on its formula is an error, since its time is not our kernel's."""
    with ascend_kernels.simulate(chip, timing_only=timing_only) as run, warnings.catch_warnings():
        warnings.filterwarnings("error", "ascend_kernels: .* torch formula")
        yield run


def _simulating(case: Case) -> AbstractContextManager[Run]:
    return simulating(case.chip, timing_only=not case.record.depends_on_values)


def _model_backward(case: Case, arguments: Arguments) -> tuple[Run, tuple[int, int]]:
    """It must read what was saved and the outputs' gradients, and write each new gradient."""
    record, arguments = case.record, case.record.trainable(arguments)
    leaves = [x for x in only_tensors(arguments) if x.requires_grad]
    saved_bytes = []

    def note(x: torch.Tensor) -> torch.Tensor:
        saved_bytes.append(x.nbytes)
        return x.detach()

    with _simulating(case), torch.autograd.graph.saved_tensors_hooks(note, lambda x: x):
        outputs = record.with_gradient(record.run(*record.writable(arguments)))
    make = torch.randn_like if record.depends_on_values else torch.empty_like
    grads = [make(out) for out in outputs]
    with _simulating(case) as run:
        found = torch.autograd.grad(outputs, leaves, grads)
    written = [x for x in found if not any(map(x.is_set_to, grads))]
    return run, (sum(saved_bytes) + sum(x.nbytes for x in grads), sum(x.nbytes for x in written))


def model(case: Case) -> Outcome:
    record, arguments = case.record, case.arguments()
    shape = tuple(only_tensors(arguments)[0].shape)
    if case.backward:
        return Outcome(case, shape, *_model_backward(case, arguments), vendor_us=None)
    with _simulating(case) as run:
        record.function(*arguments)
    return Outcome(case, shape, run, record.bytes_moved(*arguments), _vendor_us(case, arguments))


def model_all(cases: Sequence[Case]) -> list[Outcome]:
    return [model(case) for case in tqdm(cases, cases[0].section, leave=False, disable=None)]

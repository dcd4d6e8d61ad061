"""What is measured: the workloads of every operator's record."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import torch
from torch import Tensor

from ascend_kernels.testing import Arguments, Record, Workload, records

_USUAL_TARGETS = {torch.float32: 1.0, torch.bfloat16: 1.5}
DTYPES = tuple(_USUAL_TARGETS)


@dataclass(frozen=True)
class Case:
    record: Record
    workload: Workload
    training: bool = False  # Forward and backward together.

    @property
    def name(self) -> str:
        return self.record.title(self.workload) + (" with backward" if self.training else "")

    def target(self, dtype: torch.dtype) -> float:
        own = self.workload.cpu_training_target if self.training else self.workload.cpu_target
        if isinstance(own, tuple):
            return own[DTYPES.index(dtype)]
        return own or _USUAL_TARGETS[dtype]

    def inputs(
        self, dtype: torch.dtype, rows: int | None = None, columns: int | None = None
    ) -> Arguments:
        def random(*sizes: int) -> Tensor:
            # Drawing a large tensor would take longer than all that is done with it.
            x = torch.empty(sizes, dtype=dtype)
            pool = torch.randn(min(x.numel(), 2**18)).to(dtype)
            for part in x.view(-1).split(len(pool)):
                part.copy_(pool[: len(part)])
            return x

        own_rows, own_columns = self.workload.cpu_size
        return self.workload.arguments(random, rows or own_rows, columns or own_columns)


def cases_of(record: Record) -> Iterator[Case]:
    for workload in record.workloads:
        yield Case(record, workload)
        if workload.cpu_training_target:
            yield Case(record, workload, training=True)


_ALL = [
    case
    for record in records().values()
    # Those that pick tokens have shapes and peers of their own, in benchmarks/sampling.py.
    if record.writes or not record.random
    for case in cases_of(record)
]
CASES = [case for case in _ALL if not case.workload.awkward]
LAYOUTS = [case for case in _ALL if case.workload.awkward]
_FIRST = [case for case in CASES if case.workload is case.record.workloads[0]]
MAIN = [case for case in _FIRST if case.record.public and not case.training]
# The manual leaves the other workloads out, since Inductor takes seconds to compile each.
_LISTED_GRADIENTS = ("rms_norm_grad", "swiglu_grad")
LISTED = [case for case in _FIRST if case.record.public or case.name in _LISTED_GRADIENTS]

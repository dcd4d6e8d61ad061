"""For an operator that can work on a part of each row, and so need not gather a DTensor's rows."""

import math
import sys
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor


def dtensors() -> Any:
    """Whoever holds a DTensor has imported this, and other programs should not pay for it."""
    return sys.modules["torch.distributed.tensor"]


def is_dtensor(x: Any) -> bool:
    return hasattr(x, "device_mesh")


def on_mesh_of(x: Any, other: Tensor) -> Any:
    """`other`. If only x is a DTensor, then `other` counts as the same on each of its ranks."""
    if not is_dtensor(x) or is_dtensor(other):
        return other
    placements = [dtensors().Replicate()] * x.device_mesh.ndim
    return dtensors().DTensor.from_local(other, x.device_mesh, placements, run_check=False)


def start_of_shard(mesh: Any, axes: Sequence[int], length: int) -> int:
    """Where this rank's part of `length` begins, when these axes of the mesh cut it in turn."""
    first = 0
    for axis in axes:  # Each cuts as torch.chunk does, so the last parts may be empty.
        step = (length + mesh.size(axis) - 1) // mesh.size(axis)
        start = min(step * mesh.get_local_rank(axis), length)
        first, length = first + start, min(step, length - start)
    return first


class RowShards:
    """A DTensor as rows along its last axis, for use below autograd.

    local: this rank's columns of its rows. Only a pending sum or a strided cut of the columns is
        redistributed for it.
    first: the index of its first column.
    parts: how many ranks share a row.

    Values of rows have the shape [..., 1], and the ranks that share a row all hold its values.
    """

    def __init__(self, x: Any) -> None:
        shard, whole, last = dtensors().Shard, dtensors().Replicate(), x.dim() - 1
        self._mesh, self._shape = x.device_mesh, x.shape
        self._of_columns, self._of_rows = [], []
        axes = []
        for axis, placement in enumerate(x.placements):
            cuts_rows = getattr(placement, "dim", last) != last
            cuts_columns = type(placement) is shard and not cuts_rows
            self._of_rows.append(placement if cuts_rows else whole)
            self._of_columns.append(placement if cuts_rows or cuts_columns else whole)
            if cuts_columns:
                axes.append(axis)
        self.first = start_of_shard(self._mesh, axes, x.shape[-1])
        self.parts = math.prod(map(self._mesh.size, axes))
        self.local = self._to_local(x, self._of_columns)

    def local_values(self, values: Tensor | None) -> Any:
        """Those of this rank's rows."""
        return None if values is None else self._to_local(values, self._of_rows)

    def exchange(self, values: Sequence[Tensor]) -> Sequence[Tensor]:
        """Takes values of this rank's columns, and gives each as [..., parts], in column order."""
        ours = self._from_local(
            torch.cat(list(values), -1), self._of_columns, len(values) * self.parts
        )
        return self.local_values(ours).unflatten(-1, (self.parts, len(values))).unbind(-1)  # type: ignore[no-any-return]

    def as_values(self, local: Tensor) -> Tensor:
        """The DTensor of these values of rows."""
        return self._from_local(local, self._of_rows, 1)

    def as_rows(self, local: Tensor) -> Tensor:
        """The DTensor of these columns."""
        return self._from_local(local.contiguous(), self._of_columns, self._shape[-1])

    def _to_local(self, x: Any, placements: Sequence[Any]) -> Any:
        return x.detach().redistribute(self._mesh, placements).to_local()

    def _from_local(self, local: Tensor, placements: Sequence[Any], width: int) -> Tensor:
        like = torch.empty((*self._shape[:-1], width), device="meta")
        return dtensors().DTensor.from_local(  # type: ignore[no-any-return]
            local, self._mesh, placements, run_check=False, shape=like.shape, stride=like.stride()
        )

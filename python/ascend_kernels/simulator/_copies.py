"""Sees the PyTorch operators that one of ours runs beside its kernel launches."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from contextvars import ContextVar
from functools import partial
from typing import Any

import torch
from torch import Tensor

from ascend_kernels._private import dispatch_mode
from ascend_kernels.simulator._floor import copy_us
from ascend_kernels.simulator._launch import Copy
from ascend_kernels.simulator._run import Run

# These take only the shape or the place of their first argument.
_BLIND = ("copy_", "fill_", "zero_", "zeros_like", "new_zeros", "full_like", "new_full")
# One of our operators may call another, and each of them watches.
_already_seen = ContextVar("already_seen", default=False)


def charging_copies(run: Run) -> AbstractContextManager[Any]:
    """Inside it, each PyTorch operator that moves data joins `run.copies`."""
    return dispatch_mode(partial(_call_and_charge, run))


def _call_and_charge(
    run: Run, operator: Any, args: Sequence[Any], kwargs: Mapping[str, Any]
) -> Any:
    if operator.namespace != "aten" or _already_seen.get():
        return operator(*args, **kwargs)
    token = _already_seen.set(True)
    try:
        result = operator(*args, **kwargs)
    finally:
        _already_seen.reset(token)
    name = operator.overloadpacket.__name__
    if written := _bytes(_written(operator, name, _tensors(args), _tensors(result))):
        read = _bytes(_tensors(args[1:] if name in _BLIND else args))
        run.copies += (Copy(name, read, written, copy_us(run.chip, read, written)),)
    return result


def _written(operator: Any, name: str, inputs: list[Tensor], outputs: list[Tensor]) -> list[Tensor]:
    if "empty" in name or torch.Tag.inplace_view in operator.tags:
        return []
    if name.endswith("_") or "out" in operator.__name__.partition(".")[2]:
        return outputs
    # Only the result tells whether `contiguous`, `to` or `reshape` made a view or a copy.
    storages = {x.untyped_storage().data_ptr() for x in inputs}
    return [x for x in outputs if x.untyped_storage().data_ptr() not in storages]


def _tensors(values: Any) -> list[Tensor]:
    if isinstance(values, (tuple, list)):
        return [tensor for value in values for tensor in _tensors(value)]
    return [values] if isinstance(values, Tensor) else []


def _bytes(tensors: Iterable[Tensor]) -> int:
    """An expanded axis is read once."""
    return sum(
        x.itemsize * math.prod(n for axis, n in enumerate(x.shape) if x.stride(axis) or n == 0)
        for x in tensors
    )

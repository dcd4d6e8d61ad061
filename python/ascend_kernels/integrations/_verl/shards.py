"""Megatron's tensor-parallel tensors as DTensors, which is how our operators take shards.

Where the group is None or has one rank, tensors stay as they are.
"""

from __future__ import annotations

import functools
import importlib
from typing import Any

import torch
from torch import Tensor

from ..._torch.row_shards import is_dtensor


def megatron_group() -> Any:
    state = importlib.import_module("megatron.core.parallel_state")
    return state.get_tensor_model_parallel_group()


def _ranks(group: Any) -> int:
    return 1 if group is None else torch.distributed.get_world_size(group)


@functools.cache
def _mesh(group: Any, device_type: str) -> Any:
    return torch.distributed.device_mesh.DeviceMesh.from_group(group, device_type)


def _distributed(x: Tensor, axis: int | None, group: Any) -> Tensor:
    # This import takes a second, and only tensor parallelism needs it.
    from torch.distributed.tensor import DTensor, Replicate, Shard

    placement = Replicate() if axis is None else Shard(axis % x.dim())
    return DTensor.from_local(x, _mesh(group, x.device.type), [placement], run_check=False)


def part_of(x: Tensor, axis: int, group: Any) -> Tensor:
    """The tensor of which each rank holds an equal part. Megatron pads a vocabulary to that end."""
    return x if _ranks(group) == 1 else _distributed(x, axis, group)


def shared(x: Tensor, group: Any) -> Tensor:
    """A tensor that every rank holds. Megatron sums its gradients over the ranks afterwards.

    A DTensor gives each rank the whole gradient, so each passes on only its share.
    """
    if _ranks(group) == 1:
        return x
    x = x.view_as(x)  # The hook must not see gradients from the tensor's other uses.
    if x.requires_grad:
        x.register_hook(lambda grad: grad / _ranks(group))
    return _distributed(x, None, group)


def local(x: Any) -> Tensor:
    return x.full_tensor() if is_dtensor(x) else x  # type: ignore[no-any-return]
